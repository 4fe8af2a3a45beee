"""Jacobians and Hessians, dense and sparse."""

import adjoin
import numpy as np
import pytest
from models import A, X, assert_close, c, layer


def test_a_jacobian_has_a_block_for_each_output_and_input():
    (_, by_x, by_gain), (y_by_a, y_by_x, _) = layer("f90").jacobian(A, X, 1.5)
    y = np.tanh(A @ X)
    assert_close((by_x, by_gain, y_by_x), (1.5 * (1 - y**2) @ A, y.sum(), (1 - y**2)[:, None] * A))
    assert_close(y_by_a, np.einsum("ij,i,k->ijk", np.eye(2), 1 - y**2, X))


def test_a_tall_jacobian_is_taken_forwards():
    (by_rate, by_u), _ = c("decay").jacobian(1, 0.1, 0.7, X)
    assert_close((by_rate, by_u), (-0.1 * X**2, np.diag(1 - 0.14 * X)))


def test_hessians_and_their_products():
    assert_close(c("cubes").hessian(X), np.diag(6 * X))
    assert_close(c("cubes").hvp(X, [1, 0, 2]), 6 * X * [1, 0, 2])
    with pytest.raises(adjoin.ArgumentError, match="no Hessian"):
        c("layer").hessian(A, X, 1.5)


def test_sparse_matrices_are_scipys_and_follow_the_sizes():
    for size in 3, 500:
        x = np.linspace(1, 2, size)
        hessian = c("cubes").sparse_hessian(x)
        assert hessian.nnz == size
        assert_close(hessian.diagonal(), 6 * x)
    jacobian = c("sparse_product").sparse_jacobian([0, 1, 3], [2, 0, 1], [5, 6, 7], [1, 2, 3])
    assert jacobian.nnz == 6
    assert_close(jacobian.toarray(), np.array([[3, 0, 0, 0, 0, 5], [0, 1, 2, 6, 7, 0]]))
