"""The dock under a video: its timeline and commands, and the tie between napari's slider and the session."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QDockWidget, QSizePolicy, QWidget

from workbench.annotating.tools import objects
from workbench.annotating.video.corrections import CORRECTING
from workbench.annotating.video.tracking import CHOOSING, TRACKING
from workbench.annotating.video.tracks import AS_ANNOTATED
from workbench.annotating.workspace import Workspace
from workbench.data.image_set import ImageSet
from workbench.data.store import ExampleStore
from workbench.errors import WorkbenchError
from workbench.gui import napari_hooks
from workbench.gui.canvas.canvas import Canvas
from workbench.gui.messages import Action, attempt, log
from workbench.gui.panels.panel import Panel
from workbench.gui.video.timeline_view import TimelineView
from workbench.gui.video.zone_tool import ZoneTool
from workbench.gui.widgets.controls import (
    JobBar,
    Question,
    beside,
    drop_down,
    fill,
    menu_button,
    push,
    sentence,
    stack,
)
from workbench.gui.widgets.questions import ask_for_name
from workbench.gui.widgets.style import STYLE
from workbench.gui.widgets.writing import Write, write_in_background
from workbench.io.write.export import export_set
from workbench.io.write.movie import SUFFIX, write_movie
from workbench.parallel import Progress

_SLIDER = -3  # its place among napari's axes, whatever other layers there are
_SETTLING = 200  # milliseconds on one frame, after which the user has stopped there
_CHOICE_WIDTH = 140  # screen pixels
_COUNTS = {"As annotated": AS_ANNOTATED, "Any number": None, **{str(count): count for count in range(1, 21)}}
TRACK_FORMATS = {"DeepLabCut predictions": ("dlc-predictions", ".csv"), "A SLEAP project": ("slp", ".slp")}
_EXPORTING = "Exporting tracks"


class VideoPanel(Panel):
    """It shows its dock only while a video or stack is open."""

    def __init__(
        self, workspace: Workspace, canvas: Canvas, add_dock: Callable[[QWidget, str, str], QDockWidget]
    ) -> None:
        super().__init__(workspace, canvas)
        self.setStyleSheet(STYLE)
        self.timeline = timeline = workspace.timeline
        self.tracking = tracking = workspace.tracking
        self.view = TimelineView(workspace)
        self.status = sentence()
        self.status.native.setWordWrap(False)
        self.plotted = drop_down(
            self._plot_choices,
            self._plot,
            tooltip="The landmark or measurement to plot. A landmark also leaves a trail.",
        )
        self.plotted.native.setFixedWidth(_CHOICE_WIDTH)
        self._track = push(
            "Track", tracking.track, "Follow every individual both ways from your frames", primary=True
        )
        self.zones = ZoneTool(self, canvas)
        exports: dict[str, Action] = {
            **{f"{kind}…": partial(self.export_tracks, kind) for kind in TRACK_FORMATS},
            "A video with the points drawn…": self.export_movie,
        }
        commands = beside(
            push("Suggest", tracking.suggest, "Go to the next of the most different frames, to annotate it"),
            self._track,
            push("Options…", self._ask_for_options, "How many individuals to track, and in which frames"),
            push("◀ Flag", partial(timeline.go_to_flag, -1), "Go back to the flag before"),
            push("Flag ▶", partial(timeline.go_to_flag, 1), "Go to the worst flag that you have not seen"),
            push("Swap", self.swap, "Exchange two identities from this frame on"),
            menu_button("Zones", self.zones.actions()),
            menu_button("Export", exports),
        )
        self._bar = JobBar(self.jobs, TRACKING, _EXPORTING, CHOOSING, CORRECTING, layout="horizontal")
        foot = beside(self.plotted, self.status, self._bar, stretch=(0, 3, 5))
        fill(self, stack(self.view, foot, commands, stretch=(1,)), margin=4)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        self.setMinimumWidth(1)
        self._video: str | None = None
        self._scheme = self.session.scheme  # whose landmarks and measurements are listed
        self._has_room = True
        self._is_moving_slider = False
        self._settling = QTimer(self, singleShot=True, interval=_SETTLING, timeout=self._settle)
        window = napari_hooks.main_window(self.viewer)
        window.setCorner(Qt.Corner.BottomLeftCorner, Qt.DockWidgetArea.LeftDockWidgetArea)
        window.setCorner(Qt.Corner.BottomRightCorner, Qt.DockWidgetArea.RightDockWidgetArea)
        self.dock = add_dock(self, "Timeline", "bottom")
        napari_hooks.hide_on_close(self.dock)
        self.view.scrubbed.connect(self._pass_through)
        self.viewer.dims.events.current_step.connect(self._on_slider)
        self.session.opened.connect(self._on_opened)
        timeline.changed.connect(self._refresh)
        tracking.changed.connect(self._refresh)
        self._on_opened()

    def release(self) -> None:
        """Let go of the viewer, and take the dock away."""
        napari_hooks.set_playing(self.viewer, False)
        self._settling.stop()
        self.viewer.dims.events.current_step.disconnect(self._on_slider)
        self.canvas.layers.show_frames(0)
        self.viewer.window.remove_dock_widget(self.dock)
        self.deleteLater()

    def make_room(self, is_needed: bool) -> None:
        """Hide the dock while a wide tab leaves it no room."""
        self._has_room = not is_needed
        self.dock.setVisible(self._has_room and bool(self._video))

    def _on_opened(self) -> None:
        session = self.session
        self._is_moving_slider = True
        try:
            if self.timeline.video != self._video:
                self._show_video()
            if self._video and self.viewer.dims.point[_SLIDER] != session.key.frame:
                if not session.passing:
                    napari_hooks.set_playing(self.viewer, False)
                self.viewer.dims.set_point(_SLIDER, session.key.frame)
        finally:
            self._is_moving_slider = False
        if self._video:
            self.view.follow()
            if not session.passing:
                self._show_status()

    def _show_video(self) -> None:
        napari_hooks.set_playing(self.viewer, False)
        was_shown = bool(self._video)
        self._video = self.timeline.video
        self.canvas.layers.show_frames(len(self.timeline.doubt))
        self.view.show_all()
        self.make_room(not self._has_room)
        if was_shown != bool(self._video):
            QTimer.singleShot(50, self, self.canvas.fit_view)  # once the canvas has its new size
        if self._video and not self.workspace.pass_name:
            self.tracking.choose_if_new()

    def _on_slider(self) -> None:
        if self._video and not self._is_moving_slider:
            self._pass_through(round(self.viewer.dims.point[_SLIDER]))

    def _pass_through(self, frame: int) -> None:
        attempt(self.session.go_to_frame, frame, True)
        self._settling.start()

    def _settle(self) -> None:
        if napari_hooks.is_playing(self.viewer):
            self._settling.start()
        elif self.session.passing:
            attempt(self.session.settle)
            self.canvas.take_keyboard()

    def toggle_play(self) -> None:
        """Play the video, or stop it."""
        axis = self.viewer.dims.ndim + _SLIDER
        napari_hooks.set_playing(self.viewer, not napari_hooks.is_playing(self.viewer), axis)

    def _plot_choices(self) -> list[tuple[str, int | str]]:
        """Each landmark by its index, and each measurement by its name."""
        scheme = self.session.scheme
        landmarks = [(f"Plot: {name}", index) for index, name in enumerate(scheme.names)]
        return [*landmarks, *((f"Measure: {each.name}", each.name) for each in scheme.measurements)]

    def _plot(self) -> None:
        chosen = self.plotted.value
        if isinstance(chosen, str):
            self.timeline.plot(self.timeline.landmark, chosen)
        else:
            self.timeline.plot(chosen)
        self.canvas.redraw()

    def _ask_for_options(self) -> None:
        count = self.session.frames[-1] + 1
        span = self.tracking.span or range(count)
        chosen = next(name for name, value in _COUNTS.items() if value == self.tracking.count)

        def choose(
            individuals: Annotated[str, {"choices": list(_COUNTS)}] = chosen,
            first_frame: str = str(span.start),
            last_frame: str = str(span[-1]),
        ) -> None:
            """Choose any number if animals come and go. Frames count from 0; leave both empty for the whole video."""
            try:
                frames = range(int(first_frame.strip() or 0), int(last_frame.strip() or count - 1) + 1)
            except ValueError as error:
                raise WorkbenchError("A frame is a whole number, such as 1500.") from error
            self.tracking.choose_span(None if frames == range(count) else frames)
            self.tracking.count = _COUNTS[individuals]

        Question(self, "What to track", choose).open()

    def _refresh(self) -> None:
        timeline = self.timeline
        if self._scheme is not self.session.scheme:
            self._scheme = self.session.scheme
            self.plotted.reset_choices()
        if len(self.session.scheme):
            self.plotted.value = timeline.measurement or timeline.landmark
        span = self.tracking.span
        self._track.text = "Track range" if span else "Track"
        self.view.outdate()
        self._show_status()

    def _show_status(self) -> None:
        suggested = len(self.tracking.suggestions())
        if warning := self.timeline.flags.warning():
            status = warning
        elif suggested:
            status = f"Suggested frames left to annotate: {suggested}."
        else:
            status = f"Your frames: {self.timeline.anchors.sum()}. Flags: {len(self.timeline.flags.all)}."
        self.status.value = status

    def swap(self) -> None:
        """Exchange the current individual's identity with another's. Among several, ask which."""
        others = objects.others_by_distance(self.session)

        def swap(other: Annotated[str, {"choices": others, "label": "Swap with"}]) -> None:
            """The current individual and this one exchange names, in this frame and all later ones."""
            objects.swap(self.session, other)
            log.info("Swapped from this frame on. Undo takes that back.")

        if len(others) == 1:
            swap(others[0])
        else:
            Question(self, "Swap two identities", swap).open()

    def export_tracks(self, kind: str) -> None:
        """Ask for a name, and write this video's tracks in one of `TRACK_FORMATS`."""
        format_name, suffix = TRACK_FORMATS[kind]
        video = self.timeline.video

        def write(images: ImageSet, path: Path, overwrite: bool, _: Progress) -> list[str]:
            store = ExampleStore.of(images.examples)
            singles = {key: each for key, each in store.singles.items() if key.image == video}
            own = replace(images, examples=ExampleStore(singles, store.blocks_of(video)).as_sequence())
            return export_set(own, path, format_name, overwrite=overwrite)

        self._export("Export the tracks", "-tracks", {kind: suffix}, write)

    def export_movie(self) -> None:
        """Ask for a name, and write a copy of this video with its points drawn."""

        def write(images: ImageSet, path: Path, overwrite: bool, progress: Progress) -> list[str]:
            write_movie(images, path, video, overwrite, progress)
            return []

        video = self.timeline.video
        self._export("Export a video with the points drawn", "-drawn", {"Video": SUFFIX}, write)

    def _export(self, title: str, ending: str, kinds: dict[str, str], write: Write[list[str]]) -> None:
        if _EXPORTING in self.jobs.running:
            raise WorkbenchError("An export is under way; wait for it, or cancel it.")
        [suffix] = kinds.values()
        # Outside the project's folder, where it would be taken for a video or annotations.
        suggestion = self.session.project.root.resolve().parent / (
            Path(self.timeline.video).stem + ending + suffix
        )
        if chosen := ask_for_name(self, title, suggestion, kinds):
            path = chosen[0] if chosen[0].suffix else chosen[0].with_suffix(suffix)

            def done(notes: list[str]) -> None:
                log.info("Exported %s. %s", path.name, " ".join(notes))

            write_in_background(self, self.workspace, path, write, done, _EXPORTING)
