import keras
import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from denoisenet.optimizers import Rprop, RpropDecay, Soap


def reference(weights, gradients, first, decay, low, high, decoupled):
    """Equations 7 to 10, one weight at a time."""
    weights = [float(w) for w in weights]
    steps, before, moves = ([value] * len(weights) for value in (first, 0.0, 0.0))
    for row in gradients:
        for i, gradient in enumerate(map(float, row)):
            gradient += 0 if decoupled else 2 * decay * weights[i]
            if gradient * before[i] < 0:
                steps[i] = max(steps[i] * 0.5, low)
                moves[i], before[i] = -moves[i], 0.0
            else:
                if gradient * before[i] > 0:
                    steps[i] = min(steps[i] * 1.2, high)
                moves[i], before[i] = -np.sign(gradient) * steps[i], gradient
            weights[i] += moves[i] - (2 * decay * weights[i] if decoupled else 0)
        yield np.array(weights)


GRADIENTS = st.sampled_from([0.0, 1e-30, -1e-30, 0.7, -0.7, 3e20, -3e20])


@given(
    arrays("float32", (12, 5), elements=GRADIENTS.map(np.float32)),
    st.sampled_from([0, 0.005, 0.05]),
    st.booleans(),
)
def test_every_step_matches_the_equations(gradients, decay, decoupled):
    start = np.array([-1, -0.3, 0.41, 0.6, 2], np.float32)
    variable = keras.Variable(start, name="kernel")
    kind = RpropDecay if decoupled else Rprop
    optimizer = kind(0.01, decay_lambda=decay, min_step=0.004, max_step=0.015)
    steps = reference(start, gradients, 0.01, decay, 0.004, 0.015, decoupled)
    for gradient, expected in zip(gradients, steps, strict=True):
        optimizer.apply([tf.constant(gradient)], [variable])
        np.testing.assert_allclose(variable.numpy(), expected, atol=2e-6)


@pytest.mark.parametrize("decay_biases", [False, True])
def test_decay_alone_is_geometric_and_spares_biases(decay_biases):
    kernel, bias = keras.Variable([1.0], name="kernel"), keras.Variable([1.0], name="bias")
    optimizer = RpropDecay(decay_lambda=0.05, decay_biases=decay_biases)
    for _ in range(3):
        optimizer.apply([tf.zeros(1)] * 2, [kernel, bias])
    assert kernel.numpy() == pytest.approx(0.9**3)
    assert bias.numpy() == pytest.approx(0.9**3 if decay_biases else 1)


def regression(**options):
    keras.utils.set_random_seed(0)
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(1)])
    model.compile(RpropDecay(0.01, decay_lambda=1e-4, max_step=0.1), "mse", **options)
    return model


def fit(model, epochs):
    x = np.random.default_rng(0).normal(size=(32, 3)).astype("float32")
    model.fit(x, x @ [1, -2, 0.5], batch_size=32, epochs=epochs, shuffle=False, verbose=0)
    return model.get_weights()[0].ravel()


@pytest.mark.parametrize(
    "options", [{"run_eagerly": True}, {"jit_compile": False}, {"jit_compile": True}]
)
def test_fit_finds_the_least_squares_solution(options):
    np.testing.assert_allclose(fit(regression(**options), 60), [1, -2, 0.5], atol=0.03)


def test_a_saved_model_resumes_exactly(tmp_path):
    model = regression()
    fit(model, 25)
    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(
        fit(keras.saving.load_model(tmp_path / "model.keras"), 9), fit(model, 9)
    )


@pytest.mark.parametrize("rate", [0.0, 1e-9, 5.0])
def test_a_model_loads_whatever_a_callback_did_to_its_rate(rate, tmp_path):
    model = regression()
    fit(model, 5)
    model.optimizer.learning_rate = rate  # as ReduceLROnPlateau and LearningRateScheduler do
    model.save(tmp_path / "model.keras")
    loaded = keras.saving.load_model(tmp_path / "model.keras")
    np.testing.assert_allclose(fit(loaded, 9), fit(regression(), 14), atol=1e-6)


@pytest.mark.parametrize(("rate", "step"), [(0.0, 1e-6), (5.0, 0.01)])
def test_the_first_step_keeps_to_its_bounds(rate, step):
    variable, optimizer = keras.Variable([0.0]), RpropDecay(decay_lambda=0)
    optimizer.learning_rate = rate
    optimizer.apply([-tf.ones(1)], [variable])
    assert variable.numpy() == pytest.approx(step)


def test_sparse_gradients_add_up_before_their_sign_is_taken():
    table = keras.Variable(np.zeros((3, 1), "float32"))
    gradient = tf.IndexedSlices(
        tf.constant([[1.0], [-3.0]]), tf.constant([1, 1]), tf.constant([3, 1])
    )
    RpropDecay(0.01, decay_lambda=0).apply([gradient], [table])
    np.testing.assert_allclose(table.numpy().ravel(), [0, 0.01, 0])


@pytest.mark.parametrize(
    "option",
    [
        {"weight_decay": 0.1},
        {"clipnorm": 1.0},
        {"clipvalue": 1.0},
        {"global_clipnorm": 1.0},
        {"decay": 0.1},
        {"gradient_accumulation_steps": 2},
        {"use_ema": True},
        {"decay_lambda": 0.5},
        {"eta_plus": 1.0},
        {"learning_rate": 1.0},
        {"learning_rate": keras.optimizers.schedules.CosineDecay(1e-3, 9)},
    ],
)
def test_options_that_break_the_rule_are_refused(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        RpropDecay(**{"decay_lambda": 0.05} | option)


def test_soap_is_adam_in_the_eigenbasis_of_the_gradients_covariances():
    gradients = np.random.default_rng(0).normal(size=(12, 3, 3)).astype("float32")
    variable, optimizer = keras.Variable(np.zeros((3, 3), "float32")), Soap(0.1, refresh_every=10)
    expected, mean, square = np.zeros((3, 9))
    basis, left, right = np.eye(9), 0, 0
    for step, gradient in enumerate(gradients, 1):
        optimizer.apply([tf.constant(gradient)], [variable])
        left, right = 0.99 * left + gradient @ gradient.T, 0.99 * right + gradient.T @ gradient
        mean = 0.9 * mean + 0.1 * gradient.ravel()
        square = 0.99 * square + 0.01 * (gradient.ravel() @ basis) ** 2
        expected -= (
            0.1 * basis @ (mean @ basis / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step)))
        )
        if step < 8 or step == 10:
            basis, old = np.kron(np.linalg.eigh(left)[1], np.linalg.eigh(right)[1]), basis
            square = square @ (old.T @ basis) ** 2
        np.testing.assert_allclose(variable.numpy().ravel(), expected, atol=1e-4)
