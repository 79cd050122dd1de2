"""Forms made from typed options, and the recipe editor that is made of them."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Literal, get_args, get_origin

from magicgui.widgets import CheckBox, ComboBox, Container, Label, LineEdit, PushButton, SpinBox
from pydantic import TypeAdapter
from pydantic.fields import FieldInfo

from workbench.contracts.options import Options
from workbench.errors import WorkbenchError
from workbench.gui.messages import Action, attempt, label_of
from workbench.gui.widgets.controls import beside, drop_down, pad_labels, push, sentence, stack
from workbench.model.recipe import COMPONENT_KINDS, SETTINGS, Recipe
from workbench.registry import installed, summary

_INT32 = 2**31 - 1
_NAME_WIDTH = 78  # screen pixels


def option_widget(options: type[Options], name: str, value: Any, widget: Any = None) -> Any:
    """A labelled magicgui widget for an option: `widget` if it is given, or else one that holds `value` exactly."""
    field = options.model_fields[name]
    widget = _box(field, value) if widget is None else widget
    widget.label = label_of(options, name)
    widget.tooltip = field.description
    widget.min_width = 60
    if isinstance(widget, CheckBox):
        widget.text = widget.label
    return widget


def _box(field: FieldInfo, value: Any) -> Any:
    """Spin boxes round floats and cannot hold None, so those get a text box."""
    if field.annotation is bool:
        return CheckBox(value=value)
    if get_origin(field.annotation) is Literal:
        return ComboBox(choices=get_args(field.annotation), value=value)
    if field.annotation is int and abs(value) <= _INT32:
        limits = TypeAdapter(field.rebuild_annotation()).json_schema()
        return SpinBox(
            value=value, min=limits.get("minimum", -_INT32), max=min(limits.get("maximum", _INT32), _INT32)
        )
    return LineEdit(value="" if value is None else str(value))


class OptionsForm(Container):
    """A row for each field of some options."""

    def __init__(
        self,
        options: Options,
        changed: Action = lambda: None,
        without: Sequence[str] = (),
        widgets: Mapping[str, Any] | None = None,
    ) -> None:
        """`without` names the options to leave out, and `widgets` has any that are to replace the usual boxes."""
        super().__init__()
        self.fields = {
            name: option_widget(type(options), name, getattr(options, name), (widgets or {}).get(name))
            for name in type(options).model_fields
            if name not in without
        }
        self.extend(self.fields.values())
        pad_labels(self)
        self.margins = (12, 0, 0, 4)
        self.native.layout().setSpacing(3)
        self.changed.connect(lambda: attempt(changed))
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
            widget.visible = name in names

    def edits(self) -> dict[str, Any]:
        """What the user has changed."""
        return {name: value for name, value in self.values().items() if value != self._shown[name]}


class RecipeEditor(Container):
    """A preset, a choice for each kind of component, and everyone's options. A form is made when it is unfolded."""

    def __init__(self, changed: Action = lambda: None, explained: bool = False) -> None:
        """If `explained`, a sentence under each choice says what it is."""
        self._changed = changed
        self._base = Recipe.preset()
        self.preset = drop_down(
            partial(installed().names, "preset"),
            lambda: self.show_recipe(Recipe.preset(self.preset.value)),
        )
        self.choices: dict[str, ComboBox] = {}
        self.forms: dict[str, OptionsForm] = {}
        self.toggles: dict[str, PushButton] = {}
        self._slots: dict[str, Container] = {}
        self._about = {kind: sentence() for kind in COMPONENT_KINDS if explained}
        for each in self._about.values():
            each.native.setStyleSheet(f"font-size: 11px; padding-left: {_NAME_WIDTH}px")
        rows: list[Any] = [beside(_name("Preset"), self.preset)]
        for kind in (*COMPONENT_KINDS, *SETTINGS):
            self.toggles[kind] = push("Options", self._on_option)
            self.toggles[kind].native.setCheckable(True)
            self._slots[kind] = stack()
            if kind in COMPONENT_KINDS:
                self.choices[kind] = drop_down(partial(installed().names, kind), self._on_choice)
            choice = self.choices.get(kind, stack())
            rows.append(beside(_name(kind), choice, self.toggles[kind], stretch=(0, 1)))
            rows += [self._about[kind], self._slots[kind]] if kind in self._about else [self._slots[kind]]
        super().__init__(widgets=[stack(*rows)], labels=False)
        self.margins = (0, 0, 0, 0)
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
            self._base = self.recipe().using(**{kind: box.value for kind, box in self.choices.items()})
        finally:  # the boxes must show what will be trained, even if an option was refused
            self.show_recipe(self._base)

    def _fill(self) -> None:
        self.preset.value = self._base.title().partition(",")[0]
        for kind, form in self.forms.items():
            self._slots[kind].remove(form)
            form.native.deleteLater()
        self.forms = {}
        for kind, part in self._base.parts().items():
            self.toggles[kind].tooltip = summary(type(part))
            if kind in self.choices:
                self.choices[kind].value = getattr(self._base, kind).name
                self.choices[kind].tooltip = summary(type(part))
            if kind in self._about:
                self._about[kind].value = summary(type(part))
        self._unfold(self._base)

    def _on_option(self) -> None:
        recipe = self._base
        with suppress(WorkbenchError):  # a value that is half typed; Train says what is wrong with it
            recipe = self.recipe()
        self._unfold(recipe)

    def _unfold(self, recipe: Recipe) -> None:
        """Show the forms that are asked for, without the options that cannot change the result."""
        idle = recipe.idle_options()
        for kind, part in self._base.parts().items():
            shown = [name for name in type(part).model_fields if f"{kind}.{name}" not in idle]
            unfolded = bool(shown) and self.toggles[kind].native.isChecked()
            if unfolded and kind not in self.forms:
                self.forms[kind] = OptionsForm(part, self._on_option)
                self._slots[kind].append(self.forms[kind])
            if kind in self.forms:
                self.forms[kind].show_only(shown)
            self._slots[kind].visible = unfolded
            self.toggles[kind].enabled = bool(shown)


def _name(kind: str) -> Label:
    label = Label(value=kind.capitalize())
    label.min_width = _NAME_WIDTH
    return label
