//! Forward mode, Jacobians and second derivatives.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::hint::black_box;

use adjoin_grad::*;

fn volume(sides: &[f64]) -> f64 {
    sides.iter().product()
}

fn neighbours(x: &[f64], y: &mut [f64]) {
    let squares: Vec<_> = x.iter().map(|x| x * x).collect();
    y.iter_mut().enumerate().for_each(|(i, y)| *y = squares[i] * x[i + 1]);
}

#[test]
fn a_direction_has_the_type_of_the_parameter() {
    assert_eq!(directional_derivative(|x: &f32| x * x * x, &2.0, &0.5), Ok((8.0, 6.0)));
    let (rows, direction) = black_box((vec![vec![2.0, 3.0], vec![5.0]], vec![vec![1.0, 10.0], vec![100.0]]));
    let total = |rows: &Vec<Vec<f64>>| rows.iter().map(|row| volume(row)).sum::<f64>();
    assert_eq!(directional_derivative(total, &rows, &direction), Ok((11.0, 123.0)));
}

#[test]
fn the_point_may_be_its_own_direction() {
    let x = black_box(vec![2.0, 3.0, 5.0]);
    assert_eq!(directional_derivative(volume, &x, &x), Ok((30.0, 90.0)));
}

#[test]
fn a_product_replaces_what_its_buffer_held() {
    let (x, mut y, mut dy) = (black_box([2.0, 3.0, 5.0]), [9.0; 2], [9.0; 2]);
    jvp_into(neighbours, &x, &[1.0, 10.0, 100.0], &mut y, &mut dy).unwrap();
    assert_eq!((y, dy), ([12.0, 45.0], [52.0, 1200.0]));
}

#[test]
fn a_nan_shows_the_dependencies_even_where_a_slope_is_zero() {
    let (_, tangent) = jvp(neighbours, &black_box([0.0; 5]), &[0.0, 0.0, f64::NAN, 0.0, 0.0], 4).unwrap();
    assert_eq!(tangent.iter().map(|slope| slope.is_nan()).collect::<Vec<_>>(), [false, true, true, false]);
}

#[test]
fn buffers_of_the_wrong_shape_are_errors() {
    assert_eq!(jvp(neighbours, &[1.0; 3], &[1.0; 2], 2), Err(ShapeError::Gradient));
    let outcome = jvp_into(neighbours, &[1.0; 3], &[1.0; 3], &mut [0.0; 2], &mut [0.0]);
    assert_eq!(outcome, Err(ShapeError::Seed { seed: 1, output: 2 }));
}

#[test]
fn a_jacobian_takes_the_mode_with_fewer_runs() {
    let runs = Cell::new(0);
    let counted = |x: &[f64], y: &mut [f64]| {
        runs.set(runs.get() + 1);
        y.iter_mut().enumerate().for_each(|(i, y)| *y = volume(x) * (i + 1) as f64);
    };
    assert_eq!(jacobian(counted, &black_box([2.0, 3.0]), 3), [[3.0, 2.0], [6.0, 4.0], [9.0, 6.0]]);
    assert_eq!(runs.replace(0), 2);
    assert_eq!(jacobian(counted, &black_box([2.0, 3.0, 5.0]), 2), [[15.0, 10.0, 6.0], [30.0, 20.0, 12.0]]);
    assert_eq!(runs.get(), 2);
}

#[test]
fn a_hessian_goes_through_collections_and_a_zero_residual() {
    let misfit = |x: &[f64]| {
        let mut y = vec![0.0; x.len() - 1];
        neighbours(x, &mut y);
        let residuals: Vec<_> = y.iter().zip([12.0, 45.0]).map(|(y, wanted)| y - wanted).filter(|r| *r < 1e9).collect();
        residuals.iter().map(|r| r * r / 2.0).sum::<f64>()
    };
    let x = black_box(vec![2.0, 3.0, 5.0]);
    assert_eq!(hessian(misfit, &x), [[144.0, 48.0, 0.0], [48.0, 916.0, 270.0], [0.0, 270.0, 81.0]]);
    assert_eq!(hvp(misfit, &x, &x), Ok(vec![432.0, 4194.0, 1215.0]));
    assert_eq!(hvp(misfit, &x, &x[1..]), Err(ShapeError::Gradient));
}

#[test]
fn a_hessians_rows_have_the_type_of_the_parameter() {
    let f = |(scale, sides): &(f32, Vec<f64>)| f64::from(*scale) * volume(sides);
    let rows = [(0.0, vec![5.0, 3.0]), (5.0, vec![0.0, 2.0]), (3.0, vec![2.0, 0.0])];
    assert_eq!(hessian(f, &black_box((2.0, vec![3.0, 5.0]))), rows);
}

#[test]
fn gradients_nest_without_confusing_their_levels() {
    assert_eq!(grad(|x: &f64| x * grad(|y: &f64| x * y * y, x), &black_box(3.0)), 54.0);
    let gradient = |x: &[f64], y: &mut [f64]| y.copy_from_slice(&grad(volume, x));
    assert_eq!(jvp(gradient, &black_box([2.0, 3.0, 5.0]), &[1.0, 0.0, 0.0], 3).unwrap().1, [0.0, 5.0, 3.0]);
}
