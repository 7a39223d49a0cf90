"""What a TIFF holds besides its pages: overviews, masks, layers and microscopes' indexes."""

import json
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, TiffImagePlugin

from denoisenet import denoise
from denoisenet.image import overviews
from denoisenet.image.page import Page
from denoisenet.io import exif, tiff_write
from denoisenet.io.formats import open_image
from tests.helpers import add_noise, psnr, sample, save, warnings_in
from tests.test_previews import CAPTION, RESOURCES, SECRETS, THUMBNAIL, WITH_THUMBNAIL

CLEAN = sample(size=(32, 48), grey=True)
STACK = np.stack([add_noise(CLEAN, seed=seed) for seed in range(4)])
PLAIN = {"metadata": None, "photometric": "minisblack"}


@pytest.fixture
def through(cli):
    def call(source, name="out.tif", verb="denoise", *flags):
        call.err = cli(verb, source, "--output", source.parent / name, *flags).err
        return source.parent / name

    return call


def halved(pixels):
    return np.rint(pixels.reshape(len(pixels) // 2, 2, -1, 2).mean(axis=(1, 3)))


def directories(path):
    with tifffile.TiffFile(path) as tiff:
        chain = [page.aspage() for page in tiff.pages]
        return [d.asarray() for page in chain for d in (page, *(page.pages or ()))]


def test_layers_previews_and_credentials_go(tmp_path, through):
    values = {37724: THUMBNAIL[-40:], 52545: THUMBNAIL[-40:], 65000: THUMBNAIL, 65001: b"mine!"}
    values |= {700: WITH_THUMBNAIL, 34377: RESOURCES}
    tags = [(code, 7, len(value), value) for code, value in values.items()]
    tifffile.imwrite(tmp_path / "a.tif", STACK[0], extratags=tags, imagej=True)
    content = through(tmp_path / "a.tif").read_bytes()
    assert not any(secret in content for secret in SECRETS)
    assert all(kept in content for kept in (b"mine!", b'Rating="4"', CAPTION))
    assert "Photoshop layers" in through.err


@pytest.mark.parametrize("order", ["0a1b", "01ab", "a0", "0a1b under"])
def test_overviews_are_made_anew_from_their_pages(order, tmp_path, through):
    """Digits are pages, and letters their overviews."""
    order, _, under = order.partition(" ")
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for name in order:
            if name.isdigit():
                writer.write(STACK[int(name)], subifds=1 if under else None, tile=(16, 16), **PLAIN)
            else:
                writer.write(np.full((16, 24), 255, np.uint8), subfiletype=1, **PLAIN)
    picture = open_image(tmp_path / "a.tif")
    assert (picture.page_count, picture.overviews) == (len(order) // 2, 1)
    mask = save(tmp_path / "mask.png", np.eye(32, 48, dtype=bool))
    result = directories(through(tmp_path / "a.tif", "b.tif", "inpaint", "--mask", mask))
    result = dict(zip(order, result, strict=True))
    for page, overview in zip("01"[: picture.page_count], "ab", strict=False):
        np.testing.assert_array_equal(result[overview], halved(result[page]))
        np.testing.assert_array_equal(result[page][:, 32:], STACK[int(page), :, 32:])


def test_a_slides_label_and_a_smaller_page_are_not_overviews(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(STACK[0], **PLAIN)
        writer.write(STACK[1, :16, :24], **PLAIN)
        writer.write(STACK[2, :8, :12], subfiletype=1, description="label 12x8", **PLAIN)
    assert open_image(tmp_path / "a.tif").page_count == 3


@given(st.integers(1, 12), st.integers(1, 12), st.integers(1, 14), st.integers(1, 14))
def test_an_overview_of_any_size_leaves_out_missing_pixels(
    monkeypatch, height, width, rows, columns
):
    monkeypatch.setattr(overviews, "_STRIP_SAMPLES", 20)
    pixels = np.full((height, width, 1), 7, np.int16)
    pixels[::2, 1::2] = -9999
    result = overviews.reduced(Page(pixels, no_data=-9999), rows, columns)
    assert result.shape == (rows, columns, 1)
    assert set(result.flat) <= ({7} if height >= 2 * rows else {7, -9999})


@pytest.mark.parametrize(
    ("tag", "values", "kind"),
    [
        ("-3.402823e+38", [-3.4028235e38], "f4"),
        ("-3.40282e+38", [-3.4028235e38], "f4"),
        ("-3.40282346639e+038", [-3.4028235e38, -3.402823e38], "f4"),
        ("-1.79769e+308", [-1.7976931348623157e308], "f8"),
        ("-9999.9", [-9999.9], "f4"),
        ("-2.14748e+09", [-(2**31)], "i4"),
    ],
)
def test_a_rounded_no_data_value_is_matched(tag, values, kind, tmp_path, through):
    pixels = STACK[0].astype(kind)
    pixels[:8] = np.resize(np.array(values, kind), (8, 48))
    tifffile.imwrite(tmp_path / "a.tif", pixels, extratags=[(42113, "s", 0, tag)])
    result = tifffile.imread(through(tmp_path / "a.tif"))
    assert not warnings_in(through.err)
    np.testing.assert_array_equal(result[:8], pixels[:8])
    assert psnr(CLEAN[8:], result[8:]) > psnr(CLEAN, STACK[0]) + 3


def test_gdals_mask_counts_as_no_data(tmp_path, through):
    pixels, valid = STACK[0].astype(np.uint16), np.ones((32, 48), bool)
    pixels[:8], valid[:8] = 60000, False
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(pixels, **PLAIN)
        writer.write(valid, subfiletype=4, photometric="mask", metadata=None)
        writer.write(pixels[::2, ::2], subfiletype=1, **PLAIN)
        writer.write(valid[::2, ::2], subfiletype=5, photometric="mask", metadata=None)
    result, mask, overview, small_mask = directories(through(tmp_path / "a.tif"))
    assert (result[:8] == 60000).all()
    assert psnr(CLEAN[8:], result[8:]) > psnr(CLEAN, STACK[0]) + 3
    np.testing.assert_array_equal(overview, halved(result))
    np.testing.assert_array_equal(mask, valid, strict=True)
    np.testing.assert_array_equal(small_mask, valid[::2, ::2])


def ome_xml(files, own=None):
    """Two channels by two times. `files` has the name and directory of each plane."""
    data = "".join(
        f'<TiffData IFD="{ifd}" FirstC="{plane % 2}" FirstT="{plane // 2}">'
        f'<UUID FileName="{name}">urn:uuid:{name}</UUID></TiffData>'
        for plane, (name, ifd) in enumerate(files)
    )
    times = "".join(
        f'<Plane TheC="{p % 2}" TheT="{p // 2}" TheZ="0" DeltaT="{p}"/>' for p in range(4)
    )
    return (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06"'
        + (f' UUID="urn:uuid:{own}"' if own else "")
        + '><Image ID="Image:0"><Pixels ID="Pixels:0" DimensionOrder="XYCZT" Type="uint8" '
        'SizeX="48" SizeY="32" SizeZ="1" SizeC="2" SizeT="2"><Channel ID="Channel:0" Name="red"/>'
        f'<Channel ID="Channel:1" Name="green"/>{data}{times}</Pixels></Image></OME>'
    )


def test_a_renamed_ome_tiff_names_itself(tmp_path, through):
    xml = ome_xml([("a.ome.tif", index) for index in range(4)])
    tifffile.imwrite(tmp_path / "a.ome.tif", STACK, description=xml, **PLAIN)
    assert open_image(tmp_path / "a.ome.tif").axes == (("time", 2), ("channels", 2))
    with tifffile.TiffFile(through(tmp_path / "a.ome.tif", "é & b.ome.tif")) as result:
        assert result.ome_metadata == xml.replace('"a.ome.tif"', '"&#233; &amp; b.ome.tif"')
        np.testing.assert_array_equal(result.asarray().reshape(STACK.shape), denoise(STACK))


@pytest.mark.parametrize("holder", ["each", "c0.ome.tif", "set.companion.ome"])
def test_a_set_of_ome_files_leads_to_no_noisy_plane(holder, tmp_path, through, cli):
    files = [(f"c{plane % 2}.ome.tif", plane // 2) for plane in range(4)]
    (folder := tmp_path / "in").mkdir()
    (folder / "set.companion.ome").write_text(ome_xml(files, "set"))
    for channel, (name, _) in enumerate(files[:2]):
        xml = ome_xml(files, name)
        if holder not in ("each", name):
            xml = xml[: xml.index("<Image")] + f'<BinaryOnly MetadataFile="{holder}"/></OME>'
        tifffile.imwrite(folder / name, STACK[channel::2], description=xml, **PLAIN)
    cli("denoise", folder, "--output", tmp_path / "out")
    whole = tifffile.imread(tmp_path / "out/c0.ome.tif")
    np.testing.assert_array_equal(whole[:, 1], denoise(STACK[1::2]))
    with tifffile.TiffFile(through(folder / "c1.ome.tif", "alone.ome.tif")) as alone:
        assert alone.series[0].axes == "TYX"
        np.testing.assert_array_equal(alone.asarray(), whole[:, 1])
        pixels = tifffile.xml2dict(alone.ome_metadata)["OME"]["Image"]["Pixels"]
    assert pixels["Channel"]["Name"] == "green"
    assert [(plane["TheC"], plane["DeltaT"]) for plane in pixels["Plane"]] == [(0, 1), (0, 3)]


def micro_manager_stack(path):
    """As Micro-Manager lays it out: a summary, an index, and each plane after its 13 tags."""
    summary = {"MicroManagerVersion": "2", "Frames": 2, "Channels": 2, "SlicesFirst": False}
    summary = json.dumps(summary).encode().ljust(120)
    xml = ome_xml([(path.name, index) for index in range(4)]).encode() + b"\0"
    starts = [256 + index * 2048 for index in range(5)]
    file = bytearray(b"II*\0" + struct.pack("<9I", 256, 54773648, 160, 0, 0, 0, 0, 2355492, 120))
    file += summary + struct.pack("<II", 3453623, 4)
    file += b"".join(struct.pack("<5I", i % 2, 0, i // 2, 0, starts[i]) for i in range(4))
    for index, start in enumerate(starts[:4]):
        note = json.dumps({"ElapsedTime-ms": index}).encode() + b"\0"
        numbers = {256: 48, 257: 32, 258: 8, 259: 1, 262: 1, 273: start + 162, 277: 1, 278: 32}
        tags = [
            (code, 4, 1, value) for code, value in (numbers | {279: 1536, 284: 1, 296: 1}).items()
        ]
        tags += [(270, 2, len(xml), starts[4]) if index == 0 else (274, 3, 1, 1)]
        tags += [(51123, 2, len(note), start + 162 + 1536)]
        file = file.ljust(start, b"\0") + struct.pack("<H", 13)
        file += b"".join(struct.pack("<HHII", *tag) for tag in sorted(tags))
        file += struct.pack("<I", starts[index + 1] * (index < 3)) + STACK[index].tobytes() + note
    path.write_bytes(file.ljust(starts[4], b"\0") + xml)


@pytest.mark.parametrize("has_index", [True, False])
def test_a_micro_manager_stack_keeps_every_tag_at_any_size(
    has_index, tmp_path, through, monkeypatch
):
    monkeypatch.setattr(tiff_write, "_CLASSIC_LIMIT", 0)
    source = tmp_path / "a.ome.tif"
    if has_index:
        micro_manager_stack(source)
    else:
        xml = ome_xml([(source.name, index) for index in range(4)])
        with tifffile.TiffWriter(source, ome=False) as writer:
            for index, plane in enumerate(STACK):
                tags = [(51123, "s", 0, json.dumps({"ElapsedTime-ms": index}))]
                tags += [
                    (270, "s", 0, text) for text in (xml, "ImageJ=1.51\nimages=4") if not index
                ]
                writer.write(plane, extratags=tags, **PLAIN)
    assert open_image(source).axes == (("time", 2), ("channels", 2))
    with tifffile.TiffFile(through(source, "clean.ome.tif")) as result:
        tags = [page.aspage().tags[51123].value for page in result.pages]
        assert tags == [{"ElapsedTime-ms": index} for index in range(4)]
        assert (result.is_mmstack, result.is_imagej) == (has_index, not has_index)
        assert 'FileName="clean.ome.tif"' in result.ome_metadata
        np.testing.assert_array_equal(result.asarray().reshape(STACK.shape), denoise(STACK))


@pytest.mark.parametrize(
    ("options", "axes"),
    [
        ({"imagej": True, "metadata": {"axes": "ZCYX"}}, (("depth", 2), ("channels", 2))),
        (
            {"imagej": True, "metadata": {"axes": "TZYX"}, "truncate": True},
            (("time", 2), ("depth", 2)),
        ),
        ({"ome": True, "metadata": {"axes": "CTYX"}}, (("channels", 2), ("time", 2))),
        ({}, (("other", 2), ("other", 2))),
        ({"metadata": None}, ()),
    ],
)
def test_a_stack_says_what_its_axes_are(options, axes, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", STACK.reshape(2, 2, 32, 48), **options)
    assert open_image(tmp_path / "a.tif").axes == axes


@pytest.mark.parametrize("counts_from_file", [True, False])
def test_a_maker_note_finds_its_values_after_a_tiff(counts_from_file, tmp_path, through):
    def block(offset):
        tags = Image.Exif()
        note = struct.pack(">HHHIII", 1, 6, 2, 8, offset + 18, 0) + b"EOS 90D\0"
        tags[ExifTags.IFD.Exif] = {ExifTags.Base.MakerNote: note, ExifTags.Base.ISOSpeedRatings: 1}
        tags[ExifTags.Base.Make] = "Camera"
        return tags.tobytes(), note

    blank, note = block(0)
    path = save(
        tmp_path / "a.jpg", STACK[0], exif=block((blank.index(note) - 6) * counts_from_file)[0]
    )
    for name in ("b.tif", "c.tif", "d.jpg"):
        path = through(path, name)
        data = path.read_bytes().split(b"Exif\0\0")[-1]
        value = data.index(b"EOS 90D")
        assert int.from_bytes(data[value - 8 : value - 4]) == (value if counts_from_file else 18)


def test_every_page_keeps_its_own_exif(tmp_path, through):
    with TiffImagePlugin.AppendingTiffWriter(tmp_path / "a.tif", new=True) as file:
        for plane in STACK[:2]:
            Image.fromarray(plane).save(
                file, "TIFF", tiffinfo={exif.PLACEHOLDERS[ExifTags.IFD.Exif]: 1 << 20}
            )
            file.newFrame()
    with (tmp_path / "a.tif").open("r+b") as file, tifffile.TiffFile(file) as tiff:
        for index, page in enumerate(list(tiff.pages)):
            block = Image.Exif()
            block[ExifTags.IFD.Exif] = {ExifTags.Base.ISOSpeedRatings: 100 + index}
            exif.attach_to_tiff(file, page, block.tobytes())
    with tifffile.TiffFile(through(tmp_path / "a.tif")) as result:
        speeds = [page.tags["ExifTag"].value["ISOSpeedRatings"] for page in result.pages]
    assert speeds == [100, 101]
