//! Where a satellite is over an orbit, by its orbital elements and its drag.

use std::hint::black_box;
use std::time::Instant;

fn track(x: &[f64]) -> f64 {
    let orbit =
        sgp4::Orbit::from_kozai_elements(&sgp4::WGS84, x[0], x[1], x[2] / 100.0, x[3], x[4], x[5] / 100.0).unwrap();
    let constants =
        sgp4::Constants::new(sgp4::WGS84, sgp4::iau_epoch_to_sidereal_time, 20.5, x[6] / 1e3, orbit).unwrap();
    (0..144).map(|step| constants.propagate(sgp4::MinutesSinceEpoch(f64::from(step))).unwrap().position[0] / 1e3).sum()
}

fn seconds<T>(work: impl Fn() -> T) -> f64 {
    let once = |_| {
        let start = Instant::now();
        (0..100).for_each(|_| _ = black_box(work()));
        start.elapsed().as_secs_f64()
    };
    (0..10).map(once).fold(f64::INFINITY, f64::min)
}

fn main() {
    let x = vec![0.9, 3.9, 1.1, 1.2, 0.5, 6.2, 0.3];
    adjoin_grad::check(track, &x).unwrap();
    let cost = seconds(|| adjoin_grad::grad(track, black_box(&x))) / seconds(|| track(black_box(&x)));
    println!("track          right: cost {cost:.1}");
}
