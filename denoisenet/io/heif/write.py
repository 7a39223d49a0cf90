"""Encodes bare pixels, and builds the container around them."""

import dataclasses
from collections.abc import Callable, Iterator
from io import BytesIO

import numpy as np

from denoisenet.arrays import Array
from denoisenet.cores import usable_cores
from denoisenet.image.page import Page
from denoisenet.io import exif, previews, xmp
from denoisenet.io.heif import items
from denoisenet.io.heif.container import Container, Item, Property, parse, serialised, with_parts
from denoisenet.io.heif.items import Colour
from denoisenet.io.picture import Metadata, Picture, Target

_STILL_TRUE = (
    *(b"clli", b"mdcv", b"amve", b"cclv", b"ndwt", b"reve", b"pasp"),
    *(b"cmin", b"cmex", b"udes", b"altt", b"crtt", b"mdft"),
)
"""Properties that do not depend on the coding: light levels, camera geometry and notes."""
_IDENTITY, _USUAL_MATRICES = 0, (1, 5, 6, 9)
_LONGEST_UNTILED, _TILE = 5000, 1024
"""Phones decode no larger HEVC frame."""

Encoder = Callable[[Array, int, Colour, Target], bytes]


def _encode_heic(pixels: Array, bits: int, colour: Colour, target: Target) -> bytes:
    import pillow_heif

    height, width, channels = pixels.shape
    mode = {1: ("L", "I;16"), 3: ("RGB", "RGB;16")}[channels][bits > 8]
    data = (pixels << 16 - bits if bits > 8 else pixels).tobytes()
    buffer = BytesIO()
    pillow_heif.from_bytes(mode, (width, height), data).save(
        buffer,
        quality=-1 if target.quality is None else target.quality,
        chroma=420 if target.halves_colour else 444,  # many phones decode no other kind
        bit_depth=bits,
        tile_size=_TILE * (max(height, width) > _LONGEST_UNTILED),
        enc_params={"preset": "veryfast", "tune": "psnr", "x265:pools": usable_cores()},
        color_primaries=colour.primaries,
        transfer_characteristics=colour.transfer,
        matrix_coefficients=colour.matrix,
        full_range_flag=1,
    )
    return buffer.getvalue()


def _encode_avif(pixels: Array, bits: int, colour: Colour, target: Target) -> bytes:
    import imagecodecs

    is_grey = pixels.shape[2] == 1
    if is_grey:  # imagecodecs codes one channel without loss, whatever the quality
        pixels = pixels[..., 0] if target.quality is None else pixels.repeat(3, axis=2)
    return bytes(
        imagecodecs.avif_encode(
            np.ascontiguousarray(pixels),
            100 if target.quality is None else min(target.quality, 99),
            speed=8,
            bitspersample=bits,
            pixelformat="yuv400" if is_grey else "yuv444",
            primaries=colour.primaries,
            transfer=colour.transfer,
            matrix=colour.matrix,
            numthreads=usable_cores(),
        )
    )


def write_heic(target: Target, pages: Iterator[Page], source: Picture) -> None:
    _write(target, pages, source, _encode_heic, b"urn:mpeg:hevc:2015:auxid:1")


def write_avif(target: Target, pages: Iterator[Page], source: Picture) -> None:
    _write(target, pages, source, _encode_avif, b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha")


def _write(
    target: Target, pages: Iterator[Page], source: Picture, encode: Encoder, alpha_name: bytes
) -> None:
    old = source.native if isinstance(source.native, Container) else None
    originals = items.pictures(old) if old else []
    made: list[Item] = []
    new: dict[Item, Item] = {}
    for index, page in enumerate(pages):
        original = originals[index] if old else Item(b"")
        pixels, bits = page.stored(), (page.top or 255).bit_length()
        colours, colour = np.delete(pixels, page.alpha, axis=2), items.colour(original)
        if target.quality is None and page.model == "rgb":
            colour = colour._replace(matrix=_IDENTITY)
        elif colour.matrix not in _USUAL_MATRICES:
            colour = colour._replace(matrix=Colour().matrix)
        coded = parse(encode(colours, bits, colour, target))
        picture = new[original] = coded.primary
        icc = items.icc_profile(original) if old else source.metadata.icc
        described = [found for found in original.properties if found.kind in _STILL_TRUE]
        described += [Property(b"colr", b"prof" + icc)] if icc else []
        picture.properties = [*described, *picture.properties, *items.turning(page.orientation)]
        made += coded.items
        if page.alpha:  # coded apart, so that it is lossless
            exact = target._replace(quality=None, halves_colour=False)
            mask = parse(encode(pixels[..., page.alpha], bits, Colour(), exact))
            made += _as_alpha(mask, picture, alpha_name, page.orientation)
    primary, groups = new[old.primary] if old else next(iter(new.values())), []
    if old:
        made += _carried(old, new, keep_maps=bool(source.metadata.companions))
        groups = [
            (kind, [new[m] for m in members])
            for kind, members in old.groups
            if set(members) <= new.keys()
        ]
    else:
        made += _notes(source.metadata, primary)
    brands = coded.brands + b"tmap" * any(item.kind == b"tmap" for item in made)
    target.file.write(serialised(Container(brands, primary, made, groups, {})))


def _as_alpha(mask: Container, picture: Item, name: bytes, orientation: int) -> list[Item]:
    for item in mask.items:
        item.properties = [found for found in item.properties if found.kind != b"colr"]
    role = Property(b"auxC", bytes(4) + name + b"\0", True)
    mask.primary.properties = [role, *mask.primary.properties, *items.turning(orientation)]
    mask.primary.links.append((b"auxl", picture))
    return mask.items


def _exif_data(block: bytes) -> bytes:
    return len(exif.PREFIX).to_bytes(4) + exif.PREFIX + block


def _notes(metadata: Metadata, picture: Item) -> Iterator[Item]:
    links = [(b"cdsc", picture)]
    if metadata.exif:
        yield Item(b"Exif", _exif_data(metadata.exif), is_hidden=True, links=links)
    if metadata.xmp:
        yield Item(b"mime", metadata.xmp, b"\0application/rdf+xml\0", True, links=links)


def _scrubbed(item: Item, *, keep_maps: bool) -> bytes | None:
    if item.kind == b"Exif":
        return _exif_data(exif.scrubbed(items.exif_block(item)) or b"")
    if items.is_xmp(item):
        length = dict(xmp.appended(item.data)).get(xmp.GAIN_MAP, 0)
        return xmp.scrubbed(item.data, {xmp.GAIN_MAP: length} if keep_maps else None)
    return None if previews.holds_picture(item.data) else item.data


def _carried(old: Container, new: dict[Item, Item], *, keep_maps: bool) -> list[Item]:
    """Copies of the maps and notes that go with the pictures. They are added to `new`."""
    maps = [
        item
        for item in old.items
        if keep_maps and items.map_name(item) and any(other in new for _, other in item.links)
    ]
    replaced = set(with_parts(new))
    copies = {item: dataclasses.replace(item) for item in with_parts(maps) if item not in replaced}
    for item in old.items:
        is_wanted = any(other in new or other in copies for other in item.linked(b"cdsc"))
        if is_wanted and not item.find(b"ispe") and (data := _scrubbed(item, keep_maps=keep_maps)):
            copies[item] = dataclasses.replace(item, data=data)
    new |= copies
    for copy in copies.values():
        copy.links = [(kind, new[other]) for kind, other in copy.links if other in new]
    return list(copies.values())
