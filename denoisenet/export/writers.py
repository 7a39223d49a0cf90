"""The three formats. Each has a writer, and a way to store the export's notes inside it."""

from pathlib import Path

import numpy as np
import tensorflow as tf

from denoisenet.arrays import Tensor
from denoisenet.conversion import concrete_functions, signatures_to_litert
from denoisenet.export.decoding import decoded
from denoisenet.geometry import DEFAULT_SIGNATURE
from denoisenet.models.base import ImageModel, Signature

NOTES_KEY = "denoisenet"


def _spec(model: ImageModel) -> tf.TensorSpec:
    return tf.TensorSpec((None, *(model.geometry.size or (None, None)), None), name="image")


def restored(model: ImageModel, image: Tensor) -> Tensor:
    return tf.clip_by_value(model.call(image), 0.0, 1.0)


def _signatures(model: ImageModel) -> dict[str, Signature]:
    def repair(image: Tensor, mask: Tensor) -> dict[str, Tensor]:
        given = tf.cast(mask > 0, tf.float32)
        return {"restored": tf.clip_by_value(model.masked(image, given), 0.0, 1.0)}

    shapes = {"image": tuple(_spec(model).shape)}
    whole = Signature(lambda image: {"restored": restored(model, image)}, shapes)
    masked = {"serving_masked": Signature(repair, shapes | {"mask": (None, None, None, 1)})}
    return {DEFAULT_SIGNATURE: whole} | (masked if model.geometry.finds_marks else {})


def _restored_png(model: ImageModel, encoded: Tensor) -> Tensor:
    """Keeps 16 bits and alpha where the input has them."""
    narrow, wide = decoded(encoded, tf.uint8), decoded(encoded, tf.uint16)
    # TensorFlow widens 8-bit PNG by 257, and other formats by 256.
    is_narrow = [
        tf.reduce_all(tf.cast(narrow, tf.int32) * n == tf.cast(wide, tf.int32)) for n in (256, 257)
    ]

    def restore(pixels: Tensor) -> Tensor:
        colours = tf.where(tf.shape(pixels)[2] < 3, 1, 3)
        image = tf.cast(pixels[None, ..., :colours], tf.float32) / pixels.dtype.max
        image = tf.ensure_shape(image, _spec(model).shape)
        result = tf.cast(tf.round(restored(model, image)[0] * pixels.dtype.max), pixels.dtype)
        return tf.io.encode_png(tf.concat([result, pixels[..., colours:]], axis=2))

    return tf.cond(tf.reduce_any(is_narrow), lambda: restore(narrow), lambda: restore(wide))


def write_saved_model(model: ImageModel, path: Path) -> None:
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string, "image_bytes")], autograph=False)
    def serve_bytes(image_bytes: Tensor) -> dict[str, Tensor]:
        return {"restored_bytes": tf.map_fn(lambda one: _restored_png(model, one), image_bytes)}

    module = tf.Module()
    module.weights = [variable.value for variable in model.weights]
    signatures = concrete_functions(_signatures(model)) | {"serving_bytes": serve_bytes}
    tf.saved_model.save(module, str(path), signatures)


def note_saved_model(path: Path, notes: str) -> None:
    (path / "assets.extra").mkdir()
    (path / "assets.extra" / f"{NOTES_KEY}.json").write_text(notes)


def write_litert(model: ImageModel, path: Path) -> None:
    path.write_bytes(signatures_to_litert(_signatures(model)))


def note_litert(path: Path, notes: str) -> None:
    from ai_edge_litert import schema_py_generated as schema
    from ai_edge_litert.tools import flatbuffer_utils

    flat = flatbuffer_utils.read_model_from_bytearray(bytearray(path.read_bytes()))
    buffers, metadata = flat.buffers or [], flat.metadata or []
    flat.metadata = [*metadata, schema.MetadataT(name=NOTES_KEY, buffer=len(buffers))]
    flat.buffers = [*buffers, schema.BufferT(data=np.frombuffer(notes.encode(), np.uint8))]
    path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(flat))


def write_onnx(model: ImageModel, path: Path) -> None:
    import tf2onnx

    from denoisenet.export.optional_mask import either

    graphs = [
        tf2onnx.convert.from_function(
            tf.function(function, autograph=False),
            [tf.TensorSpec(shape, name=name) for name, shape in shapes.items()],
            opset=17,
        )[0]
        for function, shapes in _signatures(model).values()
    ]
    path.write_bytes((either(*graphs) if len(graphs) > 1 else graphs[0]).SerializeToString())


def note_onnx(path: Path, notes: str) -> None:
    import onnx

    graph = onnx.load_model_from_string(path.read_bytes())
    onnx.helper.set_model_props(graph, {NOTES_KEY: notes})
    path.write_bytes(graph.SerializeToString())


WRITERS = {
    "saved_model": (write_saved_model, note_saved_model),
    "litert": (write_litert, note_litert),
    "onnx": (write_onnx, note_onnx),
}
