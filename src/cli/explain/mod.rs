//! `adjoin explain`: what a gradient keeps on its tape, by source line.

mod html;

use std::collections::BTreeMap;
use std::fmt::Write as _;
use std::io::{self, Write};
use std::path::PathBuf;

use adjoin::{Location, LoopReport, Note, Obstacle, Profile, Report};
use anyhow::{Result, ensure};
use clap::Args;
use serde_json::{Value as Json, json};

use crate::arguments::Input;
use crate::json::Point;
use crate::output::{PendingFile, spare_inputs};
use crate::process::{Stage, enter, reserve_stdout};

#[derive(Args)]
#[command(after_help = "Without --fn, explains the __adjoin_* and __enzyme_* calls in the file.")]
pub struct Explain {
    #[command(flatten)]
    input: Input,
    /// Also run the gradient at this point, as `adjoin run` does, and measure its tape
    #[arg(long, value_name = "JSON", requires = "function")]
    at: Option<String>,
    /// Print JSON
    #[arg(long, conflicts_with = "html")]
    json: bool,
    /// Write a page with the annotated source, to OUT or to standard output
    #[arg(long, value_name = "OUT", num_args = 0..=1, default_missing_value = "-")]
    html: Option<PathBuf>,
}

struct Measured {
    peak: u64,
    profile: Profile,
}

struct Explained {
    title: String,
    report: Report,
    measured: Option<Measured>,
    folders: Vec<PathBuf>,
}

/// What is said about one line.
#[derive(Default)]
struct Line<'a> {
    /// Each with the bytes that it was measured to tape.
    loops: Vec<(&'a LoopReport, Option<u64>)>,
    notes: Vec<&'a Note>,
}

/// Code without debug info is filed under its function's name, at line zero.
type Files<'a> = BTreeMap<&'a str, BTreeMap<u32, Line<'a>>>;

fn size(bytes: u64) -> String {
    match [("GiB", 30), ("MiB", 20), ("KiB", 10)].into_iter().find(|(_, shift)| bytes >> shift > 0) {
        Some((unit, shift)) => format!("{:.1} {unit}", bytes as f64 / f64::from(1 << shift)),
        None => format!("{bytes} B"),
    }
}

fn line_of<'a, 'b>(files: &'b mut Files<'a>, location: &'a Option<Location>, function: &'a str) -> &'b mut Line<'a> {
    let (file, line) = location.as_ref().map_or((function, 0), |at| (&at.file, at.line));
    files.entry(file).or_default().entry(line).or_default()
}

impl Explained {
    /// A source is named from the folder in which it was compiled.
    fn source_path(&self, file: &str) -> PathBuf {
        self.folders.iter().map(|folder| folder.join(file)).find(|path| path.is_file()).unwrap_or(file.into())
    }

    /// None if the source has moved.
    fn source_lines(&self, file: &str) -> Vec<String> {
        let text = std::fs::read(self.source_path(file)).unwrap_or_default();
        String::from_utf8_lossy(&text).trim_start_matches('\u{feff}').lines().map(str::to_owned).collect()
    }
}

impl Line<'_> {
    fn loop_texts(&self) -> Vec<String> {
        let mut texts = Vec::new();
        for (report, taped) in &self.loops {
            texts.push(match taped.filter(|&bytes| bytes > 0) {
                Some(bytes) => format!("{report}; measured {} in all", size(bytes)),
                None => report.to_string(),
            });
            texts.extend(report.obstacles.iter().map(ToString::to_string));
        }
        texts.dedup();
        texts
    }
}

impl Explained {
    fn taped_by(&self, index: usize) -> Option<u64> {
        self.measured.as_ref()?.profile.loop_bytes.get(index).copied()
    }

