"""Decodes an image file inside a TensorFlow graph."""

import tensorflow as tf

from denoisenet.arrays import Tensor

_BMP_FILE_HEADER = 14


def _number(encoded: Tensor, offset: int, kind: tf.DType = tf.int32) -> Tensor:
    field = tf.strings.substr(encoded + bytes(64), offset, kind.size)
    return tf.cast(tf.io.decode_raw(field, kind)[0], tf.int32)


def _palette_bmp(encoded: Tensor) -> Tensor:
    """TensorFlow's own decoder takes the palette's indices for grey levels."""
    start, header, width, height, compression = (_number(encoded, n) for n in (10, 14, 18, 22, 30))
    bits, data = _number(encoded, 28, tf.int16), tf.io.decode_raw(encoded, tf.uint8)
    check = tf.debugging.assert_equal(compression, 0, "run-length BMP is not supported")
    with tf.control_dependencies([check]):
        stride = (width * bits + 31) // 32 * 4
    rows = tf.reshape(data[start : start + stride * tf.abs(height)], (tf.abs(height), stride))
    position = tf.range(width) * bits
    indices = tf.cast(tf.gather(rows, position // 8, axis=1), tf.int32)
    indices = indices // 2 ** (8 - bits - position % 8) % 2**bits
    indices = tf.cond(height > 0, lambda: indices[::-1], lambda: indices)
    colours = tf.gather(data, _BMP_FILE_HEADER + header + 4 * indices[..., None] + [2, 1, 0])
    is_grey = tf.reduce_all(colours == colours[..., :1])
    return colours[..., : tf.where(is_grey, 1, 3)]


def decoded(encoded: Tensor, kind: tf.DType) -> Tensor:
    """HxWxC from PNG, JPEG or BMP. Only PNG fills all 16 bits of `tf.uint16`."""
    is_bmp = tf.strings.substr(encoded, 0, 2) == b"BM"
    pixels = tf.cond(
        is_bmp & (_number(encoded, 28, tf.int16) <= 8),
        lambda: tf.cast(_palette_bmp(encoded), kind) * (256 if kind == tf.uint16 else 1),
        lambda: tf.io.decode_image(encoded, dtype=kind, expand_animations=False),
    )
    return tf.ensure_shape(pixels, (None, None, None))
