"""Reads a drawing."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec import structs

from casewatch.errors import InputError
from casewatch.process.formats.bpmn_reading import read_diagram
from casewatch.process.formats.checking import net_of_diagram
from casewatch.process.formats.pnml import read_pnml
from casewatch.process.formats.pools import chosen_pool, pool_with
from casewatch.process.formats.xml import read_root, tag
from casewatch.process.net import PetriNet
from casewatch.settings import Settings

DRAWING_SUFFIXES = (".bpmn", ".pnml", ".xml", ".bpmn2")


def read_net(path: Path, pool: str | None = None) -> PetriNet:
    """The net of a BPMN or PNML file. It is sound, and has the traces of the drawing's complete runs."""
    try:
        root = read_root(path)
        if tag(root) not in ("definitions", "pnml"):
            raise InputError(f"it is neither BPMN 2.0 nor PNML: its root element is <{tag(root)}>")
        net = read_pnml(root) if tag(root) == "pnml" else net_of_diagram(read_diagram(root, chosen_pool(root, pool)))
        if not net.activities():
            raise InputError("none of its steps has a name")
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"cannot use the model {path}: {error}") from None
    return net


def with_pool(settings: Settings, activities: Iterable[str]) -> Settings:
    """If `model.path` is a drawing of several pools and none is chosen, with the one whose tasks a log has."""
    model = settings.model
    if model.path and model.path.lower().endswith(DRAWING_SUFFIXES) and model.pool is None:
        with suppress(OSError, InputError):  # reading the model will say what is wrong
            model = structs.replace(model, pool=pool_with(read_root(Path(model.path)), activities))
    return structs.replace(settings, model=model)
