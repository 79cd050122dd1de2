"""Small parts that the panels are built from."""

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import (
    QBoxLayout,
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QLabel,
    QLayout,
    QMenu,
    QProgressBar,
    QPushButton,
    QScrollArea,
    QVBoxLayout,
    QWidget,
)

from workbench.annotating.jobs import Jobs
from workbench.gui.messages import Action, attempt, log
from workbench.gui.tables import Table, as_list

__all__ = ["Action", "Table", "as_list", "attempt", "log"]


def text(content: str = "") -> QLabel:
    """A wrapping label that never reads users' text as markup."""
    label = QLabel(content, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
    label.setMinimumWidth(1)
    return label


def heading(content: str) -> QLabel:
    """A bold label, for our own words only."""
    label = QLabel(content)
    label.setStyleSheet("font-weight: bold; margin-top: 4px")
    return label


def button(title: str, action: Action, tip: str = "") -> QPushButton:
    """A button that leaves the keyboard with the image."""
    made = QPushButton(title, toolTip=tip, focusPolicy=Qt.FocusPolicy.TabFocus, autoDefault=False)
    made.clicked.connect(lambda: attempt(action))
    return made


def menu_button(title: str, actions: Mapping[str, Action]) -> QPushButton:
    """A button that drops down a menu of {title: action}."""
    made = QPushButton(title, focusPolicy=Qt.FocusPolicy.TabFocus)
    made.setStyleSheet("padding-right: 16px")
    menu = QMenu(made)
    made.setMenu(menu)
    for name, action in actions.items():
        menu.addAction(name).triggered.connect(lambda _=False, action=action: attempt(action))
    return made


def checkbox(title: str, checked: bool, action: Callable[[bool], object], tip: str = "") -> QCheckBox:
    """A box that calls back, with its new state, only when the user clicks."""
    made = QCheckBox(title, checked=checked, toolTip=tip, focusPolicy=Qt.FocusPolicy.TabFocus)
    made.clicked.connect(lambda: attempt(action, made.isChecked()))
    return made


def choice(items: Sequence[str], action: Action) -> QComboBox:
    """A drop-down list that calls back only when the user chooses."""
    made = QComboBox(focusPolicy=Qt.FocusPolicy.TabFocus, minimumContentsLength=6)
    made.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.addItems(items)
    made.activated.connect(lambda: attempt(action))
    return made


def refill(box: QComboBox, items: Sequence[str]) -> None:
    """Replace the items, keeping the choice if it is still there."""
    if list(items) != [box.itemText(index) for index in range(box.count())]:
        chosen = box.currentText()
        box.clear()
        box.addItems(items)
        box.setCurrentText(chosen)


Part: TypeAlias = QWidget | QLayout | str | tuple[QWidget | QLayout, int] | None


def _fill(layout: QBoxLayout, parts: Sequence[Part]) -> QBoxLayout:
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for part in parts:
        item, stretch = part if isinstance(part, tuple) else (part, 0)
        if item is None:
            layout.addStretch(1)
        elif isinstance(item, QLayout):
            layout.addLayout(item, stretch)
        else:
            layout.addWidget(QLabel(item) if isinstance(item, str) else item, stretch)
    return layout


def row(*parts: Part) -> QBoxLayout:
    """Parts side by side: text is a label, None a gap, and (part, n) stretches."""
    return _fill(QHBoxLayout(), parts)


def column(*parts: Part) -> QBoxLayout:
    """Parts one above another, given as for `row`."""
    return _fill(QVBoxLayout(), parts)


def boxed(layout: QLayout) -> QWidget:
    """A widget that holds a layout."""
    widget = QWidget()
    widget.setLayout(layout)
    return widget


def scrolling(layout: QLayout) -> QScrollArea:
    """A layout that scrolls when it has too little room."""
    area = QScrollArea(widgetResizable=True, frameShape=QScrollArea.Shape.NoFrame)
    area.setWidget(boxed(layout))
    return area


class JobBar(QWidget):
    """Progress and Cancel for whichever of some jobs is running; hidden when none is."""

    def __init__(self, jobs: Jobs, *names: str) -> None:
        super().__init__()
        self._jobs = jobs
        self._names = names
        self._bar = QProgressBar(textVisible=False)
        self._text = text()
        self.cancel = button("Cancel", self._cancel)
        self.setLayout(column(row((self._bar, 1), self.cancel), self._text))
        self._timer = QTimer(self, interval=100, timeout=self._refresh)
        self._timer.start()
        self.hide()

    def _refresh(self) -> None:
        job = next((self._jobs.running[name] for name in self._names if name in self._jobs.running), None)
        self.setVisible(job is not None)
        if job:
            self._bar.setValue(round(100 * job.share))
            self._text.setText(job.text)

    def _cancel(self) -> None:
        for name in self._names:
            self._jobs.cancel(name)
        self._refresh()
        log.info("Cancelled.")
