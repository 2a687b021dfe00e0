"""The stored form of what one transaction has changed in a partition."""

import msgspec

from casewatch.arrays import Records
from casewatch.cases import inputs
from casewatch.detectors.forests import ForestChanges
from casewatch.storage import seal, unseal
from casewatch.verdicts.episodes import Episode

_VERSION = 1


class Standing(msgspec.Struct):
    model_id: str | None = None
    warm: bool = False  # it has had a model that knows the process


class Block(msgspec.Struct):
    """Assembly's inputs, to be applied again, and what scoring made of them, to be taken as it is."""

    rules: Records
    ghosts: int
    inputs: list[inputs.Input]
    episodes: dict[int, Episode | None]
    forests: ForestChanges | None
    standing: Standing


def seal_block(block: Block) -> bytes:
    return seal("state block", _VERSION, block)


def unseal_block(sealed: bytes) -> Block:
    return unseal("state block", _VERSION, sealed, Block)
