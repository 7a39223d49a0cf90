"""The parts of the metered denoiser, against closed forms."""

import numpy as np
import pytest
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.tools import flatbuffer_utils
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from denoisenet.corruptions import cameras
from denoisenet.image import content
from denoisenet.image.page import Page
from denoisenet.models import int8
from denoisenet.models.profile import spectrum_of, variance_at
from denoisenet.models.pyramid import impulse_repair
from denoisenet.runs import find_run
from denoisenet.training.noise_losses import only_in_tone


def test_white_noise_has_a_flat_spectrum_and_grey_noise_no_chroma():
    noise = np.random.default_rng(0).normal(0, 7, (1, 512, 512, 3)).astype(np.float32)
    white, grey = (np.exp(spectrum_of(n)[0]) for n in (noise, noise[..., [0, 0, 0]]))
    np.testing.assert_allclose(white, [1] * 24 + [np.sqrt(2 / np.pi)], rtol=0.08)
    np.testing.assert_allclose(grey[:24], np.tile(np.repeat([3**0.5, 0], 3), 4), atol=0.12)


def test_the_curve_is_linear_between_its_knots():
    rng = np.random.default_rng(0)
    knots, variances = np.sort(rng.random((1, 5, 3), "f4"), axis=1), rng.random((1, 5, 3), "f4")
    brightness = rng.random((1, 4, 6, 3), "f4")
    expected = [np.interp(brightness[..., c], knots[0, :, c], variances[0, :, c]) for c in range(3)]
    result = variance_at(brightness, knots, variances)
    np.testing.assert_allclose(result, np.stack(expected, axis=-1), atol=1e-5)


def test_impulses_on_a_slope_are_repaired_exactly():
    slope = np.broadcast_to(np.add.outer(np.arange(8), np.arange(8))[..., None], (1, 8, 8, 3))
    hit = slope.astype(np.float32)
    hit[0, 2, 2, 0], hit[0, 5, 4, 1] = -50, 50
    repair = impulse_repair(hit, np.float32([[[-50] * 3, [50] * 3]]))
    np.testing.assert_allclose(hit + repair, slope, atol=1e-4)


@pytest.mark.parametrize("allowed", [int8.SIGNED, int8.RECTIFIED, int8.INPUT, int8.GAIN])
def test_training_rounds_as_the_converted_model_does(allowed):
    values = np.random.default_rng(0).normal(0, 2, (3, 3, 4, 5)).astype(np.float32)
    for part, arguments in (("value", (values, allowed)), ("kernel", (values,))):
        trained, run = (getattr(a, part)(*arguments) for a in (int8.ROUNDED, int8.MARKED))
        np.testing.assert_allclose(trained, run, atol=1e-5)


@pytest.mark.parametrize("name", ["denoise", "denoise_fast"])
def test_the_trunk_is_one_int8_region_and_the_meter_is_float(name):
    model = flatbuffer_utils.read_model(str(find_run(name).litert_file))
    graphs = {
        entry.signatureKey: model.subgraphs[entry.subgraphIndex] for entry in model.signatureDefs
    }
    assert all(tensor.type != schema.TensorType.INT8 for tensor in graphs[b"meter"].tensors)
    graph, after_trunk = graphs[b"noise"], set()
    for operator in graph.operators:
        kind = model.operatorCodes[operator.opcodeIndex].builtinCode
        if kind == schema.BuiltinOperator.DEQUANTIZE or after_trunk & set(operator.inputs):
            assert graph.tensors[operator.outputs[0]].type == schema.TensorType.FLOAT32
            after_trunk.update(operator.outputs)
    assert graph.outputs[0] in after_trunk


@given(st.integers(0, 99), st.integers(1, 14), st.integers(1, 14))
def test_flat_areas_are_an_opening_by_a_square(seed, height, width):
    rng = np.random.default_rng(seed)
    pixels, (top, left) = rng.random((30, 30, 3)), rng.integers(16, size=2)
    pixels[top : top + height, left : left + width] = 0.5
    expected = ndimage.binary_opening(pixels[..., 0] == 0.5, np.ones((9, 9)))
    found = content.flat_areas(pixels)
    np.testing.assert_array_equal(False if found is None else found, expected)


def test_borders_may_be_nested_and_differ():
    pixels = np.random.default_rng(0).random((5, 6))
    framed = np.pad(np.pad(pixels, ((2, 0), (0, 0))), ((0, 1), (3, 1)), constant_values=7)
    area = content.inside_borders(Page.plain(framed), slice(0, 1))
    np.testing.assert_array_equal(framed[area], pixels)


@pytest.mark.parametrize("sharpness", [0, 1])
def test_demosaicking_keeps_a_slope_of_any_colour(sharpness):
    image = np.add.outer(np.arange(12), 2.0 * np.arange(12))[..., None] + [5, 0, 9]
    sites = cameras.bayer_sites(np.random.default_rng(0), 12, 12)
    mosaic = np.take_along_axis(image, sites[..., None], 2)[..., 0]
    inner = np.s_[3:-3, 3:-3]
    np.testing.assert_allclose(cameras.demosaicked(mosaic, sites, sharpness)[inner], image[inner])


@given(st.integers(0, 99))
def test_a_tone_curve_changes_nothing_but_the_noise(seed):
    ramp = np.broadcast_to(np.linspace(-0.1, 1.1, 48, dtype=np.float32)[:, None], (8, 48, 3))
    np.testing.assert_allclose(
        cameras.developed(ramp, np.random.default_rng(seed), 0), ramp, atol=1e-5
    )


def test_a_chosen_crop_learns_from_its_mean_error_alone():
    errors = tf.constant(np.random.default_rng(0).normal(1, 1, (2, 4, 4, 3)), tf.float32)
    with tf.GradientTape() as tape:
        tape.watch(errors)
        same = only_in_tone(errors, tf.constant([False, True]))
        loss = tf.reduce_sum(same**2) / 2
    plain, chosen = tape.gradient(loss, errors)
    np.testing.assert_allclose(same, errors, atol=1e-6)
    np.testing.assert_allclose(plain, errors[0])
    np.testing.assert_allclose(chosen, np.tile(np.mean(errors[1], (0, 1)), (4, 4, 1)), atol=1e-6)
