"""Reads HEIC with libheif and AVIF with libavif."""

from collections.abc import Iterator
from io import BytesIO
from pathlib import Path

import numpy as np

from denoisenet.arrays import Array
from denoisenet.cores import usable_cores
from denoisenet.errors import DenoisenetError
from denoisenet.image.page import Page, check_size
from denoisenet.io import exif, xmp
from denoisenet.io.heif import items
from denoisenet.io.heif.container import Container, Item, parse, serialised, with_parts
from denoisenet.io.picture import Companion, Metadata, Picture

_APPENDED = {b"mpvd": "motion clip", b"sefd": "trailer", b"uuid": "record of content credentials"}
_SRGB_PRIMARIES, _HDR_CURVES = (1, 2), (16, 18)


def read(path: Path) -> Picture:
    container = parse(path.read_bytes())
    if b"moov" in container.others:
        raise DenoisenetError("animated HEIF and AVIF are not supported; save it as a video")
    pictures, main = items.pictures(container), items.coding(container.primary)
    for item in with_parts(pictures):
        check_size((*items.size(item), 4), 2)
    height, width = items.size(container.primary)

    def pages() -> Iterator[Page]:
        return (_page(container, item) for item in pictures)

    metadata = _metadata(container, pictures)
    return Picture(
        path,
        main.format,
        len(pictures),
        height * width,
        pages,
        metadata,
        container,
        coding=main.kind,
    )


def _exif(container: Container, picture: Item) -> bytes | None:
    found = (i for i in items.about(container, picture, b"cdsc") if i.kind == b"Exif")
    return next((exif.scrubbed(items.exif_block(item)) for item in found), None)


def _metadata(container: Container, pictures: list[Item]) -> Metadata:
    main = container.primary
    notes = items.about(container, main, b"cdsc")
    packet = next((xmp.scrubbed(item.data) for item in notes if items.is_xmp(item)), None)
    icc, colour = items.icc_profile(main), items.colour(main)
    others = ["other metadata"] * any(i.kind != b"Exif" and not items.is_xmp(i) for i in notes)
    if not icc and (colour.primaries not in _SRGB_PRIMARIES or colour.transfer in _HDR_CURVES):
        others.append("colour space")
    maps: dict[str, bool] = {}
    lost: dict[str, bool] = {}
    for kind, start in container.others.items():
        if kind in _APPENDED and (kind != b"uuid" or b"c2pa" in start):
            lost[_APPENDED[kind]] = True
    for picture in pictures:
        # The output is stored as its EXIF says, and a map must be stored as its picture is.
        lines_up = items.shows_as(picture.properties, exif.orientation(_exif(container, picture)))
        tone_maps = (i for i in items.about(container, picture, b"dimg") if i.kind == b"tmap")
        for item in (*items.about(container, picture, b"auxl"), *tone_maps):
            if name := items.map_name(item):
                (maps if lines_up else lost)[name] = True
            elif not items.is_alpha(item) and b"thumbnail" not in item.find(b"auxC"):
                lost["auxiliary picture"] = True
    companions = tuple(Companion(name) for name in maps if not lost.keys() & items.MAPS.keys())
    lost |= {} if companions else maps
    return Metadata(
        _exif(container, main), icc, packet, None, tuple(others), tuple(lost), companions
    )


def _page(container: Container, picture: Item) -> Page:
    coding, parts = items.coding(picture), with_parts([picture])
    alphas = [
        i for i in container.items if items.is_alpha(i) and set(i.linked(b"auxl")) & set(parts)
    ]
    alone = container._replace(primary=picture, items=with_parts([*parts, *alphas]), groups=[])
    pixels = (_decode_heic if coding.format == "HEIC" else _decode_avif)(alone)
    top = 2**coding.bits - 1 if pixels.itemsize > 1 else None
    turn = exif.orientation(_exif(container, picture))
    return Page.plain(pixels, top=top, levels=top and (0, top), orientation=turn, native=picture)


def _decode_heic(container: Container) -> Array:
    import pillow_heif

    data = BytesIO(serialised(container))
    image = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    pixels = np.array(image)
    if image.premultiplied_alpha:
        top = 2 ** image.info["bit_depth"] - 1
        straight = pixels[..., :-1] * (np.float32(top) / np.maximum(pixels[..., -1:], 1))
        pixels[..., :-1] = np.rint(straight).clip(0, top)
    return pixels


def _decode_avif(container: Container) -> Array:
    import imagecodecs

    pixels = imagecodecs.avif_decode(serialised(container), numthreads=usable_cores())
    return items.displayed(pixels, container.primary.properties)
