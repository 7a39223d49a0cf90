"""No copy of the old pixels stays in a file, and its markers announce only what it has."""

import base64
import hashlib
import struct
import zlib
from io import BytesIO

import imagecodecs
import numpy as np
import png
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from denoisenet.io import exif, photoshop, previews, xmp
from tests.helpers import add_noise, psnr, read, sample, save, warnings_in

CLEAN = sample(size=(32, 48))
NOISY = add_noise(CLEAN)


def encoded(pixels, format="JPEG", **options):
    buffer = BytesIO()
    Image.fromarray(pixels).save(buffer, format, **options)
    return buffer.getvalue()


THUMBNAIL = encoded(NOISY[::2, ::2], quality=60)
TEXT = base64.b64encode(THUMBNAIL)
SECRETS = (THUMBNAIL[-40:], TEXT[-40:], THUMBNAIL[-20:].hex().encode())
XMP, EXTENDED = b"http://ns.adobe.com/xap/1.0/\0", b"http://ns.adobe.com/xmp/extension/\0"
CLIP = b"\0\0\0\x10ftypisom\0\0\0\0" + b"\0\0\0\x10mdat12345678"


def packet(attributes=b"", elements=b""):
    return (
        b'<?xpacket begin="" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
        b'<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description '
        b'xmlns:xmp="http://ns.adobe.com/xap/1.0/" xmlns:note="http://ns.adobe.com/xmp/note/" '
        b'xmlns:other="urn:other" xmp:Rating="4" xmp:Label="a&#xA;b" %s>%s</rdf:Description>'
        b'</rdf:RDF></x:xmpmeta><?xpacket end="w"?>' % (attributes, elements)
    )


WITH_THUMBNAIL = packet(
    elements=b"<xmp:Thumbnails><rdf:Alt><rdf:li>%s</rdf:li></rdf:Alt></xmp:Thumbnails>" % TEXT
)


def exif_block(offset_tag=513, length_tag=514, data=THUMBNAIL):
    """A make, and a second directory with a thumbnail."""
    first = struct.pack(">HHHI4sI", 1, 271, 2, 4, b"Cam\0", 26)
    second = struct.pack(">HHHIIHHIII", 2, offset_tag, 4, 1, 56, length_tag, 4, 1, len(data), 0)
    return b"Exif\0\0MM\0*\0\0\0\x08" + first + second + data


def maker_note():
    block = Image.Exif()
    block[ExifTags.IFD.Exif] = {ExifTags.Base.MakerNote: b"Maker\0" + THUMBNAIL + b"lens"}
    return block.tobytes()


def resource(kind, body):
    return b"8BIM" + struct.pack(">HHI", kind, 0, len(body)) + body + bytes(len(body) % 2)


CAPTION = resource(1028, b"\x1c\x02\x78\0\x05night")
RESOURCES = resource(1036, bytes(28) + THUMBNAIL) + CAPTION + resource(1060, WITH_THUMBNAIL)


def jpeg_with(path, *segments, trailer=b""):
    extra = b"".join(
        struct.pack(">BBH", 255, 0xE0 + n, len(body) + 2) + body for n, body in segments
    )
    path.write_bytes(encoded(NOISY, quality=95, extra=extra) + trailer)
    return path


@pytest.fixture
def restored(cli, tmp_path):
    """The output's bytes, which hold no secret."""
    mask = save(tmp_path / "mask.png", np.eye(32, 48, dtype=bool))

    def call(source, verb="inpaint", suffix=None):
        call.path = source.with_name("out" + (suffix or source.suffix))
        flags = ["--mask", mask] * (verb == "inpaint")
        call.err = cli(verb, source, "--output", call.path, "--overwrite", *flags).err
        content = call.path.read_bytes()
        assert not any(secret in content for secret in SECRETS)
        assert read(call.path).shape == NOISY.shape
        return content

    return call


