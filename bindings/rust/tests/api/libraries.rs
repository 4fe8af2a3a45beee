//! The types of nalgebra and ndarray as inputs.

use std::hint::black_box;

use adjoin_grad::{Differentiable, ShapeError, accumulate_grad, grad};
use nalgebra::{DMatrix, DVector, Matrix2, Point2};
use ndarray::{Array1, Array2, array, s};

#[test]
fn the_gradient_of_a_determinant_is_the_matrix_of_cofactors() {
    let gradient = grad(|m: &Matrix2<f64>| m.determinant(), &Matrix2::new(1.0, 2.0, 3.0, 4.0));
    assert_eq!(gradient, Matrix2::new(4.0, -3.0, -2.0, 1.0));
    assert_eq!(grad(|p: &Point2<f32>| p.x * p.y, &Point2::new(2.0, 3.0)), Point2::new(3.0, 2.0));
}

#[test]
fn dynamic_matrices_in_a_struct() {
    #[derive(Differentiable)]
    struct Form {
        matrix: DMatrix<f64>,
        vector: DVector<f64>,
    }

    let (matrix, vector) = (DMatrix::from_row_slice(2, 2, &[1.0, 2.0, 3.0, 4.0]), DVector::from(vec![5.0, 7.0]));
    let form = black_box(Form { matrix, vector });
    let gradient = grad(|Form { matrix, vector }: &Form| vector.dot(&(matrix * vector)), &form);
    assert_eq!(gradient.matrix, &form.vector * form.vector.transpose());
    assert_eq!(gradient.vector, (&form.matrix + form.matrix.transpose()) * &form.vector);
}

#[test]
fn a_transposed_array_needs_a_transposed_gradient() {
    let x = black_box(array![[1.0, 2.0], [3.0, 4.0]].reversed_axes());
    let f = |x: &Array2<f64>| x[[0, 1]] * x.column(0).sum();
    assert_eq!(grad(f, &x), array![[3.0, 3.0], [3.0, 0.0]]);
    assert_eq!(accumulate_grad(f, &x, &mut Array2::zeros((2, 2))), Err(ShapeError::Gradient));
}

#[test]
fn an_array_that_was_sliced_in_place_needs_its_whole_buffer() {
    let x = black_box(array![1.0, 2.0, 3.0, 5.0].slice_move(s![2..]));
    let f = |x: &Array1<f64>| x.clone().product();
    assert_eq!(grad(f, &x), array![5.0, 3.0]);
    assert_eq!(accumulate_grad(f, &x, &mut Array1::zeros(2)), Err(ShapeError::Gradient));
}
