"""The Scheme tab: landmarks, paths and mirror pairs."""

import numpy as np
from qtpy.QtGui import QHideEvent
from qtpy.QtWidgets import QTableWidgetItem

from workbench.annotating import schemes
from workbench.annotating.workspace import Workspace
from workbench.gui.canvas.canvas import Canvas, Picking
from workbench.gui.canvas.drawing import circles
from workbench.gui.messages import attempt, log
from workbench.gui.panels.panel import Panel
from workbench.gui.widgets.controls import beside, fill, push, sentence, stack, tick
from workbench.gui.widgets.questions import ask_to_open, ask_to_save, confirm
from workbench.gui.widgets.tables import TextTable
from workbench.io.parsing import load_scheme, save_scheme


class SchemePanel(Panel):
    """Edits the scheme, each change as one step of undo."""

    title = "Scheme"

    def __init__(self, workspace: Workspace, canvas: Canvas) -> None:
        super().__init__(workspace, canvas)
        session = self.session
        self.landmarks = TextTable(["Landmark (double-click to rename)"])
        self.links = TextTable(
            ["Paths and mirror pairs"], "A path joins landmarks with lines. A pair is a left and a right."
        )
        self.landmarks.itemChanged.connect(self._on_renamed)
        self.landmarks.itemSelectionChanged.connect(self._on_selected)
        self.adding = tick("A click on the image adds a landmark", False, self._set_adding)
        self.draw = push(
            "Draw a path",
            self._toggle_drawing,
            "Click its landmarks in order; click the first again to close it",
        )
        self._path: list[str] | None = None  # the names so far of a path that is being drawn
        self._shown: object = None
        content = stack(
            sentence(
                "Change these at any time. Work is kept, and a new landmark is unplaced on older images."
            ),
            self.landmarks,
            self.adding,
            beside(
                push("Add", lambda: schemes.add_landmark(session)),
                push("Remove", self._remove),
                push("Up", lambda: self._move(-1)),
                push("Down", lambda: self._move(1)),
            ),
            self.links,
            beside(
                self.draw,
                push("Pair the two selected", lambda: schemes.pair(session, workspace.tools.chosen())),
                push("Remove", self._unlink),
            ),
            beside(push("Load a scheme…", self._load), push("Save this scheme…", self._save)),
            stretch=(0, 3, 0, 0, 2),
        )
        fill(self, content)
        session.changed.connect(self.touch)
        session.opened.connect(self._mark_path)

    def refresh(self) -> None:
        """Show the scheme, with the session's chosen landmarks selected."""
        scheme = self.session.scheme
        self.adding.value = self.workspace.tools.defining
        if scheme is not self._shown:
            self._shown = scheme
            self.landmarks.show_rows([[name] for name in scheme.names], editable=0)
            # Semilandmarks are edited in Measure, by the curve.
            for index, hidden in enumerate(scheme.is_semilandmark.tolist()):
                self.landmarks.setRowHidden(index, hidden)
            paths = [
                f"Curve: {each.name}"
                if each.semilandmarks
                else ("Closed path: " if each.closed else "Path: ") + ", ".join(each.landmarks)
                for each in scheme.paths
            ]
            self.links.show_rows(
                [[line] for line in (*paths, *(f"Mirror: {a} ⇄ {b}" for a, b in scheme.mirror_pairs))]
            )
            self.links.setColumnWidth(0, 10)  # it stretches; a long path must not widen it
        if (chosen := self.workspace.tools.chosen()) != sorted(self.landmarks.chosen_rows()):
            self.landmarks.blockSignals(True)
            self.landmarks.clearSelection()
            for index in chosen:
                self.landmarks.item(index, 0).setSelected(True)
            self.landmarks.blockSignals(False)

    def hideEvent(self, event: QHideEvent) -> None:
        """Leaving the tab keeps a path that is being drawn."""
        if self._path is not None and not event.spontaneous() and self.isEnabled():
            attempt(self._finish_path if len(self._path) > 1 else self._stop_drawing)

    def _set_adding(self, on: bool) -> None:
        self.workspace.tools.defining = on

    def _on_selected(self) -> None:
        rows = self.landmarks.chosen_rows()
        self.session.select(rows[-1] if rows else None, rows if len(rows) > 1 else ())

    def _on_renamed(self, item: QTableWidgetItem) -> None:
        index = item.row()
        name = item.text()
        self._shown = None
        attempt(schemes.rename_landmark, self.session, index, name)
        self.refresh()
        self.canvas.take_keyboard()

    def _move(self, step: int) -> None:
        if self.session.active is not None:
            schemes.move_landmark(self.session, self.session.active, step)

    def _remove(self) -> None:
        chosen = self.workspace.tools.chosen()
        placed = sum(each.confirmed[chosen].any() for each in self.session.project.examples.singles.values())
        if chosen and (
            placed <= 1
            or confirm(self, f"This removes points that were placed on {placed} images.", "Remove")
        ):
            schemes.remove_landmarks(self.session, chosen)

    def _unlink(self) -> None:
        paths = len(self.session.scheme.paths)
        for index in self.links.chosen_rows()[:1]:
            if index < paths:
                schemes.remove_path(self.session, index)
            else:
                schemes.unpair(self.session, index - paths)

    def _toggle_drawing(self) -> None:
        if self._path is not None:
            self._finish_path()
            return
        self._path = []
        self.canvas.picking = Picking(self._on_path_click, self._finish_path, self._stop_drawing)
        self.draw.text = "Finish the path"
        log.info(
            "Click the path's landmarks in order. Press Enter to finish, or click the first again to close it."
        )

    def _path_indices(self) -> list[int]:
        """The path so far, in the scheme as it is now."""
        index = self.session.scheme.index
        return [index[name] for name in self._path or () if name in index]

    def _on_path_click(self, place: np.ndarray) -> None:
        index = self.canvas.near(place)
        path = self._path_indices()
        if len(path) > 2 and index == path[0]:
            self._finish_path(closed=True)
        elif index is not None and index not in path:
            self._path = [self.session.scheme.names[each] for each in (*path, index)]
            self._mark_path()

    def _mark_path(self) -> None:
        if path := self._path_indices():
            points = self.session.example.points[path]
            segments = np.stack([points[:-1], points[1:]], axis=1)
            self.canvas.mark(np.vstack([circles(points, 7 / self.canvas.zoom), segments]))

    def _finish_path(self, closed: bool = False) -> None:
        path = self._path_indices()
        self._stop_drawing()
        schemes.add_path(self.session, path, closed)

    def _stop_drawing(self) -> None:
        self._path = None
        self.canvas.stop_picking()
        self.draw.text = "Draw a path"

    def _load(self) -> None:
        if path := ask_to_open(self, "Load a scheme", self.session.project.root, "Schemes (*.json)"):
            schemes.adopt(self.session, load_scheme(path))
            self.session.go_to(self.session.key)

    def _save(self) -> None:
        project = self.session.project
        if path := ask_to_save(
            self, "Save the scheme", self.session.project, "scheme.json", {"Scheme": ".json"}
        ):
            save_scheme(
                project.scheme.model_copy(
                    update={"reference": schemes.reference_picture(project.image_set())}
                ),
                path,
            )
            log.info("Saved %s, with a small picture of one finished image.", path.name)
