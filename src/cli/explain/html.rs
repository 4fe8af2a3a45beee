//! The explanation as one page that needs no other file and runs no script.

use std::collections::BTreeMap;
use std::fmt::Write;

use super::{Explained, Line, Measured, size};

/// Lines shown around each one that has something to say.
const CONTEXT: u32 = 3;

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

fn chart(measured: &Measured) -> String {
    const LEFT: f64 = 80.0;
    const TOP: f64 = 10.0;
    const WIDTH: f64 = 700.0;
    const HEIGHT: f64 = 180.0;
    let samples = &measured.profile.samples;
    let duration = samples.last().map_or(0.0, |sample| sample.0.as_secs_f64()).max(1e-9);
    let most = samples.iter().map(|sample| sample.1).max().unwrap_or(0).max(2);
    let (x, y) = (|part: f64| LEFT + part * WIDTH, |part: f64| TOP + (1.0 - part) * HEIGHT);
    let mut svg = String::from(
        "<h3>Tape memory over time</h3><svg viewBox=\"0 0 820 220\" role=\"img\" aria-label=\"Tape memory over time\">",
    );
    for part in [0.0, 0.5, 1.0] {
        let (level, bytes) = (y(part), size((part * most as f64) as u64));
        _ = write!(svg, "<line x1=\"{LEFT}\" x2=\"{}\" y1=\"{level}\" y2=\"{level}\"/>", x(1.0));
        _ = write!(svg, "<text x=\"{}\" y=\"{}\" text-anchor=\"end\">{bytes}</text>", LEFT - 6.0, level + 4.0);
        _ = write!(
            svg,
            "<text x=\"{}\" y=\"{}\" text-anchor=\"middle\">{:.3} ms</text>",
            x(part),
            y(0.0) + 20.0,
            part * duration * 1e3
        );
    }
    let point = |(time, bytes): &(std::time::Duration, u64)| {
        format!("{:.1},{:.1} ", x(time.as_secs_f64() / duration), y(*bytes as f64 / most as f64))
    };
    let points: String = samples.iter().map(point).collect();
    format!("{svg}<polygon points=\"{LEFT},{base} {points}{},{base}\"/></svg>", x(1.0), base = y(0.0))
}

fn facts(line: &Line) -> String {
    let loops = line.loop_texts().into_iter().map(|text| format!("<div class=\"loop\">{}</div>", escaped(&text)));
    let notes =
        line.notes.iter().map(|note| format!("<div class=\"{}\">{}</div>", note.treatment, escaped(&note.to_string())));
    loops.chain(notes).collect()
}

fn listing(file: &str, source: &[String], lines: &BTreeMap<u32, Line>) -> String {
    let mut html = format!("<h3>{}</h3><table>", escaped(file));
    let mut previous = None;
    let near = lines.keys().flat_map(|&number| number.saturating_sub(CONTEXT)..=number + CONTEXT);
    for number in near.collect::<std::collections::BTreeSet<_>>() {
        let (code, line) = ((number as usize).checked_sub(1).and_then(|index| source.get(index)), lines.get(&number));
        if code.is_none() && line.is_none() {
            continue;
        }
        if previous.replace(number).is_some_and(|previous| previous + 1 < number) {
            html += "<tr><th>⋮</th><td></td><td></td></tr>";
        }
        let label = if number == 0 { String::new() } else { number.to_string() };
        let (class, code) = (if line.is_some() { "noted" } else { "plain" }, escaped(code.map_or("", String::as_str)));
        _ = write!(
            html,
            "<tr class=\"{class}\"><th>{label}</th><td><code>{code}</code></td><td>{}</td></tr>",
            line.map_or(String::new(), facts)
        );
    }
    html + "</table>"
}

pub fn page(gradients: &[Explained]) -> String {
    let mut html = format!(
        "<!doctype html>\n<html lang=\"en\"><meta charset=\"utf-8\"><meta name=\"viewport\" content=\"width=device-width\">\
         <title>adjoin explain</title><style>{}</style><body>",
        include_str!("page.css")
    );
    for gradient in gradients {
        _ = write!(html, "<h2>Gradient of <code>{}</code></h2><p>{}</p>", escaped(&gradient.title), gradient.summary());
        for declaration in &gradient.report.declarations {
            _ = write!(html, "<p>{}</p>", escaped(declaration));
        }
        html += &gradient
            .measured
            .as_ref()
            .map_or("<p>Run with <code>--at</code> for a chart of tape memory over time.</p>".to_owned(), chart);
        html.extend(gradient.files().iter().map(|(file, lines)| listing(file, &gradient.source_lines(file), lines)));
    }
    html + "</body></html>\n"
}
