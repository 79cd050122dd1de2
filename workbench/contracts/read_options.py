"""The switches of reading, and the error that asks for one. A command's `--help` imports this, so it stays light."""

import codecs
import os
from typing import Any, Literal

from pydantic import Field, field_validator

from workbench.contracts.options import Options
from workbench.errors import WorkbenchError


def _valued(
    default: str, metavar: str, description: str, title: str | None = None, **command_line: str
) -> Any:
    """A switch that takes a value, which `--help` shows as `metavar`. `title` is its label in the window."""
    return Field(
        default, title=title, description=description, json_schema_extra={"metavar": metavar, **command_line}
    )


class ReadOptions(Options):
    """Switches for what an annotation file does not say about itself."""

    format: str = _valued("auto", "NAME", "The format's name, or auto to recognise it.", flag="--from")
    flip_y: bool = Field(False, description="Count y from the other edge than the format usually does.")
    one_based: bool = Field(
        False,
        title="The first pixel is 1",
        description="The first pixel is 1, in a format that counts from 0.",
    )
    zero_based: bool = Field(
        False,
        title="The first pixel is 0",
        description="The first pixel is 0, in a format that counts from 1.",
    )
    rescale: bool = Field(
        False,
        title="Rescale to the image",
        description="Stretch points from the size the file states to the image's.",
    )
    units: Literal["auto", "pixels", "image"] = _valued(
        "auto",
        "pixels|image",
        "Whether the numbers are pixels, or ImageJ's measurements in the image's units.",
    )
    missing: str = _valued(
        "", "MARKER", "What stands for a missing point, such as -999.", title="Missing marker"
    )
    exif: Literal["ask", "upright", "stored"] = _valued(
        "ask",
        "upright|stored",
        "On rotated photographs, whether points refer to the upright or stored pixels.",
        title="Rotated photographs",
    )
    frame_numbers: Literal["ask", "counted", "timed"] = _valued(
        "ask",
        "counted|timed",
        "In a video of uneven rate, whether the file's frames count pictures or follow the clock.",
    )
    decimal: Literal["auto", "point", "comma"] = _valued(
        "auto", "point|comma", "The decimal mark.", title="Decimal mark"
    )
    encoding: str = _valued(
        "", "NAME", "The text encoding, if not UTF-8, UTF-16 or Windows-1252.", title="Text encoding"
    )
    point_set: str = _valued("", "NAME", "Which group, category or sheet to read, if the file has several.")
    images: str = _valued(
        "", "PATH", "The folder or stack of images, if not beside the annotations.", title="Folder of images"
    )
    skip_bad: bool = Field(False, description="Leave out bad records and take the rest.")

    @field_validator("images", mode="before")
    @classmethod
    def _path_as_text(cls, path: object) -> object:
        return os.fspath(path) if isinstance(path, os.PathLike) else path or ""

    @field_validator("missing", mode="before")
    @classmethod
    def _marker_as_text(cls, marker: object) -> object:
        return str(marker) if isinstance(marker, int | float) else marker

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str) -> str:
        try:
            "".encode(name or "utf-8")  # unlike a look-up, this refuses codecs that are not of text
        except LookupError:
            raise OptionNeeded(f"There is no text encoding called '{name}'.", "encoding") from None
        return name and codecs.lookup(name).name


class OptionNeeded(WorkbenchError):
    """A file cannot be read until the user settles something. `option` is the field of ReadOptions that does."""

    def __init__(self, message: str, option: str = "") -> None:
        super().__init__(message)
        self.option = option
