"""magicgui widgets with the workbench's manners: errors go to the message bar, and users' text stays text."""

import math
from collections.abc import Callable, Sequence
from inspect import getdoc
from typing import Any

from magicgui.signature import magic_signature
from magicgui.widgets import ComboBox, Container, Label, PushButton, Widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QComboBox, QDialog, QSizePolicy, QWidget

from workbench.errors import WorkbenchError
from workbench.gui.widgets import Action, attempt, column

NOTHING = ("(none)", "")  # the choice of no name
_QUESTION_WIDTH = 380  # screen pixels


def push(title: str, action: Action, tip: str = "") -> PushButton:
    """A button that leaves the keyboard with the image."""
    made = PushButton(text=title, tooltip=tip)
    made.native.setFocusPolicy(Qt.FocusPolicy.TabFocus)
    made.native.setAutoDefault(False)
    made.clicked.connect(lambda: attempt(action))
    return made


def sentence(content: str = "", bold: bool = False) -> Label:
    """A wrapping label that never reads its text as markup."""
    made = Label(value=content)
    made.native.setTextFormat(Qt.TextFormat.PlainText)
    made.native.setWordWrap(True)
    made.native.setMinimumWidth(1)
    made.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)
    made.native.setStyleSheet("font-weight: bold" if bold else "")
    return made


def drop_down(choices: Callable[[], Sequence[Any]], **options: Any) -> ComboBox:
    """A list whose `reset_choices` asks `choices` again. A long choice does not widen it."""
    made = ComboBox(choices=lambda _: list(choices()), **options)
    made.native.setMinimumContentsLength(6)
    made.native.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    made.native.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Fixed)
    return made


def stack(*widgets: Widget, labels: bool = False, layout: str = "vertical") -> Container:
    """Widgets one above another, with no margins."""
    made: Container = Container(labels=labels, layout=layout)
    made.extend(widgets)  # afterwards, since only that lines the labels up
    made.margins = (0, 0, 0, 0)
    made.native.layout().setSpacing(4)
    return made


def beside(*widgets: Widget) -> Container:
    """Widgets side by side."""
    return stack(*widgets, layout="horizontal")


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
        self.form = stack(*magic_signature(function).widgets().values(), labels=True)
        self.refusal = sentence(bold=True)
        agree = push("OK", self._answer)
        self._body = stack(
            sentence(" ".join((getdoc(function) or "").split())),
            self.form,
            self.refusal,
            beside(push("Cancel", self.reject), agree),
        )
        self.setLayout(column(self._body.native))
        self.layout().setContentsMargins(10, 10, 10, 10)
        agree.native.setDefault(True)
        self.form[0].native.setFocus()
        self.finished.connect(self.deleteLater)

    def _answer(self) -> None:
        try:
            self._function(**self.form.asdict())
        except WorkbenchError as error:
            self.refusal.value = str(error)
        else:
            self.accept()
