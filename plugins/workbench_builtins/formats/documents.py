"""XML and YAML as several formats read and write them, and the libraries that come with extras."""

import re
from importlib import import_module
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, TreeBuilder, indent, tostring
from xml.sax import ContentHandler, SAXParseException
from xml.sax.xmlreader import AttributesImpl, Locator

from workbench.api import AnnotationFile, BadRecord, UnrelatedFile

MAX_DEPTH = 200

_LINE = " line"  # no attribute of a file can have this name
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


class _Tree(ContentHandler):
    """Builds elements that remember their lines, which ElementTree's own parser forgets."""

    def __init__(self) -> None:
        super().__init__()
        self.builder = TreeBuilder()
        self._depth = 0

    def setDocumentLocator(self, locator: Locator) -> None:
        self._place = locator

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise BadRecord(f"it nests past the limit of {MAX_DEPTH} levels")
        self.builder.start(name, {**dict(attrs.items()), _LINE: str(self._place.getLineNumber())})

    def endElement(self, name: str) -> None:
        self._depth -= 1
        self.builder.end(name)

    def characters(self, content: str) -> None:
        self.builder.data(content)


def read_xml(file: AnnotationFile) -> Element:
    """The file's root element. Entities and outside references are refused."""
    from defusedxml import DefusedXmlException, sax

    tree = _Tree()
    # The text is decoded already, so the encoding that it declares no longer holds.
    text = re.sub(r"^\s*<\?xml\s[^>]*>", "", file.text)
    try:
        sax.parseString(text.encode(errors="replace"), tree)
    except SAXParseException as error:
        raise file.refusal(
            f"is not sound XML at line {error.getLineNumber()}: {error.getMessage()}"
        ) from error
    except DefusedXmlException as error:
        raise file.refusal("declares XML entities or outside references, which are not read") from error
    except (LookupError, ValueError) as error:  # a second declaration, of an encoding that the parser lacks
        raise file.refusal(f"cannot be read: {error}") from error
    return tree.builder.close()


def line_of(element: Element) -> str:
    """Where an element of `read_xml` is, for a message."""
    return f"line {element.get(_LINE)}"


def stated_size(image: Element) -> tuple[int, int] | None:
    """The (width, height) in an element's attributes, if it has both."""
    width = image.get("width", "")
    height = image.get("height", "")
    return (int(width), int(height)) if re.fullmatch("[0-9]{1,9} [0-9]{1,9}", f"{width} {height}") else None


def write_xml(path: Path, root: Element) -> None:
    """Write a tree as indented UTF-8, less the characters that XML cannot hold."""
    indent(root)
    text = _NOT_XML.sub("", tostring(root, encoding="unicode"))
    path.write_text(f"<?xml version='1.0' encoding='UTF-8'?>\n{text}\n", encoding="utf-8")


def read_yaml(file: AnnotationFile) -> dict[str, Any]:
    """The file's settings, less the empty ones. Every value is text, so a landmark called `no` keeps its name."""
    import yaml

    try:
        settings = yaml.load(file.text, yaml.BaseLoader)  # which builds only text, lists and mappings
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError) as error:
        raise file.refusal(f"is not sound YAML: {' '.join(str(error).split())[:120]}") from error
    if not isinstance(settings, dict):
        raise file.refusal("does not hold settings by name")
    return {name: value for name, value in settings.items() if value not in ("", "null", "~")}


def write_yaml(path: Path, settings: dict[str, Any]) -> None:
    """Write settings in their own order."""
    import yaml

    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, default_flow_style=None)
    path.write_text(text, encoding="utf-8")


def import_extra(module: str, extra: str, path: Path) -> Any:
    """A library that an extra installs. Without it, a folder passes the file over and says why."""
    try:
        return import_module(module)
    except ImportError as error:
        command = f"pip install 'aam-workbench[{extra}]'"
        raise UnrelatedFile(f"{path.name} needs the {extra} extra ({command}).") from error