HALF = len(RESOURCES) // 5
SEGMENTS = {
    "exif": ([(1, exif_block())], b"Cam\0"),
    "uncompressed exif": ([(1, exif_block(273, 279, THUMBNAIL[-48:]))], b"Cam\0"),
    "maker note": ([(1, maker_note())], b"lens"),
    "jfxx": ([(0, b"JFXX\0\x13\x04\x04" + THUMBNAIL[-48:]), (9, b"mine")], b"mine"),
    "xmp": ([(1, XMP + WITH_THUMBNAIL)], b'xmp:Rating="4" xmp:Label="a&#xA;b"'),
    "other xmp": ([(1, XMP + packet(b'other:Image="%s"' % TEXT))], b'xmp:Rating="4"'),
    "broken xmp": ([(1, XMP + WITH_THUMBNAIL[:-60])], b"JFIF"),
    "photoshop": (
        [(13, b"Photoshop 3.0\0" + p) for p in (RESOURCES[:HALF], RESOURCES[HALF:])],
        CAPTION,
    ),
    "vendor": ([(4, THUMBNAIL[:99]), (4, THUMBNAIL[99:]), (9, b"mine")], b"mine"),
    "thermal": ([(3, THUMBNAIL[-40:] * 1000)] * 2, b"JFIF"),
    "credentials": ([(11, b"JP\0\1\0\0\0\1jumbc2pa" + THUMBNAIL[-40:])], b"JFIF"),
}


@pytest.mark.parametrize("verb", ["denoise", "inpaint"])
@pytest.mark.parametrize("kind", SEGMENTS)
def test_a_jpeg_loses_its_previews_and_keeps_the_rest(kind, verb, tmp_path, restored):
    segments, kept = SEGMENTS[kind]
    assert kept in restored(jpeg_with(tmp_path / "a.jpg", *segments), verb)
    assert ("not carried over" in restored.err) == (kind in ("vendor", "thermal", "credentials"))


@pytest.mark.parametrize("source", [".jpg", ".png", ".webp"])
@pytest.mark.parametrize("target", [".jpg", ".png", ".webp", ".tif"])
def test_no_preview_crosses_to_another_format(source, target, tmp_path, restored):
    path = save(tmp_path / f"a{source}", NOISY, exif=exif_block(), xmp=WITH_THUMBNAIL)
    restored(path, suffix=target)
    with Image.open(restored.path) as image:
        assert image.getexif()[ExifTags.Base.Make] == "Cam"
        assert not image.getexif().get_ifd(ExifTags.IFD.IFD1)


def test_extended_xmp_loses_the_original_and_gets_a_new_digest(tmp_path, restored):
    whole = packet(b'other:Data="%s" other:Edits="%s"' % (TEXT, b"x" * 70000))
    head = EXTENDED + b"A" * 32 + len(whole).to_bytes(4)
    parts = [(1, head + at.to_bytes(4) + whole[at : at + 60000]) for at in (60000, 0)]
    main = packet(b'note:HasExtendedXMP="%s"' % (b"A" * 32))
    source = jpeg_with(tmp_path / "a.jpg", (1, XMP + main), *parts)
    restored(source)
    with Image.open(restored.path) as image:
        extended = b"".join(body[75:] for _, body in image.applist if body.startswith(EXTENDED))
        assert hashlib.md5(extended).hexdigest().upper().encode() in image.info["xmp"]
    assert b"x" * 70000 in extended
    assert b"HasExtendedXMP" not in restored(source, suffix=".png")


def test_a_png_loses_previews_in_text_and_private_chunks(tmp_path, restored):
    def profile(name, data):
        text = b"\n%s\n%8d\n%s\n" % (name, len(data), data.hex().encode())
        return b"tEXt", b"Raw profile type %s\0%s" % (name, text)

    header, *rest = png.Reader(bytes=encoded(NOISY, "PNG")).chunks()
    chunks = [
        (b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(WITH_THUMBNAIL)),
        profile(b"exif", exif_block()),
        profile(b"8bim", RESOURCES),
        *((kind, THUMBNAIL[-40:]) for kind in (b"mkBT", b"caBX")),
        (b"skRf", THUMBNAIL),
        (b"myOk", b"mine"),
    ]
    with (tmp_path / "a.png").open("wb") as file:
        png.write_chunks(file, [header, *chunks, *rest])
    assert b"myOkmine" in restored(tmp_path / "a.png")
    assert "content credentials" in restored.err
    with Image.open(restored.path) as image:
        assert image.getexif()[ExifTags.Base.Make] == "Cam"
        assert b"Rating" in image.info["xmp"]
        assert b"Thumbnails" not in image.info["xmp"]
        resources = bytes.fromhex(image.text["Raw profile type 8bim"].split(None, 2)[2])
    assert resources.startswith(CAPTION)
    assert TEXT not in resources


def ultra_hdr(path):
    """By libultrahdr, which also reads the result."""
    light = np.dstack([(NOISY / 255) ** 2.2 * np.linspace(1, 4, 48)[:, None], np.ones((32, 48))])
    path.write_bytes(imagecodecs.ultrahdr_encode(light.astype(np.float16)))
    return path


