"""XMP without its pictures, and without claims about parts that the output lacks."""

import re
from collections.abc import Iterator, Mapping
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from denoisenet.io.previews import BASE64_PICTURE

GAIN_MAP, CLIP = "GainMap", "MotionPhoto"
"""What follows a JPEG's picture, as the directory of Google's container names it."""

_GOOGLE = "http://ns.google.com/photos/"
_EXTENSION = "http://ns.adobe.com/xmp/note/HasExtendedXMP"
_DIRECTORY = f"{_GOOGLE}1.0/container/Directory"
_ITEM = f"{_GOOGLE}1.0/container/item/"
_CLIP_LENGTH = f"{_GOOGLE}1.0/camera/MicroVideoOffset"
_STALE = (
    "http://ns.adobe.com/xap/1.0/Thumbnails",
    "http://ns.adobe.com/xap/1.0/PageInfo",
    "http://ns.adobe.com/photoshop/1.0/TextLayers",
    "http://purl.org/dc/terms/provenance",  # where the content credentials are
    *(f"{_GOOGLE}{part}/" for part in ("1.0/image", "1.0/depthmap", "dd/1.0")),
)
_ANNOUNCES = {
    GAIN_MAP: ("http://ns.adobe.com/hdr-gain-map/1.0/",),
    CLIP: (f"{_GOOGLE}1.0/camera/MotionPhoto", f"{_GOOGLE}1.0/camera/MicroVideo"),
}
_SUSPECT = re.compile(rb"Thumbnails|MotionPhoto|MicroVideo|hdr-gain-map|" + BASE64_PICTURE.pattern)
# minidom writes white space in attributes unescaped, so it goes as characters that XML forbids.
_STAND_INS = str.maketrans("\t\n\r", "\1\2\3")
_ESCAPES = str.maketrans({"\1": "&#x9;", "\2": "&#xA;", "\3": "&#xD;"})

_Property = minidom.Element | minidom.Attr


def _properties(root: minidom.Document | minidom.Element) -> Iterator[_Property]:
    """XMP writes a property as an element or as an attribute."""
    for element in root.getElementsByTagName("*"):
        yield element
        yield from _attributes(element)


def _attributes(element: minidom.Element) -> list[minidom.Attr]:
    return list(element.attributes.values())


def _name(node: _Property) -> str:
    return f"{node.namespaceURI}{node.localName}"


def _text(node: _Property) -> str:
    return "".join(c.data for c in node.childNodes if isinstance(c, minidom.Text)).strip()


def _set(node: _Property, value: object) -> None:
    if isinstance(node, minidom.Attr):
        node.value = str(value)
    elif isinstance(node.firstChild, minidom.Text):
        node.firstChild.data = str(value)


def _remove(node: _Property) -> None:
    if isinstance(node, minidom.Attr):
        if node.ownerElement and node.ownerElement.hasAttribute(node.name):
            node.ownerElement.removeAttribute(node.name)
    elif isinstance(node.parentNode, minidom.Element):
        node.parentNode.removeChild(node)


def _parse(packet: bytes | None) -> minidom.Document | None:
    try:
        return minidom.parseString((packet or b"").strip(b"\0 \t\r\n"))
    except ExpatError:
        return None


def _items(root: minidom.Document) -> Iterator[tuple[minidom.Element, dict[str, _Property]]]:
    """The entries of the container's directory, with their fields."""
    for node in list(_properties(root)):
        if isinstance(node, minidom.Element) and _name(node) == _DIRECTORY:
            for entry in node.getElementsByTagNameNS("*", "li"):
                fields = (*_attributes(entry), *_properties(entry))
                yield entry, {_name(field).removeprefix(_ITEM): field for field in fields}


def appended(packet: bytes | None) -> list[tuple[str, int]]:
    """The meaning and length of each part that is said to end the file, in order."""
    if not (root := _parse(packet)):
        return []
    parts = [
        (_text(fields["Semantic"]), _text(fields["Length"]))
        for _, fields in _items(root)
        if "Semantic" in fields and "Length" in fields
    ]
    parts = parts or [(CLIP, _text(p)) for p in _properties(root) if _name(p) == _CLIP_LENGTH]
    return [(name, int(size)) for name, size in parts if name != "Primary" and size.isdecimal()]


def scrubbed(
    packet: bytes | None, parts: Mapping[str, int] | None = None, extension: str | None = None
) -> bytes | None:
    """The packet, byte for byte if it holds nothing stale.

    `parts` has the length of each part that is still appended, and `extension` is the digest of
    the extended packet, if one goes along.
    """
    if not (root := _parse(packet)):
        return None if _SUSPECT.search(packet or b"") else packet
    parts, before = parts or {}, root.toxml()
    for entry, fields in _items(root):
        meaning = _text(fields["Semantic"]) if "Semantic" in fields else ""
        if meaning != "Primary" and meaning not in parts:
            _remove(entry)
        if "Padding" in fields:
            _set(fields["Padding"], 0)
        if meaning in parts and "Length" in fields:
            _set(fields["Length"], parts[meaning])
    stale = (*_STALE, *(n for part in _ANNOUNCES.keys() - parts.keys() for n in _ANNOUNCES[part]))
    stale += (_DIRECTORY,) * (not parts) + (_EXTENSION,) * (not extension)
    for node in list(_properties(root)):
        if _name(node).startswith(stale) or BASE64_PICTURE.match(_text(node)[:32].encode()):
            _remove(node)
        elif _name(node) in (_EXTENSION, _CLIP_LENGTH):
            _set(node, extension if _name(node) == _EXTENSION else parts[CLIP])
    return packet if root.toxml() == before else _serialised(root)


def _serialised(root: minidom.Document) -> bytes:
    used = {node.namespaceURI for node in _properties(root)}
    for node in list(_properties(root)):
        if isinstance(node, minidom.Attr):
            node.value = node.value.translate(_STAND_INS)
            if node.prefix == "xmlns" and node.value not in used:
                _remove(node)
    return "".join(child.toxml() for child in root.childNodes).translate(_ESCAPES).encode()
