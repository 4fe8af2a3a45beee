//! Draws the counts as dots and the fit as a line.

const LEFT: f64 = 60.0;
const BOTTOM: f64 = 350.0;
const WIDTH: f64 = 560.0;
const HEIGHT: f64 = 310.0;
const CASES_PER_TICK: usize = 500;

pub fn svg(counts: &[f64], fit: &[f64]) -> String {
    let peak = counts.iter().chain(fit).copied().fold(1.0, f64::max);
    let top = (peak as usize).next_multiple_of(CASES_PER_TICK);
    let x = |day: usize| (LEFT + WIDTH * day as f64 / (counts.len() - 1) as f64).round();
    let y = |cases: f64| (BOTTOM - HEIGHT * cases / top as f64).round();
    let text = |x: f64, y: f64, anchor: &str, text: &str| {
        format!(r#"<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>"#)
    };

    let mut parts = vec![
        r#"<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 400" font-family="sans-serif" font-size="13">"#
            .to_owned(),
        r#"<rect width="640" height="400" fill="white"/>"#.to_owned(),
        text(LEFT, 24.0, "start", "Infected people: counts (dots) and the fitted model (line)"),
        text(LEFT + WIDTH / 2.0, BOTTOM + 40.0, "middle", "day"),
    ];
    for cases in (0..=top).step_by(CASES_PER_TICK) {
        parts.push(format!(r#"<path d="M{LEFT} {}h{WIDTH}" stroke="lightgray"/>"#, y(cases as f64)));
        parts.push(text(LEFT - 8.0, y(cases as f64) + 4.0, "end", &cases.to_string()));
    }
    parts.extend((0..counts.len()).step_by(10).map(|day| text(x(day), BOTTOM + 20.0, "middle", &day.to_string())));
    for (day, &count) in counts.iter().enumerate() {
        parts.push(format!(r#"<circle cx="{}" cy="{}" r="3" fill="steelblue"/>"#, x(day), y(count)));
    }
    let line: String = fit.iter().enumerate().map(|(day, &cases)| format!("{},{} ", x(day), y(cases))).collect();
    parts.push(format!(r#"<polyline points="{line}" fill="none" stroke="firebrick" stroke-width="2"/>"#));
    parts.join("\n") + "\n</svg>\n"
}
