pub fn layer(a: &[f64], x: &[f64], gain: f64, y: &mut [f64]) -> f64 {
    assert!(gain >= 0.0, "negative gain");
    let sums: Vec<f64> = a.chunks(x.len()).map(|row| row.iter().zip(x).map(|(a, x)| a * x).sum()).collect();
    for (y, sum) in y.iter_mut().zip(sums) {
        *y = sum.tanh();
    }
    gain * y.iter().sum::<f64>()
}
