"""Reading and writing the XML of model files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from lxml import etree

from casewatch.errors import InputError
from casewatch.settings.base import clean_text

Element = Any  # lxml has no type information

MOST_BYTES = 20_000_000
MOST_NODES = 10_000
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_root(path: Path) -> Element:
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise InputError(f"it is larger than {MOST_BYTES // 1_000_000} MB")
    parser = etree.XMLParser(
        resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True, recover=True
    )
    root = None
    with suppress(etree.XMLSyntaxError):
        root = etree.fromstring(content.lstrip(), parser)
    # Some vendors' namespaces have a space in them, which is no valid URI but does no harm.
    errors = [error for error in parser.error_log.filter_from_errors() if error.type_name != "WAR_NS_URI"]
    if errors or root is None:
        fault = (
            f"{errors[0].message.strip()}, line {errors[0].line}, column {errors[0].column}"
            if errors
            else "it is empty"
        )
        raise InputError(f"it is not well-formed XML: {fault}")
    if root.getroottree().docinfo.doctype:
        raise InputError("it has a DOCTYPE, which neither BPMN nor PNML uses; remove it")
    return root


def tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def children(element: Element, name: str) -> Iterator[Element]:
    yield from element.iterchildren(f"{{*}}{name}")


def one_line(text: str | None) -> str:
    """Modelling tools keep the line breaks of a wrapped label."""
    return clean_text(" ".join(filter(None, map(str.strip, (text or "").splitlines()))))


def title_of(element: Element, name: str) -> str:
    named = f" '{name}'" if name else ""
    return f"{tag(element)}{named} (id {element.get('id')!r}, line {element.sourceline})"


def legal(text: str) -> str:
    """XML cannot hold most control characters, even escaped."""
    return _NOT_XML.sub("\ufffd", text)


def add(parent: Element, element: str, text: str | None = None, /, **attributes: object) -> Element:
    """A child element. An underscore in an attribute's name stands for a hyphen."""
    child = etree.SubElement(parent, element, {k.replace("_", "-"): legal(str(v)) for k, v in attributes.items()})
    child.text = text and legal(text)
    return child


def document(root: Element) -> bytes:
    return bytes(etree.tostring(root, xml_declaration=True, encoding="UTF-8", pretty_print=True))
