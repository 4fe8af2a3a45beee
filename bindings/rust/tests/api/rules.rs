//! Rules that are written by hand, and pullbacks.

use adjoin_grad::{Rule, ShapeError, grad, jvp, pullback, vjp};

unsafe extern "C" {
    /// Has no rule in the engine, and no body here.
    safe fn strtod(text: *const std::ffi::c_char, end: usize) -> f64;
}

/// Raises each entry to a power, by way of text.
#[derive(Clone, Copy)]
struct Power(i32);

impl Rule for Power {
    fn call(self, x: &[f64], y: &mut [f64]) {
        for (x, y) in x.iter().zip(y) {
            *y = strtod(format!("{}\0", x.powi(self.0)).as_ptr().cast(), 0);
        }
    }

    fn vjp(self, x: &[f64], y: &[f64], dy: &[f64], dx: &mut [f64]) {
        (0..x.len()).for_each(|i| dx[i] += dy[i] * f64::from(self.0) * y[i] / x[i]);
    }
}

/// The sixth powers of `x`, times the squares of constants.
fn powers(x: &[f64], y: &mut [f64]) {
    let (mut state, mut weights) = (x.to_vec(), [0.0; 2]);
    for power in [2, 3] {
        Power(power).apply(&state.clone(), &mut state);
    }
    Power(2).apply(&[1.0, 10.0], &mut weights);
    (0..2).for_each(|i| y[i] = state[i] * weights[i]);
}

#[test]
fn a_rule_serves_both_modes_and_plain_calls() {
    let mut y = [0.0; 2];
    powers(&[2.0, 1.0], &mut y);
    assert_eq!(y, [64.0, 100.0]);
    assert_eq!(vjp(powers, &[2.0, 1.0], &[1.0, 2.0]).1, [192.0, 1200.0]);
    assert_eq!(jvp(powers, &[2.0, 1.0], &[1.0, 2.0], 2).unwrap().1, [192.0, 1200.0]);
}

#[test]
fn a_rule_may_have_no_fields_and_take_single_precision() {
    #[derive(Clone, Copy)]
    struct Round;
    impl Rule<f32> for Round {
        fn call(self, x: &[f32], y: &mut [f32]) {
            y[0] = x[0].round();
        }
        fn vjp(self, _: &[f32], _: &[f32], dy: &[f32], dx: &mut [f32]) {
            dx[0] += dy[0];
        }
    }
    let f = |x: &f32| {
        let mut y = [0.0];
        Round.apply(&[*x], &mut y);
        x * y[0]
    };
    assert_eq!(grad(f, &2.25), 4.25);
}

#[test]
fn a_pullback_outlives_its_input_and_runs_many_times() {
    let (y, mut back) = {
        let (x, scale) = (vec![2.0, 3.0], vec![10.0]);
        let f = |x: &[f64], y: &mut [f64]| {
            let mut sums = vec![0.0; x.len()];
            x.iter().for_each(|term| sums.iter_mut().zip(x).for_each(|(sum, x)| *sum += term * x * scale[0]));
            y.copy_from_slice(&sums);
        };
        pullback(f, &x, 2)
    };
    assert_eq!(y, [100.0, 150.0]);
    for _ in 0..2 {
        assert_eq!(back.vjp(&[1.0, 0.0]), Ok(vec![70.0, 20.0]));
        assert_eq!(back.vjp(&[0.0, 1.0]), Ok(vec![30.0, 80.0]));
    }
    assert_eq!(back.vjp(&[1.0]), Err(ShapeError::Seed { seed: 1, output: 2 }));
}