    fn files(&self) -> Files<'_> {
        let mut files = Files::new();
        for (index, report) in self.report.loops.iter().enumerate() {
            line_of(&mut files, &report.location, &report.function).loops.push((report, self.taped_by(index)));
        }
        for note in self.report.notes.iter() {
            line_of(&mut files, &note.location, &note.function).notes.push(note);
        }
        files
    }

    fn summary(&self) -> String {
        let peak =
            self.measured.as_ref().map_or(String::new(), |measured| format!(", measured peak {}", size(measured.peak)));
        format!("{} active operations, {} values stored{peak}", self.report.active_operations, self.report.tape_slots)
    }

    fn text(&self) -> String {
        let mut text = format!("{}: {}\n", self.title, self.summary());
        for declaration in &self.report.declarations {
            _ = writeln!(text, "    {declaration}");
        }
        for (file, lines) in self.files() {
            let source = self.source_lines(file);
            for (number, line) in lines {
                _ = match (number as usize).checked_sub(1) {
                    Some(index) => {
                        writeln!(text, "\n{file}:{number}: {}", source.get(index).map_or("", |code| code.trim()))
                    }
                    None => writeln!(text, "\n{file}, without a line:"),
                };
                let facts = line.loop_texts().into_iter().chain(line.notes.iter().map(ToString::to_string));
                for fact in facts {
                    _ = writeln!(text, "    {fact}");
                }
            }
        }
        text
    }

    fn json(&self) -> Json {
        let file = |location: &Option<Location>| location.as_ref().map(|at| at.file.clone());
        let line = |location: &Option<Location>| location.as_ref().map(|at| at.line);
        let of_obstacle = |obstacle: &Obstacle| {
            let (denied, why) = (obstacle.denied.to_string(), obstacle.cause.to_string());
            json!({ "denied": denied, "why": why, "file": file(&obstacle.location), "line": line(&obstacle.location) })
        };
        let of_loop = |(index, report): (usize, &LoopReport)| {
            json!({
                "function": report.function, "file": file(&report.location), "line": line(&report.location), "depth": report.depth,
                "schedule": report.schedule.to_string(), "bytes_per_iteration": report.bytes, "why": report.arrangement,
                "obstacles": report.obstacles.iter().map(of_obstacle).collect::<Vec<_>>(),
                "measured_bytes": self.taped_by(index),
            })
        };
        let of_note = |note: &Note| {
            json!({
                "function": note.function, "file": file(&note.location), "line": line(&note.location),
                "treatment": note.treatment.to_string(), "count": note.count, "bytes": note.bytes, "why": note.reason,
            })
        };
        let of_measured = |measured: &Measured| {
            let samples = measured
                .profile
                .samples
                .iter()
                .map(|(time, bytes)| json!({ "seconds": time.as_secs_f64(), "bytes": bytes }));
            json!({ "peak_bytes": measured.peak, "samples": samples.collect::<Vec<_>>() })
        };
        json!({
            "name": self.title,
            "active_operations": self.report.active_operations,
            "declarations": self.report.declarations,
            "loops": self.report.loops.iter().enumerate().map(of_loop).collect::<Vec<_>>(),
            "values": self.report.notes.iter().map(of_note).collect::<Vec<_>>(),
            "measured": self.measured.as_ref().map(of_measured),
        })
    }
}

fn gather(arguments: &Explain) -> Result<(Vec<Explained>, Box<dyn Write>)> {
    let input = &arguments.input;
    let point = arguments.at.as_deref().map(Point::read).transpose()?;
    let mut module = point.as_ref().map_or_else(|| input.load(), |point| input.load_at(point))?;
    let folders = module.source_folders();
    if let Some(page) = &arguments.html {
        let point = arguments.at.as_deref().map_or(Vec::new(), crate::json::files_named);
        spare_inputs(page, module.files_read().iter().chain(&point))?;
    }
    let Some(function) = &input.function else {
        let reports = module.resolve_requests(input.options())?;
        ensure!(!reports.is_empty(), "{} asks for no derivative; name a function with --fn", input.file.display());
        let explained = |report: Report| Explained {
            title: adjoin::demangle(&report.function),
            report,
            measured: None,
            folders: folders.clone(),
        };
        return Ok((reports.into_iter().map(explained).collect(), Box::new(io::stdout())));
    };
    let mut request = input.request(&module)?;
    request.name = "__adjoin_gradient_to_explain".to_owned();
    request.options.profile = arguments.at.is_some();
    let derivative = module.differentiate(&request)?;
    let mut explained =
        Explained { title: function.clone(), report: derivative.report().clone(), measured: None, folders };
    let stdout = reserve_stdout()?;
    if let Some(mut at) = point {
        at.fit(&derivative)?;
        let compiled = module.compile(&derivative)?;
        enter(Stage::Running);
        compiled.evaluate(&at.values, None)?;
        explained.measured = compiled.profile().map(|profile| Measured { peak: compiled.tape_peak() as u64, profile });
    }
    Ok((vec![explained], Box::new(stdout)))
}

pub fn explain(arguments: &Explain) -> Result<()> {
    let (gradients, mut stdout) = gather(arguments)?;
    let text = match &arguments.html {
        Some(path) if path.as_os_str() != "-" => {
            // The page shows the sources that the IR names.
            for gradient in &gradients {
                spare_inputs(path, gradient.files().into_keys().map(|file| gradient.source_path(file)))?;
            }
            return PendingFile::new(path, html::page(&gradients).into_bytes())?.commit();
        }
        Some(_) => html::page(&gradients),
        None if arguments.json => {
            format!("{}\n", json!({ "gradients": gradients.iter().map(Explained::json).collect::<Vec<_>>() }))
        }
        None => gradients.iter().map(Explained::text).collect::<Vec<_>>().join("\n"),
    };
    stdout.write_all(text.as_bytes())?;
    Ok(stdout.flush()?)
}
