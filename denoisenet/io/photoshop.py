"""Photoshop's image resources, which JPEG, TIFF and PNG files carry."""

from denoisenet.io import exif, previews, xmp

_THUMBNAILS = (1033, 1036)
_EXIF, _XMP = (1058, 1059), 1060
_SIGNATURES = (b"8BIM", b"PHUT", b"AgHg", b"DCSR", b"MeSa")


def scrubbed(resources: bytes) -> bytes:
    """The resources without their thumbnails."""
    kept, position = [], 0
    while resources.startswith(_SIGNATURES, position) and position + 12 <= len(resources):
        kind = int.from_bytes(resources[position + 4 : position + 6])
        named = position + 6 + (resources[position + 6] + 2 & ~1)
        size = int.from_bytes(resources[named : named + 4])
        body = resources[named + 4 : named + 4 + size]
        if kind in _EXIF:
            body = exif.scrubbed(body) or b""
        elif kind == _XMP:
            body = xmp.scrubbed(body) or b""
        if kind not in _THUMBNAILS:
            kept += [resources[position:named], len(body).to_bytes(4), body, bytes(len(body) % 2)]
        position = named + 4 + size + size % 2
    return previews.blank_jpegs(b"".join(kept) + resources[position:])
