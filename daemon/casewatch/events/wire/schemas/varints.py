"""The numbers of Avro and Protobuf, for their kernels. A position past `stop` says that the bytes ran out."""

from casewatch.kernels import small


@small
def varint(content: bytes, at: int, stop: int) -> tuple[int, int]:
    """Its 64 bits, and the position after it."""
    if at < stop and content[at] < 0x80:
        return content[at] & 0x7F, at + 1
    bits = 0
    for shift in range(0, 70, 7):
        if at >= stop:
            break
        byte = content[at]
        bits |= (byte & 0x7F) << shift if shift < 63 else -(byte & 1) << 63
        at += 1
        if byte < 0x80:
            return bits, at
    return 0, stop + 1


@small
def zigzag(content: bytes, at: int, stop: int) -> tuple[int, int]:
    bits, at = varint(content, at, stop)
    return (bits >> 1 & 0x7FFF_FFFF_FFFF_FFFF) ^ -(bits & 1), at


@small
def little_endian(content: bytes, at: int, stop: int, size: int) -> tuple[int, int]:
    """With its sign."""
    if size > stop - at:
        return 0, stop + 1
    bits = (content[at + size - 1] ^ 0x80) - 0x80
    for place in range(size - 2, -1, -1):
        bits = bits << 8 | content[at + place]
    return bits, at + size
