//! Each function of the crate, on the standard types.

#![forbid(unsafe_code)]

use std::cell::Cell;
use std::hint::black_box;
use std::thread;

use adjoin_grad::*;

fn volume(sides: &[f64]) -> f64 {
    sides.iter().product()
}

#[test]
fn a_slice_parameter_takes_vectors_arrays_and_slices() {
    let sides = black_box(vec![2.0, 3.0, 5.0]);
    assert_eq!(value_and_grad(volume, &sides), (30.0, vec![15.0, 10.0, 6.0]));
    assert_eq!(grad(volume, &sides[1..]), [5.0, 3.0]);
    assert_eq!(grad(volume, &[4.0, 7.0]), [7.0, 4.0]);
    assert_eq!(value_and_grad(volume, &sides[..0]), (1.0, vec![]));
}

#[test]
fn the_gradient_has_the_type_of_the_parameter() {
    assert_eq!(value_and_grad(|x: &f32| x * x * x, &2.0), (8.0, 12.0));
    assert_eq!(grad(|[x, y]: &[f32; 2]| f64::from(x * y), &[2.0, 3.0]), [3.0, 2.0]);
    assert_eq!(grad(|(x, y): &(f64, f32)| x * f64::from(*y), &(2.0, 3.0)), (3.0, 2.0));
    let rows = black_box(vec![vec![2.0, 3.0], vec![], vec![5.0]]);
    let total = |rows: &Vec<Vec<f64>>| rows.iter().map(|row| volume(row)).sum::<f64>();
    assert_eq!(grad(total, &rows), [vec![3.0, 2.0], vec![], vec![1.0]]);
}

#[test]
fn captures_are_constant_even_where_they_are_the_input() {
    let x = black_box(vec![2.0, 3.0]);
    assert_eq!(grad(|p: &[f64]| p.iter().zip(&x).map(|(p, x)| p * x).sum::<f64>(), &x), [2.0, 3.0]);
    assert_eq!(x, [2.0, 3.0]);
}

#[test]
fn a_captured_trait_object_is_differentiated() {
    let layers: Vec<Box<dyn Fn(f64) -> f64>> = black_box(vec![Box::new(|x| x * x), Box::new(|x| 5.0 * x + 1.0)]);
    assert_eq!(value_and_grad(|x: &f64| layers.iter().fold(*x, |x, layer| layer(x)), &3.0), (46.0, 30.0));
}

#[test]
fn the_function_runs_once() {
    let mut calls = 0;
    let counted = |x: &f64| {
        calls += 1;
        x * x
    };
    assert_eq!(grad(counted, &3.0), 6.0);
    assert_eq!(calls, 1);
}

#[test]
fn threads_take_gradients_at_once() {
    let power = |x: &f64| (0..black_box(1000)).fold(1.0, |product, _| product * x);
    thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..100).for_each(|_| assert_eq!(grad(power, &-1.0), -1000.0)));
        }
    });
}

#[test]
fn accumulating_adds_to_what_is_there() {
    let mut gradient = vec![100.0, 200.0];
    assert_eq!(accumulate_grad(volume, &[2.0, 3.0], &mut gradient), Ok(6.0));
    assert_eq!(gradient, [103.0, 202.0]);
}

#[test]
fn a_buffer_of_the_wrong_shape_is_an_error_and_nothing_runs() {
    let ran = Cell::new(false);
    let scalar = |x: &[Vec<f64>]| x[0][0] * f64::from(ran.replace(true));
    let vector = |x: &[f64], y: &mut [f64]| y[0] = x[0] * f64::from(ran.replace(true));
    assert_eq!(accumulate_grad(scalar, &[vec![1.0]], &mut []), Err(ShapeError::Gradient));
    assert_eq!(accumulate_grad(scalar, &[vec![1.0]], &mut [vec![0.0; 2]]), Err(ShapeError::Gradient));
    assert_eq!(accumulate_vjp(vector, &[1.0], &mut [0.0; 2], &mut [0.0], &mut [1.0]), Err(ShapeError::Gradient));
    let error = accumulate_vjp(vector, &[1.0], &mut [0.0], &mut [0.0], &mut [1.0; 3]).unwrap_err();
    assert_eq!(error.to_string(), "the seed has 3 entries, but the output has 1");
    assert!(!ran.get());
}

