"""A form for any analysis, made from its typed options."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from magicgui.widgets import CheckBox, ComboBox
from pydantic.fields import FieldInfo

from workbench.annotating.session import Session
from workbench.contracts.analysis import Analysis, Refers, ShapeAnalysis
from workbench.contracts.options import parse_options
from workbench.data.passes import pass_names
from workbench.gui.widgets.controls import NOTHING, drop_down, stack
from workbench.gui.widgets.forms import option_widget
from workbench.gui.widgets.questions import ask_to_open
from workbench.morphometrics.variables import CENTROID_SIZE, SIZE

_BROWSE = "\0"  # the value of "A file…", which no name can be


def _choices(names: Sequence[str]) -> list[tuple[str, str]]:
    """No name, and then each of these once."""
    return [NOTHING, *((name, name) for name in dict.fromkeys(names) if name)]


def _file_choice(session: Session, offered: Callable[[], Sequence[str]]) -> ComboBox:
    """A list of what is `offered`, of the files chosen so far, and of the way to choose another."""
    files: list[str] = []
    box = drop_down(
        lambda: [
            NOTHING,
            *((name, name) for name in offered()),
            *((str(Path(*Path(path).parts[-2:])), path) for path in files),
            ("A file…", _BROWSE),
        ]
    )

    def browse(value: str) -> None:
        if value == _BROWSE:
            box.value = ""
            if path := ask_to_open(box.native, "Choose a file", session.project.root):
                files.append(str(path))
                box.reset_choices()
                box.value = str(path)

    box.changed.connect(browse)
    return box


class AnalysisForm:
    """An analysis's own options, with those of alignment folded away beneath them."""

    def __init__(self, kind: type[Analysis], session: Session) -> None:
        self.kind = kind
        self._session = session
        self.fields = {name: self._widget(name) for name in kind.model_fields}
        self._defaults = self._values()
        aligning = [name for name in ShapeAnalysis.model_fields if name not in Analysis.model_fields]
        folded = aligning if issubclass(kind, ShapeAnalysis) else []
        # The options of the analysis's own class come first, since they say what is asked.
        inherited = [name for base in kind.__mro__[1:] for name in getattr(base, "model_fields", ())]
        names = sorted((name for name in self.fields if name not in folded), key=inherited.count)
        self.widget = stack(stack(*(self.fields[name] for name in names), labels=True))
        if folded:
            alignment = stack(*(self.fields[name] for name in folded), labels=True)
            unfold = CheckBox(text="Show how shapes are aligned")
            unfold.changed.connect(lambda shown: setattr(alignment, "visible", shown))
            self.widget.extend([unfold, alignment])
            alignment.hide()

    def _widget(self, name: str) -> Any:
        field = self.kind.model_fields[name]
        default = field.get_default(call_default_factory=True)
        widget: Any = None
        if Refers.LABEL in field.metadata:
            widget = drop_down(lambda: self._labels(field), value=default)
        elif Refers.LANDMARK in field.metadata:
            widget = drop_down(lambda: _choices([*self._session.scheme.names, default]), value=default)
        elif Refers.SOURCE in field.metadata:
            widget = _file_choice(
                self._session, lambda: pass_names(self._session.project.examples.one_of_each())
            )
        elif Refers.FILE in field.metadata:
            widget = _file_choice(self._session, list)
        return option_widget(self.kind, name, default, widget)

    def _labels(self, field: FieldInfo) -> list[tuple[str, str]]:
        """The project's labels, and whatever else an option that names one accepts."""
        names = [name for each in self._session.project.examples.one_of_each() for name in each.labels]
        if Refers.VARIABLE in field.metadata:
            names += [each.name for each in self._session.scheme.measurements]
            names.append(CENTROID_SIZE if SIZE in map(str.casefold, names) else SIZE)
        return _choices([field.get_default(call_default_factory=True), *names, *(field.examples or ())])

    def _values(self) -> dict[str, Any]:
        return {name: widget.value for name, widget in self.fields.items()}

    def analysis(self) -> Analysis:
        """The analysis that the form describes. Raises WorkbenchError if a value is not allowed."""
        edits = {name: value for name, value in self._values().items() if value != self._defaults[name]}
        return parse_options(self.kind, edits)
