"""Reading and writing the XML of model files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lxml import etree

from casewatch.errors import InputError
from casewatch.settings.base import clean_text

Element = Any  # lxml has no type information

MOST_BYTES = 20_000_000
MOST_NODES = 5_000
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def read_root(path: Path) -> Element:
    with path.open("rb") as file:
        content = file.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise InputError(f"it is larger than {MOST_BYTES // 1_000_000} MB")
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(content.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"it is not well-formed XML: {error.msg}") from None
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
    named = f" {name!r}" if name else ""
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
