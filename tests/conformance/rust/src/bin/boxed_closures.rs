//! Composes boxed closures that capture floats by value, by reference and through other closures.
use std::hint::black_box;

type Map<'a> = Box<dyn Fn(f64) -> f64 + 'a>;

fn then<'a>(first: Map<'a>, second: Map<'a>) -> Map<'a> {
    Box::new(move |t| second(first(t)))
}

fn f(x: &[f64]) -> f64 {
    let mut map: Map = Box::new(|t| t * x[0]);
    for k in 0..black_box(4) {
        let gain = x[k % x.len()].exp();
        let stage: Map =
            if k % 2 == 0 { Box::new(move |t| (gain * t).tanh()) } else { Box::new(move |t| t + x[k - 1] * t * t) };
        map = then(map, stage);
    }
    let mut total = 0.0;
    let mut record: Box<dyn FnMut(f64)> = black_box(Box::new(|v| total += v * v));
    x.iter().for_each(|&t| record(map(t)));
    drop(record);
    total
}

conformance::case!(f, [0.3, 1.2, -0.7]);
