"""What several commands share: arguments, recipe flags, a progress bar and tables."""

import inspect
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from workbench.errors import WorkbenchError

if TYPE_CHECKING:
    from workbench.model.recipe import Recipe
    from workbench.parallel import Progress

_PIPED_WIDTH = 250  # columns, so that a row sent to a file or a program stays on one line

Source = Annotated[Path, typer.Argument(help="A folder, a project or an annotation file.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace the output even if it holds a person's work.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster whose scheduler is here.")
]


def _flag(name: str, metavar: str, help: str) -> Any:
    return typer.Option(name, metavar=metavar, help=help, rich_help_panel="Recipe (see the plugins command)")


def _recipe(
    *,
    preset: Annotated[str, _flag("--preset", "NAME", "The recipe to start from.")] = "default",
    recipe_file: Annotated[Path | None, _flag("--recipe", "FILE", "A recipe file, JSON or TOML.")] = None,
    shape: Annotated[str | None, _flag("--shape", "NAME", "The shape model.")] = None,
    texture: Annotated[str | None, _flag("--texture", "NAME", "The texture model.")] = None,
    feature: Annotated[str | None, _flag("--feature", "NAME", "What the texture is made of.")] = None,
    warp: Annotated[str | None, _flag("--warp", "NAME", "How pixels follow the landmarks.")] = None,
    encoder: Annotated[str | None, _flag("--encoder", "NAME", "The pretrained network, or none.")] = None,
    estimator: Annotated[
        str | None, _flag("--estimator", "NAME", "What reads the network's features.")
    ] = None,
    fitter: Annotated[str | None, _flag("--fitter", "NAME", "The search.")] = None,
    locator: Annotated[str | None, _flag("--locator", "NAME", "What finds the object.")] = None,
    settings: Annotated[
        list[str] | None, _flag("--set", "KIND.OPTION=VALUE", "Set an option; repeatable.")
    ] = None,
) -> "Recipe":
    from workbench.model.recipe import Recipe

    recipe = Recipe.preset(preset)
    if recipe_file:
        recipe = recipe.updated_from(recipe_file)
    names = {
        "shape": shape,
        "texture": texture,
        "feature": feature,
        "warp": warp,
        "encoder": encoder,
        "estimator": estimator,
        "fitter": fitter,
        "locator": locator,
    }
    options = {}
    for setting in settings or []:
        path, equals, value = setting.partition("=")
        if not equals or "." not in path:
            raise WorkbenchError(f"--set takes KIND.OPTION=VALUE, as in texture.modes=30, not '{setting}'.")
        options[path.strip()] = value
    return recipe.using(**{kind: name for kind, name in names.items() if name}).set(options)


def with_recipe_flags(command: Callable[..., Any]) -> Callable[..., Any]:
    """Replace a command's `recipe` parameter by the flags that build one."""
    signature = inspect.signature(command)
    flags = inspect.signature(_recipe).parameters
    parameters = [*(each for each in signature.parameters.values() if each.name != "recipe"), *flags.values()]

    @wraps(command)
    def with_flags(**keywords: Any) -> Any:
        recipe = _recipe(**{name: keywords.pop(name) for name in flags})
        return command(**keywords, recipe=recipe)

    vars(with_flags)["__signature__"] = signature.replace(parameters=parameters)
    with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
    return with_flags


@contextmanager
def progress_bar() -> Iterator["Progress"]:
    """A bar on standard error, if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda share, text: None
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (
        BarColumn(),
        TaskProgressColumn(),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
    )
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1)
        yield lambda share, text: bar.update(task, completed=share, description=text)


def print_table(header: list[str], rows: Iterable[Iterable[str]]) -> None:
    """Print text in columns on standard output. None of it is taken as markup."""
    from rich.console import Console
    from rich.table import Column, Table

    console = Console(markup=False, emoji=False, highlight=False)
    table = Table(*(Column(title, overflow="fold") for title in header), box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    if not console.is_terminal:
        console.width = _PIPED_WIDTH
    console.print(table)
