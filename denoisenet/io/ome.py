"""OME-XML, which says in which file and directory each plane is."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.sax.saxutils import quoteattr

import numpy as np
from tifffile import TiffFile

from denoisenet.io import tiff_tags
from denoisenet.io.tiff_tags import Tag

_AXES = "CZT"
_FILE_NAME = re.compile(rb"""(<(?:\w+:)?UUID\b[^>]*?FileName\s*=\s*)("[^"]*"|'[^']*')""")

Planes = dict[int, tuple[int, ...]]
"""For each directory: the image, channel, depth and time."""


def _text(tiff: TiffFile) -> bytes:
    return tiff_tags.raw(tiff.pages.first.tags[Tag.DESCRIPTION]).rstrip(b"\0")


def _parse(text: bytes) -> Element:
    """Readers fall back on plain pages where the XML is broken, and so do we."""
    try:
        return ElementTree.fromstring(text.decode(errors="replace"))
    except ElementTree.ParseError:
        return Element("OME")


def _holder(tiff: TiffFile, root: Element) -> Path | None:
    """The file beside this one that holds its metadata, if it has none itself."""
    pointer = root.find("{*}BinaryOnly")
    name = Path(pointer.get("MetadataFile", "")).name if pointer is not None else ""
    path = Path(tiff.filehandle.dirname, name)
    return path if path.is_file() else None


def _document(tiff: TiffFile) -> Element:
    """The XML that describes this file, as if the file held it."""
    root = _parse(_text(tiff))
    if not (holder := _holder(tiff, root)):
        return root
    if holder.suffix.lower() in (".ome", ".xml"):
        whole = _parse(holder.read_bytes())
    else:
        with TiffFile(holder) as other:
            whole = _parse(_text(other)) if other.is_ome else root
    whole.set("UUID", root.get("UUID", ""))
    return whole if whole.find("{*}Image") is not None else root


def _files(root: Element) -> set[tuple[str, str]]:
    return {_file(uuid) for uuid in root.iterfind("{*}Image/{*}Pixels/{*}TiffData/{*}UUID")}


def _file(uuid: Element) -> tuple[str, str]:
    return (uuid.text or "").strip(), uuid.get("FileName", "")


def _own(root: Element, name: str) -> set[tuple[str, str]]:
    """How the XML refers to its own file, which may have been renamed since."""
    files = _files(root)
    by_uuid = {file for file in files if file[0] == root.get("UUID")}
    return files if len(files) == 1 else by_uuid or {file for file in files if file[1] == name}


def _samples(pixels: Element) -> int:
    channel = pixels.find("{*}Channel")
    return 1 if channel is None else int(channel.get("SamplesPerPixel", 1))


def _planes(root: Element, name: str, count: int) -> Iterator[tuple[int, tuple[int, ...]]]:
    own = _own(root, name)
    for image, pixels in enumerate(root.iterfind("{*}Image/{*}Pixels")):
        order = pixels.get("DimensionOrder", "XYCZT")[:1:-1]
        sizes = {axis: int(pixels.get(f"Size{axis}", 1)) for axis in _AXES}
        sizes["C"] = max(sizes["C"] // _samples(pixels), 1)
        shape = [sizes[axis] for axis in order]
        for data in pixels.iterfind("{*}TiffData"):
            uuid = data.find("{*}UUID")
            if uuid is not None and _file(uuid) not in own:
                continue
            start, first = 0, int(data.get("IFD", 0))
            for axis in order:
                start = start * sizes[axis] + int(data.get(f"First{axis}", 0))
            stated = int(data.get("PlaneCount", 1 if "IFD" in data.attrib else count))
            for step in range(min(stated, count - first, math.prod(shape) - start)):
                place = np.unravel_index(start + step, shape)
                yield first + step, (image, *(int(place[order.index(axis)]) for axis in _AXES))


def planes(tiff: TiffFile) -> Planes:
    return dict(_planes(_document(tiff), tiff.filename, len(tiff.pages)))


def description(tiff: TiffFile, name: str) -> bytes:
    """The XML for a copy of this file that is called `name`, which leads to no old pixels.

    A member of a set stays one if it keeps its name, as in a folder's run. Under another name it
    describes its own planes only, since the other members would go on naming the input.
    """
    text, root = _text(tiff), _document(tiff)
    holder = _holder(tiff, _parse(text))
    own, files = _own(root, tiff.filename), _files(root)
    if all(stated == name for _, stated in own) and (own or name == tiff.filename):
        is_copied_too = not holder or holder.suffix.lower() not in (".ome", ".xml")
        return text if is_copied_too else _serialised(root)
    if own == files and not holder:
        quoted = quoteattr(name).encode("ascii", "xmlcharrefreplace")
        return _FILE_NAME.sub(lambda found: found[1] + quoted, text)
    _keep_only(root, dict(_planes(root, tiff.filename, len(tiff.pages))))
    return _serialised(root)


def retyped(text: bytes, dtype: np.dtype) -> bytes:
    name = b"float" if dtype == np.float32 else dtype.name.encode()
    text = re.sub(rb"""\sSignificantBits=["']\d+["']""", b"", text)
    return re.sub(rb"""(<(?:\w+:)?Pixels\b[^>]*?\s(?:Pixel)?Type=["'])\w+""", rb"\1" + name, text)


def _keep_only(root: Element, kept: Planes) -> None:
    by_image: dict[int, Planes] = {}
    for directory, (image, *place) in kept.items():
        by_image.setdefault(image, {})[directory] = tuple(place)
    gone = set()
    for index, element in enumerate(root.findall("{*}Image")):
        if index in by_image and (pixels := element.find("{*}Pixels")) is not None:
            _renumber(pixels, by_image[index])
        else:
            gone.add(element.get("ID"))
            root.remove(element)
    for parent in root.findall(".//{*}ImageRef/.."):
        for reference in parent.findall("{*}ImageRef"):
            if reference.get("ID") in gone:
                parent.remove(reference)


def _renumber(pixels: Element, kept: Planes) -> None:
    """Shrinks an image to the planes at these channels, depths and times."""
    ranks = [
        {old: new for new, old in enumerate(sorted(set(c)))}
        for c in zip(*kept.values(), strict=True)
    ]

    def renumbered(prefix: str, place: tuple[int, ...]) -> dict[str, str]:
        return {prefix + axis: str(ranks[i][place[i]]) for i, axis in enumerate(_AXES)}

    for axis, rank in zip(_AXES, ranks, strict=True):
        pixels.set(f"Size{axis}", str(len(rank) * (_samples(pixels) if axis == "C" else 1)))
    children = [c for index, c in enumerate(pixels.findall("{*}Channel")) if index in ranks[0]]
    tag = pixels.tag.removesuffix("Pixels") + "TiffData"
    for directory, place in kept.items():
        children.append(
            Element(tag, renumbered("First", place), IFD=str(directory), PlaneCount="1")
        )
    places = set(kept.values())
    for plane in pixels.findall("{*}Plane"):
        if (place := tuple(int(plane.get(f"The{axis}", 0)) for axis in _AXES)) in places:
            plane.attrib |= renumbered("The", place)
            children.append(plane)
    pixels[:] = children


def _serialised(root: Element) -> bytes:
    """Without a prefix for OME's own names, as readers look for `<OME`."""
    namespace = root.tag.removesuffix("OME")
    for element in root.iter():
        element.tag = element.tag.removeprefix(namespace)
    root.set("xmlns", namespace.strip("{}"))
    return b'<?xml version="1.0" encoding="UTF-8"?>' + ElementTree.tostring(root)