#[test]
fn vjp_weighs_the_outputs() {
    let f = |x: &[f64], y: &mut [f64]| y.iter_mut().zip(x.windows(2)).for_each(|(y, pair)| *y = pair[0] * pair[1]);
    assert_eq!(vjp(f, &[2.0, 3.0, 5.0], &[1.0, 10.0]), (vec![6.0, 15.0], vec![3.0, 52.0, 30.0]));
}

#[test]
fn the_types_give_the_layout_where_the_function_only_copies() {
    let (x, seed) = black_box((vec![2.0_f32, 3.0, 5.0], vec![1.0_f32, 10.0, 100.0]));
    assert_eq!(vjp(|x: &[f32], y: &mut [f32]| y.copy_from_slice(x), &x, &seed), (x, seed));
}

#[test]
fn the_seed_ends_as_the_gradient_of_the_old_output() {
    let f = |x: &f64, y: &mut [f64]| (y[0], y[1]) = (*x, y[1] * x);
    let (mut gradient, mut output, mut seed) = (0.0, [7.0, 5.0], [1.0, 10.0]);
    accumulate_vjp(f, &3.0, &mut gradient, &mut output, &mut seed).unwrap();
    assert_eq!((gradient, output, seed), (51.0, [3.0, 15.0], [0.0, 30.0]));
}

#[test]
fn a_constant_keeps_its_value_and_loses_its_derivative() {
    let f = |x: &[f64]| x[0] * volume(&constant(x.to_vec()));
    assert_eq!(f(&[2.0, 3.0]), 12.0);
    assert_eq!(value_and_grad(f, &[2.0, 3.0]), (12.0, vec![6.0, 0.0]));
}

#[test]
fn an_inactive_call_runs_once_and_its_result_may_be_given_active_data() {
    let calls = Cell::new(0);
    let f = |x: &[f64]| {
        let mut factors = inactive(|| {
            calls.set(calls.get() + 1);
            x.iter().map(|x| x + 1.0).collect::<Vec<_>>()
        });
        factors[0] *= x[0];
        volume(&factors)
    };
    assert_eq!(value_and_grad(f, &[2.0, 3.0]), (24.0, vec![12.0, 0.0]));
    assert_eq!((f(&[2.0, 3.0]), calls.get()), (24.0, 2));
}

#[test]
fn check_accepts_right_gradients_at_any_scale() {
    let f = |x: &[f64]| x[0].ln() * (x[1] / 1e6).sin() + x[2].cos();
    assert_eq!(check(f, &[1e-5, 2e6, 0.0, 7.0]), Ok(()));
    assert_eq!(check(|x: &[f32]| x[0].exp() * x[1].sqrt(), &[0.3, 0.02]), Ok(()));
    assert_eq!(check_within(1e-3, |x: &f32| f64::from(x.sin()), &0.3), Ok(()));
}

#[test]
fn check_names_the_entry_that_is_wrong() {
    let f = |x: &[f64]| x[0] * x[0] + x[1] + 1e-4 * constant(x[1]);
    let Mismatch { index, gradient, difference } = check(f, &[2.0, 3.0]).unwrap_err();
    assert_eq!((index, gradient), (1, 1.0));
    assert!((difference - 1.0001).abs() < 1e-9, "{difference}");
    assert_eq!(check_within(1e-3, f, &[2.0, 3.0]), Ok(()));
    assert!(check(|x: &f64| x.sqrt(), &-1.0).is_err());
}
