"""The operation in TensorFlow, held to its own gradient checker."""

import numpy as np
import pytest
import tensorflow as tf
from models import A, X, assert_close, c, layer_vjp


def assert_checks(function, arguments):
    ours, differences = tf.test.compute_gradient(function, list(map(tf.constant, arguments)), delta=1e-5)
    assert_close(tuple(ours), tuple(differences), 1e-7)


@pytest.mark.parametrize("compile", [lambda function: function, tf.function])
def test_the_gradient_checker_accepts_it(compile):
    assert_checks(compile(lambda *given: c("layer").tensorflow(*given)[1]), [A, X, np.float64(1.5)])
    assert_checks(compile(lambda rate, u: c("decay").tensorflow(3, 0.1, rate, u)[0]), [np.float64(0.7), X])


def test_a_graph_may_leave_its_shapes_open_and_take_variables():
    x = tf.Variable(X)

    @tf.function(input_signature=[tf.TensorSpec([None, 3], tf.float64)])
    def gradient(a):
        with tf.GradientTape() as tape:
            total, _ = c("layer").tensorflow(a, x, 1.5)
        return tape.gradient(total, x)

    assert_close(gradient(A).numpy(), layer_vjp(1, 0)[1][1])


def test_second_derivatives_forward_mode_and_rows():
    cubes, x = c("cubes").tensorflow, tf.constant(X)
    with tf.GradientTape() as outer:
        outer.watch(x)
        with tf.GradientTape() as inner:
            inner.watch(x)
            value = cubes(x)
        gradient = inner.gradient(value, x)
    assert_close(outer.jacobian(gradient, x).numpy(), np.diag(6 * X))
    with tf.autodiff.ForwardAccumulator(x, tf.ones_like(x)) as forward:
        value = cubes(x)
    assert_close(forward.jvp(value).numpy(), 3 * X @ X)
    assert_close(tf.vectorized_map(cubes, tf.constant(A)).numpy(), (A**3).sum(1))
