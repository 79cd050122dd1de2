"""Decoding the next pictures in the background, since a large photograph takes a quarter of a second."""

import numpy as np

from workbench.annotating.jobs import Jobs
from workbench.annotating.session import Session
from workbench.data.images import load_image

READING_AHEAD = "Reading the next images"
_LARGE = 2_000_000  # pixels. After a smaller picture, the next will probably decode too quickly to notice.


class ReadAhead:
    """Keeps `Session.read_ahead` filled with the pictures that Enter, N and B lead to."""

    def __init__(self, session: Session, jobs: Jobs) -> None:
        self._session = session
        self._jobs = jobs
        self._shown: dict[str, np.ndarray] = {}  # the picture on show, which B may soon return to
        session.opened.connect(self._on_opened)
        self._on_opened()

    def _on_opened(self) -> None:
        session = self._session
        pixels = session.pixels
        if session.frames or pixels is None or pixels.shape[0] * pixels.shape[1] < _LARGE:
            session.read_ahead = self._shown = {}
            return
        keys = (session.next_unfinished(other_frame=True), session.neighbour(1), session.neighbour(-1))
        wanted = dict.fromkeys(key.image for key in keys if key and key.image not in session.catalogue.videos)
        held = session.read_ahead | self._shown
        session.read_ahead = {name: held[name] for name in wanted if name in held}
        self._shown = {session.key.image: pixels}
        self._read([name for name in wanted if name not in held])

    def _read(self, names: list[str]) -> None:
        """One at a time, so that the likeliest is ready first."""
        if not names:
            self._jobs.cancel(READING_AHEAD)
            return
        path = self._session.project.root / names[0]

        def hold(pixels: np.ndarray) -> None:
            self._session.read_ahead[names[0]] = pixels
            self._read(names[1:])

        # Whatever is wrong with a picture is said when it is opened.
        self._jobs.start(READING_AHEAD, lambda _: load_image(path), hold, lambda _: self._read(names[1:]))
