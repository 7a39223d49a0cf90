"""HEIF's items and how they refer to each other (ISO/IEC 23008-12).

The codec libraries offer only a part of this, and none of them can keep a gain map.
"""

import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from io import BytesIO
from typing import NamedTuple

from denoisenet.errors import DenoisenetError


class Property(NamedTuple):
    kind: bytes
    body: bytes
    is_essential: bool = False


@dataclass(eq=False)
class Item:
    kind: bytes
    data: bytes = b""
    label: bytes = b"\0"
    """The name, and for some kinds a content type."""
    is_hidden: bool = False
    properties: list[Property] = field(default_factory=list)
    links: list[tuple[bytes, "Item"]] = field(default_factory=list)

    def find(self, kind: bytes, start: bytes = b"") -> bytes:
        """The body of the first such property, or nothing."""
        found = (p.body for p in self.properties if p.kind == kind and p.body.startswith(start))
        return next(found, b"")

    def linked(self, kind: bytes) -> list["Item"]:
        return [item for link, item in self.links if link == kind]


class Container(NamedTuple):
    brands: bytes
    primary: Item
    items: list[Item]
    groups: list[tuple[bytes, list[Item]]]
    others: dict[bytes, bytes]
    """The start of each box that follows the items."""


def boxes(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The kind and body of each box. What does not fit ends the list."""
    position = 0
    while position + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, position)
        start = position + (16 if size == 1 else 8)
        size = int.from_bytes(data[position + 8 : start]) if size == 1 else size
        position = max(position + size, start) if size else len(data)
        yield kind, data[start:position]


class _Numbers(BytesIO):
    def take(self, size: int) -> int:
        if len(data := self.read(size)) < size:
            raise DenoisenetError("the file is cut short or damaged")
        return int.from_bytes(data)


def parse(data: bytes) -> Container:
    top = dict(boxes(data))
    meta = dict(boxes(top.get(b"meta", b"")[4:]))
    if not {b"pitm", b"iinf", b"iloc", b"iprp"} <= meta.keys():
        raise DenoisenetError("the file holds no still picture, or is cut short")
    items = dict(_items(meta[b"iinf"]))
    for number, content in _contents(meta[b"iloc"], (data, meta.get(b"idat", b""))):
        items.get(number, Item(b"")).data = content
    for number, found in _properties(meta[b"iprp"]):
        items.get(number, Item(b"")).properties.append(found)
    links = meta.get(b"iref", b"\0")
    for kind, body in boxes(links[4:]):
        numbers, width = _Numbers(body), 4 if links[0] else 2
        origin = items.get(numbers.take(width), Item(b""))
        targets = [numbers.take(width) for _ in range(numbers.take(2))]
        origin.links += [(kind, items[target]) for target in targets if target in items]
    groups = []
    for kind, body in boxes(meta.get(b"grpl", b"")):
        numbers = _Numbers(body[8:])
        members = [numbers.take(4) for _ in range(numbers.take(4))]
        if items.keys() >= set(members):
            groups.append((kind, [items[member] for member in members]))
    if (primary := items.get(int.from_bytes(meta[b"pitm"][4:]))) is None:
        raise DenoisenetError("the file is damaged: its main picture is missing")
    others = {
        k: body[:256] for k, body in top.items() if k not in (b"ftyp", b"meta", b"mdat", b"free")
    }
    return Container(top[b"ftyp"], primary, list(items.values()), groups, others)


def _items(iinf: bytes) -> Iterator[tuple[int, Item]]:
    for _, body in boxes(iinf[8 if iinf[0] else 6 :]):
        end = 8 if body[0] > 2 else 6
        item = Item(
            body[end + 2 : end + 6], label=body[end + 6 :] or b"\0", is_hidden=bool(body[3] & 1)
        )
        yield int.from_bytes(body[4:end]), item


def _contents(iloc: bytes, sources: tuple[bytes, bytes]) -> Iterator[tuple[int, bytes]]:
    numbers, version = _Numbers(iloc[4:]), iloc[0]
    (offsets, lengths), (bases, indexes) = (divmod(numbers.take(1), 16) for _ in range(2))
    width, room = 4 if version == 2 else 2, 4 * len(sources[0])
    for _ in range(numbers.take(width)):
        number, method = numbers.take(width), numbers.take(2 * bool(version)) & 15
        if numbers.take(2) or method > 1:
            raise DenoisenetError("HEIF whose data lie in other files or items is not supported")
        base, parts = numbers.take(bases), []
        for _ in range(numbers.take(2)):
            numbers.take(indexes * bool(version))
            start, length = base + numbers.take(offsets), numbers.take(lengths)
            room -= length + 1  # extents may overlap, but not without end
            if start + length > len(sources[method]) or room < 0:
                raise DenoisenetError("the file is cut short or damaged")
            parts.append(sources[method][start : start + length])
        yield number, b"".join(parts)


def _properties(iprp: bytes) -> Iterator[tuple[int, Property]]:
    listed = list(boxes(dict(boxes(iprp)).get(b"ipco", b"")))
    for body in (body for kind, body in boxes(iprp) if kind == b"ipma"):
        numbers, width = _Numbers(body[4:]), 1 + (body[3] & 1)
        for _ in range(numbers.take(4)):
            number = numbers.take(4 if body[0] else 2)
            for _ in range(numbers.take(1)):
                is_essential, index = divmod(numbers.take(width), 1 << 8 * width - 1)
                if 0 < index <= len(listed):
                    yield number, Property(*listed[index - 1], bool(is_essential))


def with_parts(items: Iterable[Item]) -> list[Item]:
    """The items, and all that they are derived from, such as tiles."""
    found = list(dict.fromkeys(items))
    seen = set(found)
    for item in found:
        parts = [part for part in dict.fromkeys(item.linked(b"dimg")) if part not in seen]
        found += parts
        seen.update(parts)
    return found


def _box(kind: bytes, *parts: bytes) -> bytes:
    return (8 + sum(map(len, parts))).to_bytes(4) + kind + b"".join(parts)


def serialised(container: Container) -> bytes:
    """Links to items that the container lacks are left out."""
    numbers = {item: number.to_bytes(2) for number, item in enumerate(container.items, 1)}
    shared = dict.fromkeys(p[:2] for item in numbers for p in item.properties)
    indexes = {found: index for index, found in enumerate(shared, 1)}
    infos, links, uses = [], [], []
    for item, number in numbers.items():
        flags = bytes([2, 0, 0, item.is_hidden])
        infos.append(_box(b"infe", flags, number, bytes(2), item.kind, item.label))
        for kind in dict.fromkeys(kind for kind, _ in item.links):
            if targets := [numbers[other] for other in item.linked(kind) if other in numbers]:
                links.append(_box(kind, number, len(targets).to_bytes(2), *targets))
        if used := [(indexes[p[:2]] | p.is_essential << 15).to_bytes(2) for p in item.properties]:
            uses.append(number + bytes([len(used)]) + b"".join(used))
    groups = [
        _box(
            kind,
            struct.pack(">4xII", index, len(members)),
            *(bytes(2) + numbers[m] for m in members),
        )
        for index, (kind, members) in enumerate(container.groups, len(numbers) + 1)
    ]
    count = len(numbers).to_bytes(2)

    def head(offset: int) -> bytes:
        places = []
        for item, number in numbers.items():
            places.append(number + struct.pack(">HHII", 0, 1, offset, len(item.data)))
            offset += len(item.data)
        properties = _box(b"ipco", *(_box(*found) for found in indexes))
        return _box(b"ftyp", container.brands) + _box(
            b"meta",
            bytes(4),
            _box(b"hdlr", bytes(8), b"pict", bytes(13)),
            _box(b"pitm", bytes(4), numbers[container.primary]),
            _box(b"iloc", bytes(4), b"\x44\0", count, *places),
            _box(b"iinf", bytes(4), count, *infos),
            _box(b"iref", bytes(4), *links) if links else b"",
            _box(b"iprp", properties, _box(b"ipma", b"\0\0\0\1", len(uses).to_bytes(4), *uses)),
            _box(b"grpl", *groups) if groups else b"",
        )

    return head(len(head(0)) + 8) + _box(b"mdat", *(item.data for item in numbers))
