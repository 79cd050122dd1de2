"""Small magicgui widgets whose errors go to the message bar, and which never read users' text as markup."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from inspect import getdoc
from typing import Any

from magicgui.signature import magic_signature
from magicgui.widgets import CheckBox, ComboBox, Container, Label, ProgressBar, PushButton, Widget
from qtpy.QtCore import Qt, QTimer
from qtpy.QtWidgets import QComboBox, QDialog, QLabel, QMenu, QScrollArea, QSizePolicy, QVBoxLayout, QWidget

from workbench.annotating.jobs import Jobs
from workbench.errors import WorkbenchError
from workbench.gui.messages import Action, attempt, in_window_words, log

NOTHING = ("(none)", "")  # the choice of no name
_PRIMARY = """
QPushButton:enabled { background: #1f6fb8; color: white; font-weight: bold }
QPushButton:enabled:hover { background: #2b82d1 }
"""
_LABEL_ROOM = 1.2  # times the width that magicgui measures for a label
# In screen pixels.
_ABOVE_HEADING = 10
_QUESTION_WIDTH = 420
_BUTTON_WIDTH = 80  # at least, in a dialog


def push(title: str, action: Action, tip: str = "", primary: bool = False) -> PushButton:
    """A button that leaves the keyboard with the image. A `primary` one is the usual thing to press."""
    made = PushButton(text=title, tooltip=tip)
    made.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.native.setAutoDefault(False)
    if primary:
        made.native.setStyleSheet(_PRIMARY)
    made.native.clicked.connect(lambda: attempt(action))
    return made


def menu_button(title: str, actions: Mapping[str, Action]) -> PushButton:
    """A button that drops down a menu of {title: action}."""
    made = push(title, lambda: None)
    made.native.setStyleSheet("QPushButton { padding-right: 18px }")
    made.native.setMenu(QMenu(made.native))
    for name, action in actions.items():
        made.native.menu().addAction(name, partial(attempt, action))
    return made


def tick(title: str, value: bool, action: Callable[[bool], object], tip: str = "") -> CheckBox:
    """A box that calls back, with its new state, only when the user clicks."""
    made = CheckBox(text=title, value=value, tooltip=tip)
    made.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.native.clicked.connect(lambda: attempt(action, made.value))
    return made


def sentence(content: str = "", bold: bool = False) -> Label:
    """A wrapping label that never reads its text as markup."""
    made = Label(value=content)
    made.native.setTextFormat(Qt.TextFormat.PlainText)
    made.native.setMinimumWidth(1)
    made.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
    made.native.setWordWrap(True)
    made.native.setStyleSheet("font-weight: bold" if bold else "")
    return made


def heading(title: str, *controls: Widget) -> Container:
    """The title of a part of a panel, with room above it, and any controls at the end of its line."""
    made = beside(sentence(title, bold=True), *controls, stretch=(1,))
    made.margins = (0, _ABOVE_HEADING, 0, 0)
    return made


def labelled(title: str, widget: Widget) -> Container:
    """A control with its label in front."""
    label = Label(value=title)
    label.native.setSizePolicy(QSizePolicy.Policy.Maximum, QSizePolicy.Policy.Preferred)
    return beside(label, widget, stretch=(0, 1))


def drop_down(choices: Callable[[], Sequence[Any]], chosen: Action | None = None, **options: Any) -> ComboBox:
    """A list whose `reset_choices` asks `choices` again. Only the user's own choosing calls `chosen`."""
    made = ComboBox(choices=lambda _: list(choices()), **options)
    made.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.native.setMinimumContentsLength(6)  # so that a long choice does not widen it
    made.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    if chosen:
        made.native.activated.connect(lambda: attempt(chosen))
    return made


def pad_labels(container: Container) -> None:
    """magicgui measures labels without napari's style, in which they are wider, and would clip them."""
    for label in container.native.findChildren(QLabel):
        if label.minimumWidth() > 1:
            label.setMinimumWidth(round(_LABEL_ROOM * label.minimumWidth()))


def stack(
    *widgets: Widget | QWidget, stretch: Sequence[int] = (), labels: bool = False, layout: str = "vertical"
) -> Container:
    """Widgets one above another, with no margins. `stretch` is each one's share of the room that is left."""
    made: Container = Container(labels=labels, layout=layout)
    # magicgui lines labels up only for widgets that are added after the container is made.
    made.extend(each for each in widgets if isinstance(each, Widget))
    for index, each in enumerate(widgets):
        if isinstance(each, QWidget):  # a table or a plot
            made.native.layout().insertWidget(index, each)
    made.margins = (0, 0, 0, 0)
    made.native.layout().setSpacing(4)
    if labels:
        pad_labels(made)
    for index, share in enumerate(stretch):
        made.native.layout().setStretch(index, share)
    return made


def beside(*widgets: Widget | QWidget, stretch: Sequence[int] = (), labels: bool = False) -> Container:
    """Widgets side by side."""
    return stack(*widgets, stretch=stretch, labels=labels, layout="horizontal")


def scrolled(*widgets: Widget | QWidget) -> QScrollArea:
    """Widgets one above another, from the top of an area that scrolls if it must."""
    area = QScrollArea(
        widgetResizable=True, frameShape=QScrollArea.Shape.NoFrame, focusPolicy=Qt.FocusPolicy.NoFocus
    )
    area.setWidget(content := stack(*widgets).native)
    content.layout().addStretch(1)
    return area


def fill(widget: QWidget, content: Container, margin: int = 0) -> None:
    """Make a container all that a Qt widget, such as a dock or a dialog, shows."""
    layout = QVBoxLayout(widget)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.addWidget(content.native)


def form_of(function: Callable[..., object]) -> Container:
    """A labelled row for each argument of a typed function. `asdict` gives the arguments."""
    widgets = list(magic_signature(function).widgets().values())
    for widget in widgets:
        caption = "text" if isinstance(widget, CheckBox) else "label"
        words = getattr(widget, caption)
        setattr(widget, caption, words[:1].upper() + words[1:])
    return stack(*widgets, labels=True)


def dialog_buttons(dialog: QDialog, agree: PushButton, *others: Widget) -> Container:
    """The foot of a dialog: any other controls on the left, and Cancel and `agree` on the right."""
    cancel = push("Cancel", dialog.reject)
    for button in (cancel, agree):
        button.native.setMinimumWidth(max(_BUTTON_WIDTH, button.native.minimumWidth()))
    made = beside(*others, stack(), cancel, agree, stretch=(*(0 for _ in others), 1))
    made.margins = (0, _ABOVE_HEADING, 0, 0)
    return made


class JobBar(Container):
    """Progress and Cancel for whichever of some jobs is running; hidden when none is."""

    def __init__(self, jobs: Jobs, *names: str, layout: str = "vertical") -> None:
        self._jobs = jobs
        self._names = names
        self._bar = ProgressBar(max=100)
        self._text = sentence()
        self._text.native.setWordWrap(layout == "vertical")
        bar = beside(self._bar, push("Cancel", self._cancel), stretch=(1,))
        super().__init__(widgets=[bar, self._text], labels=False, visible=False, layout=layout)
        self.margins = (0, 0, 0, 0)
        QTimer(self.native, interval=100, timeout=self._refresh).start()

    def _refresh(self) -> None:
        job = next((self._jobs.running[name] for name in self._names if name in self._jobs.running), None)
        self.native.setVisible(job is not None)
        if job:
            self._bar.value = min(max(round(100 * job.share), 0), 100)
            self._text.value = job.text

    def _cancel(self) -> None:
        for name in self._names:
            self._jobs.cancel(name)
        self._refresh()
        log.info("Cancelled.")


def typed_number(text: str) -> float:
    """A number above zero, from a text box, since a spin box would round it."""
    try:
        number = float(text)
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        raise WorkbenchError(f"'{text}' is not a number above zero, such as 0.25 or 1200.")
    return number


class Question(QDialog):
    """Asks for the arguments of a typed function, under its docstring, and calls it.

    If the function refuses them, the dialog stays open and says why.
    """

    def __init__(self, parent: QWidget, title: str, function: Callable[..., object]) -> None:
        super().__init__(parent, windowTitle=title, minimumWidth=_QUESTION_WIDTH)
        self._function = function
        self.form = form_of(function)
        self.refusal = sentence(bold=True)
        agree = push("OK", self._answer, primary=True)
        body = stack(
            sentence(" ".join((getdoc(function) or "").split())),
            self.form,
            self.refusal,
            dialog_buttons(self, agree),
        )
        fill(self, body, margin=14)
        self.refusal.hide()
        agree.native.setDefault(True)
        self.form[0].native.setFocus()
        self.finished.connect(self.deleteLater)

    def _answer(self) -> None:
        try:
            self._function(**self.form.asdict())
        except WorkbenchError as error:
            self.refusal.value = in_window_words(str(error))
            self.refusal.show()
        else:
            self.accept()
