"""Protobuf's wire format, in which ONNX files are written.

The `onnx` package would add 24 MB to every install, and copy the weights twice more.
"""

from collections.abc import Callable, Iterator

_NUMBER, _FIXED_64, _BYTES, _FIXED_32 = 0, 1, 2, 5  # the wire types
_FIXED_WIDTHS = {_FIXED_64: 8, _FIXED_32: 4}


def fields(message: bytes) -> Iterator[tuple[int, int | bytes]]:
    """The number and value of each field. A float is given as its bytes."""
    position = 0
    while position < len(message):
        number, value, position = _read_field(message, position)
        yield number, value


def rewrite(message: bytes, change: Callable[[int, int | bytes], int | bytes]) -> bytes:
    """The message, with `change(number, value)` for each value. It must leave floats alone."""
    pieces, start = [], 0
    while start < len(message):
        number, value, end = _read_field(message, start)
        changed = change(number, value)
        pieces.append(message[start:end] if changed == value else field(number, changed))
        start = end
    return b"".join(pieces)


def bytes_fields(message: bytes, number: int) -> list[bytes]:
    """The messages, texts or floats under one number."""
    return [value for key, value in fields(message) if key == number and isinstance(value, bytes)]


def number_fields(message: bytes, number: int) -> list[int]:
    """The whole numbers under one number, if they are not packed."""
    return [value for key, value in fields(message) if key == number and isinstance(value, int)]


def field(number: int, value: int | bytes) -> bytes:
    if isinstance(value, int):
        return _varint(number << 3 | _NUMBER) + _varint(value)
    return header(number, len(value)) + value


def header(number: int, length: int) -> bytes:
    """What comes before a field's `length` bytes."""
    return _varint(number << 3 | _BYTES) + _varint(length)


def _varint(value: int) -> bytes:
    """Seven bits to a byte, lowest first. The top bit says that more follow."""
    encoded = bytearray()
    while value > 0x7F:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    encoded.append(value)
    return bytes(encoded)


def _read_field(message: bytes, position: int) -> tuple[int, int | bytes, int]:
    """The number and value of the field at a position, and the position after it."""
    tag, position = _read_varint(message, position)
    number, wire_type = tag >> 3, tag & 7
    if wire_type == _NUMBER:
        return number, *_read_varint(message, position)
    if wire_type == _BYTES:
        length, position = _read_varint(message, position)
    else:
        length = _FIXED_WIDTHS[wire_type]
    if position + length > len(message):
        raise ValueError("a field is cut short")
    return number, message[position : position + length], position + length


def _read_varint(data: bytes, position: int) -> tuple[int, int]:
    """The number at a position, and the position after it."""
    value = shift = 0
    while True:
        byte = data[position]
        value |= (byte & 0x7F) << shift
        position, shift = position + 1, shift + 7
        if byte < 0x80:
            return value, position
