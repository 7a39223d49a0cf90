"""Moves a camera's maker note, whose offsets may count from the start of the whole file."""

import struct

_TYPE_SIZES = dict(enumerate((1, 1, 2, 4, 8, 1, 1, 2, 4, 8, 4, 8, 4), 1))
_LONGEST_HEADER = 20


def _offsets(note: bytes, start: int, order: str) -> tuple[list[tuple[int, int]], int]:
    """Where each offset of a directory at `start` stands, its value, and the directory's end."""
    (count,) = struct.unpack_from(order + "H", note, start)
    end, found = start + 2 + 12 * count, []
    for entry in range(start + 2, end if end <= len(note) else 0, 12):
        kind, values, offset = struct.unpack_from(order + "HII", note, entry + 2)
        if kind and kind not in _TYPE_SIZES:
            return [], end
        if _TYPE_SIZES.get(kind, 0) * values > 4 and offset:
            found.append((entry + 8, offset))
    return found, end


def moved(note: bytes, old: int, new: int) -> bytes:
    """The note for position `new`. One that counts from its own start stays as it is."""
    for start in range(0, min(_LONGEST_HEADER + 1, len(note) - 14), 2):
        for order in "<>":
            offsets, end = _offsets(note, start, order)
            if not offsets or not end <= min(value for _, value in offsets) - old < len(note):
                continue
            if note[-8:-4] in (b"II*\0", b"MM\0*"):  # Canon's footer says where the note was
                offsets.append((len(note) - 4, old))
            result = bytearray(note)
            for position, value in offsets:
                if value - old < len(note):
                    struct.pack_into(order + "I", result, position, value - old + new)
            return bytes(result)
    return note
