//! Draws the costs as an SVG bar chart.

const COLOURS: [&str; 3] = ["#1668b8", "#8a8f98", "#d9822b"];
/// In pixels.
const LEFT: f64 = 120.0;
const LONGEST_BAR: f64 = 540.0;
const BAR: usize = 10;
const TOP: usize = 56;

/// Each row has a label, and a cost for each of the named series that has one.
pub fn draw(series: &[&str], rows: &[(String, Vec<Option<f64>>)]) -> String {
    let largest = rows.iter().flat_map(|row| row.1.iter().flatten().copied()).fold(1.0, f64::max);
    let pitch = BAR * (series.len() + 1);
    let (width, height) = (LEFT + LONGEST_BAR + 50.0, TOP + pitch * rows.len());
    let mut parts = vec![format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" font-size="12">
<rect width="100%" height="100%" fill="white"/>
<text x="{LEFT}" y="18">Time for value and derivative, over time for the value. Shorter is better.</text>"#
    )];
    for ((name, colour), x) in series.iter().zip(COLOURS).zip((LEFT as usize..).step_by(100)) {
        parts.push(format!(r#"<rect x="{x}" y="30" width="{BAR}" height="{BAR}" fill="{colour}"/>"#));
        parts.push(format!(r#"<text x="{}" y="39">{name}</text>"#, x + BAR + 5));
    }
    for ((label, costs), top) in rows.iter().zip((TOP..).step_by(pitch)) {
        parts.push(format!(r#"<text x="{}" y="{}" text-anchor="end">{label}</text>"#, LEFT - 8.0, top + pitch / 2));
        for ((cost, colour), y) in costs.iter().zip(COLOURS).zip((top..).step_by(BAR)) {
            let Some(cost) = cost else { continue };
            let length = cost / largest * LONGEST_BAR;
            parts.push(format!(
                r#"<rect x="{LEFT}" y="{y}" width="{length:.1}" height="{}" fill="{colour}"/>"#,
                BAR - 1
            ));
            parts.push(format!(
                r#"<text x="{:.1}" y="{}" font-size="9">{cost:.1}</text>"#,
                LEFT + length + 4.0,
                y + BAR - 2
            ));
        }
    }
    parts.join("\n") + "\n</svg>\n"
}
