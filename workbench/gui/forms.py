"""Forms made from typed options, and the recipe editor that is made of them."""

from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, LineEdit, SpinBox
from pydantic import TypeAdapter
from pydantic.fields import FieldInfo
from qtpy.QtWidgets import QComboBox, QFormLayout, QToolButton, QWidget

from workbench.contracts.options import Options
from workbench.errors import WorkbenchError
from workbench.gui.widgets import attempt, choice, column, row
from workbench.modelling.recipe import COMPONENT_KINDS, SETTINGS, Recipe
from workbench.registry import installed, summary

_INT32 = 2**31 - 1


def option_widget(field: FieldInfo, value: Any) -> Any:
    """A magicgui widget that holds `value` exactly. Spin boxes round floats and cannot hold None."""
    if field.annotation is bool:
        return CheckBox(value=value)
    if get_origin(field.annotation) is Literal:
        return ComboBox(choices=get_args(field.annotation), value=value)
    if field.annotation is int and abs(value) <= _INT32:
        limits = TypeAdapter(field.rebuild_annotation()).json_schema()
        return SpinBox(
            value=value, min=limits.get("minimum", -_INT32), max=min(limits.get("maximum", _INT32), _INT32)
        )
    return LineEdit(value="none" if value is None else str(value))


class OptionsForm(QWidget):
    """A row for each field of some options."""

    def __init__(
        self, options: Options, changed: Callable[[], object] = lambda: None, without: Sequence[str] = ()
    ) -> None:
        super().__init__()
        self.fields: dict[str, Any] = {}
        layout = QFormLayout(self, verticalSpacing=3)
        layout.setContentsMargins(12, 0, 0, 4)
        for name, field in type(options).model_fields.items():
            if name not in without:
                widget = self.fields[name] = option_widget(field, getattr(options, name))
                widget.tooltip = field.description
                widget.native.setMinimumWidth(60)
                widget.changed.connect(lambda: attempt(changed))
                layout.addRow(name.replace("_", " "), widget.native)
        self._shown = self.values()

    def values(self) -> dict[str, Any]:
        """Each field's value as its box holds it, which for a float is text."""
        return {name: widget.value for name, widget in self.fields.items()}

    def focus_on(self, name: str) -> None:
        """Give the keyboard to an option's box, if it has one."""
        if name in self.fields:
            self.fields[name].native.setFocus()

    def show_only(self, names: Collection[str]) -> None:
        """Hide every other row. A hidden row keeps its value."""
        for name, widget in self.fields.items():
            self.layout().setRowVisible(widget.native, name in names)

    def edits(self) -> dict[str, Any]:
        """What the user has changed."""
        return {name: value for name, value in self.values().items() if value != self._shown[name]}


class RecipeEditor(QWidget):
    """A preset, a choice for each kind of component, and everyone's options."""

    def __init__(self, changed: Callable[[], object] = lambda: None) -> None:
        super().__init__()
        self._changed = changed
        self._base = Recipe.preset()
        self.preset = choice(
            installed().names("preset"), lambda: self.show_recipe(Recipe.preset(self.preset.currentText()))
        )
        self.preset.setCurrentText("default")
        self.choices: dict[str, QComboBox] = {}
        self.forms: dict[str, OptionsForm] = {}
        self.toggles: dict[str, QToolButton] = {}
        self._layout = QFormLayout(self, verticalSpacing=3)
        self._layout.setContentsMargins(0, 0, 0, 0)
        self._layout.addRow("Preset", self.preset)
        self._slots: dict[str, Any] = {}
        for kind in (*COMPONENT_KINDS, *SETTINGS):
            toggle = self.toggles[kind] = QToolButton(text="Options", checkable=True)
            toggle.toggled.connect(lambda shown, kind=kind: self.forms[kind].setVisible(shown))
            if kind in COMPONENT_KINDS:
                self.choices[kind] = choice(installed().names(kind), self._on_choice)
            self._layout.addRow(
                kind.capitalize(), row((self.choices[kind], 1) if kind in self.choices else None, toggle)
            )
            self._layout.addRow(self._slots.setdefault(kind, column()))
        self._fill()

    def recipe(self) -> Recipe:
        """The recipe on show. Raises WorkbenchError if a value is not allowed."""
        return self._base.updated({kind: form.edits() for kind, form in self.forms.items()})

    def show_recipe(self, recipe: Recipe) -> None:
        """Show this recipe, in place of any edits."""
        self._base = recipe
        self._fill()
        self._changed()

    def _on_choice(self) -> None:
        try:
            self._base = self.recipe().using(
                **{kind: box.currentText() for kind, box in self.choices.items()}
            )
        finally:  # the boxes must show what will be trained, even if an option was refused
            self.show_recipe(self._base)

    def _fill(self) -> None:
        self.preset.setCurrentText(self._base.title().partition(",")[0])
        for kind, part in self._base.parts().items():
            if old := self.forms.get(kind):
                old.hide()
                old.deleteLater()
            form = self.forms[kind] = OptionsForm(part, self._on_option)
            self._slots[kind].addWidget(form)
            self.toggles[kind].setToolTip(summary(type(part)))
            if box := self.choices.get(kind):
                box.setCurrentText(getattr(self._base, kind).name)
                box.setToolTip(summary(type(part)))
        self._hide_idle(self._base)

    def _on_option(self) -> None:
        with suppress(WorkbenchError):  # a value that is half typed; Train says what is wrong with it
            self._hide_idle(self.recipe())

    def _hide_idle(self, recipe: Recipe) -> None:
        """An option that cannot change the result is not shown."""
        idle = recipe.idle_options()
        for kind, form in self.forms.items():
            shown = [name for name in form.fields if f"{kind}.{name}" not in idle]
            form.show_only(shown)
            form.setVisible(bool(shown) and self.toggles[kind].isChecked())
            self.toggles[kind].setEnabled(bool(shown))
