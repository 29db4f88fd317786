"""As much of the Protocol Buffers wire format as pprof's schema needs."""

import re
from collections.abc import Iterator

_VARINT, _BYTES = 0, 2
_FIXED_SIZES = {1: 8, 5: 4}
_ONE_VARINT = re.compile(rb"[\x80-\xff]{0,9}[\x00-\x7f]")


def varint(value: int) -> bytes:
    value %= 1 << 64
    out = bytearray()
    while value > 0x7F:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    out.append(value)
    return bytes(out)


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, bytes):
        return varint(number << 3 | _BYTES) + varint(len(value)) + value
    return varint(number << 3 | _VARINT) + varint(value) if value else b""


def message(*values: int | bytes) -> bytes:
    """Fields 1, 2 and so on."""
    return b"".join(field(n, value) for n, value in enumerate(values, 1))


def decode_varint(data: bytes) -> int:
    value = 0
    for index, byte in enumerate(data):
        value |= (byte & 0x7F) << 7 * index
    return value


def split_varints(data: bytes) -> list[bytes]:
    return _ONE_VARINT.findall(data)


def _take_varint(data: bytes, at: int) -> tuple[int, int]:
    if at < len(data) and data[at] < 0x80:
        return data[at], at + 1
    if not (match := _ONE_VARINT.match(data, at)):
        raise ValueError("a number is cut off")
    return decode_varint(match[0]), match.end()


def fields(data: bytes) -> Iterator[tuple[int, int | bytes]]:
    """Yield each field's number and value. Raises ValueError for nonsense."""
    at = 0
    while at < len(data):
        tag, at = _take_varint(data, at)
        kind = tag & 7
        if tag < 8 or kind not in (_VARINT, _BYTES, *_FIXED_SIZES):
            raise ValueError("a field has no known form")
        value, at = (
            (_FIXED_SIZES[kind], at) if kind & 1 else _take_varint(data, at)
        )
        if kind == _VARINT:
            yield tag >> 3, value
            continue
        if value > len(data) - at:
            raise ValueError("a field is cut off")
        yield tag >> 3, data[at : at + value]
        at += value


def numbers(data: bytes, count: int) -> list[int]:
    """The numeric fields 1 to `count` of a message; 0 where one is absent."""
    found = [0] * count
    for number, value in fields(data):
        if number <= count and isinstance(value, int):
            found[number - 1] = value
    return found
