"""The stored form of what one transaction has changed in a partition."""

import msgspec

from casewatch.cases.stored import Changes
from casewatch.engine.sections import Packed
from casewatch.storage import seal, unseal

BLOCK, VERSION = "state block", 2


class Block(msgspec.Struct):
    cases: list[Changes] = []
    sections: Packed = {}


def seal_block(block: Block) -> bytes:
    return seal(BLOCK, VERSION, block)


def unseal_block(sealed: bytes) -> Block:
    return unseal(BLOCK, VERSION, sealed, Block)
