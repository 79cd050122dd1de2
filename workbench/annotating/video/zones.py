"""Adding, copying and deleting the zones of a video."""

import numpy as np

from workbench.annotating.session import Session
from workbench.data.history import Change
from workbench.data.zones import Zone
from workbench.errors import WorkbenchError

_ELLIPSE_CORNERS = 96  # with these, an ellipse of 1000 pixels across is drawn within 0.3 of a pixel


def rectangle(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The corners (4, 2) of the upright rectangle with two opposite corners at these (row, column) places."""
    return np.array([one, (one[0], other[1]), other, (other[0], one[1])])


def ellipse(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """The corners (count, 2) of a polygon that follows the ellipse which fills that rectangle."""
    angles = np.linspace(0, 2 * np.pi, _ELLIPSE_CORNERS, endpoint=False)
    return (one + other) / 2 + np.abs(other - one) / 2 * np.column_stack([np.sin(angles), np.cos(angles)])


def zones_here(session: Session) -> list[Zone]:
    """The zones of the current video."""
    return [zone for zone in session.project.zones if zone.image == session.key.image]


def add_zone(session: Session, name: str, corners: np.ndarray) -> None:
    """Give the current video a zone with these corners (count, 2). It takes the place of one with the same name."""
    zone = Zone(image=session.key.image, name=name.strip(), corners=corners.round(2).tolist())
    _put(session, f"Draw the zone {zone.name}", [zone])


def add_inner_zone(session: Session, name: str, outer: str, area_share: float) -> None:
    """Add a zone of the shape of another, in its middle, such as the centre of an arena."""
    if not 0 < area_share < 1:
        raise WorkbenchError("The inner zone needs between 0 and 100% of the area.")
    corners = np.array(_named(session, outer).corners)
    following = np.roll(corners, -1, axis=0)
    areas = corners[:, 0] * following[:, 1] - corners[:, 1] * following[:, 0]  # of each side with the origin
    middle = areas @ (corners + following) / (3 * areas.sum()) if areas.sum() else corners.mean(axis=0)
    add_zone(session, name, middle + np.sqrt(area_share) * (corners - middle))


def delete_zone(session: Session, name: str) -> None:
    """Delete one of the current video's zones."""
    zone = _named(session, name)
    zones = session.project.zones
    session.apply(
        Change(f"Delete the zone {name}", zones=(zones, tuple(each for each in zones if each != zone)))
    )


def copy_zones(session: Session) -> int:
    """Give the current video's zones to every other video that lacks one of that name. Returns how many got any."""
    taken = {(zone.image, zone.name) for zone in session.project.zones}
    copies = [
        zone.model_copy(update={"image": video})
        for video in session.catalogue.videos
        for zone in zones_here(session)
        if (video, zone.name) not in taken
    ]
    if not copies:
        raise WorkbenchError(
            "No other video lacks these zones." if zones_here(session) else "This video has no zones."
        )
    _put(session, "Copy zones", copies)
    return len({zone.image for zone in copies})


def _named(session: Session, name: str) -> Zone:
    if zone := next((each for each in zones_here(session) if each.name == name), None):
        return zone
    raise WorkbenchError(f"This video has no zone '{name}'.")


def _put(session: Session, title: str, added: list[Zone]) -> None:
    zones = session.project.zones
    by_name = {(zone.image, zone.name): zone for zone in (*zones, *added)}
    session.apply(Change(title, zones=(zones, tuple(by_name.values()))))
