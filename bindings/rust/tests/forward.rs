//! Forward mode, Jacobians and second derivatives.

#![forbid(unsafe_code)]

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