def test_denoising_keeps_a_gain_map(tmp_path, restored):
    before = ultra_hdr(tmp_path / "a.jpg").read_bytes()
    after = restored(tmp_path / "a.jpg", "denoise")
    assert not warnings_in(restored.err)
    old, new = (
        imagecodecs.ultrahdr_decode(data)[..., :3].astype(float) for data in (before, after)
    )
    assert new.max() > 1.5
    assert new.mean() == pytest.approx(old.mean(), rel=0.1)
    start = after.index(b"MPF\0") + 4
    size, _, _, _, length, offset = struct.unpack_from(">6I", after, start + 54)
    assert after[size:] == after[start + offset :] == before[-length:]


@pytest.mark.parametrize(("verb", "suffix"), [("inpaint", ".jpg"), ("denoise", ".png")])
def test_a_gain_map_that_goes_takes_its_markers_along(verb, suffix, tmp_path, restored):
    content = restored(ultra_hdr(tmp_path / "a.jpg"), verb, suffix)
    assert not any(sign in content for sign in (b"MPF\0", b"hdrgm", b"GainMap", b"21496"))
    assert "gain map is not carried over" in restored.err


def motion_photo(*parts):
    items = b"".join(
        b'<rdf:li rdf:parseType="Resource"><C:Item I:Semantic="%s" I:Length="%d"/></rdf:li>' % part
        for part in ((b"Primary", 0), *parts)
    )
    return packet(
        b'xmlns:C="http://ns.google.com/photos/1.0/container/" '
        b'xmlns:I="http://ns.google.com/photos/1.0/container/item/" '
        b'xmlns:G="http://ns.google.com/photos/1.0/camera/" G:MotionPhoto="1"',
        b"<C:Directory><rdf:Seq>%s</rdf:Seq></C:Directory>" % items,
    )


def test_a_motion_photo_announces_only_what_it_still_has(tmp_path, restored):
    markers = motion_photo((b"Original", len(THUMBNAIL)), (b"MotionPhoto", len(CLIP) + 4))
    source = jpeg_with(tmp_path / "a.jpg", (1, XMP + markers), trailer=THUMBNAIL + CLIP + b"SEFT")
    content = restored(source, "denoise")
    assert content.endswith(b"\xff\xd9" + CLIP)
    assert b'I:Semantic="MotionPhoto" I:Length="32"' in content
    assert b"Original" not in content
    content = restored(source)
    assert not any(sign in content for sign in (b"MotionPhoto", b"Directory", b"ftyp"))
    assert b"Rating" in content
    assert "motion clip is not carried over" in restored.err


def test_an_older_motion_photo_is_understood(tmp_path, restored):
    markers = b'xmlns:G="http://ns.google.com/photos/1.0/camera/" G:MicroVideo="1" '
    markers = packet(markers + b'G:MicroVideoOffset="32"')
    source = jpeg_with(tmp_path / "a.jpg", (1, XMP + markers), trailer=CLIP)
    assert restored(source, "denoise").endswith(CLIP)
    assert b"MicroVideo" not in restored(source)


@pytest.mark.parametrize(("trailer", "warns"), [(CLIP, True), (bytes(99), False)])
def test_a_trailer_without_markers_is_named_unless_it_is_padding(
    trailer, warns, tmp_path, restored
):
    assert restored(jpeg_with(tmp_path / "a.jpg", trailer=trailer), "denoise").endswith(b"\xff\xd9")
    assert (
        ("32 bytes after the picture" in restored.err) == warns == bool(warnings_in(restored.err))
    )
    assert psnr(CLEAN, read(restored.path)) > psnr(CLEAN, NOISY)


@given(st.binary(max_size=60), st.binary(max_size=60))
def test_a_jpeg_is_blanked_wherever_it_lies(before, after):
    assert (
        previews.blank_jpegs(before + THUMBNAIL + after) == before + bytes(len(THUMBNAIL)) + after
    )


@given(
    st.sampled_from([exif_block(), RESOURCES, WITH_THUMBNAIL]),
    st.integers(0, 70),
    st.binary(max_size=4),
)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_metadata_does_not_grow(block, position, noise):
    damaged = block[:position] + noise + block[position + len(noise) :]
    for module in (exif, photoshop, xmp):
        assert len(module.scrubbed(damaged) or b"") <= len(damaged) + 1
