//! Times the gradient of each program in `workloads/`, beside its adjoint written by hand and a peer plugin,
//! and then its twin in `rust/`.
//!
//! Each program checks its own gradient, and prints its timings as one line of JSON.

mod chart;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use anyhow::{Context, Result, ensure};
use clap::Parser;

const WORKLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/workloads");
const RUST_WORKLOADS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/rust");
const PLUGIN: &str = env!("CARGO_BIN_EXE_adjoin-plugin");
const FLAGS: [&str; 3] = ["-O3", "-march=native", "-fno-math-errno"];

#[derive(Parser)]
struct Arguments {
    /// Another LLVM 22 plugin that serves `__enzyme_autodiff`
    #[arg(long)]
    peer: Option<PathBuf>,
    /// Multiplies the work
    #[arg(long, default_value_t = 1)]
    scale: u32,
    /// How often to run each build. They take turns, so that a busy moment does not count against one alone
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// The workloads to run
    #[arg(long, default_value = "*")]
    only: glob::Pattern,
    /// Run the programs in this folder of `workloads/` instead. They have no adjoints by hand
    #[arg(long, value_parser = ["applications", "further", "second"])]
    set: Option<String>,
    /// The mode to time. Forward mode has no derivatives by hand
    #[arg(long, default_value = "reverse", value_parser = ["reverse", "forward"])]
    mode: String,
    /// Also draw the costs, as an SVG file
    #[arg(long)]
    chart: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

/// One way to get the gradients: a column of the table.
struct Contender {
    name: &'static str,
    folder: PathBuf,
    plugin: Option<PathBuf>,
    is_forward: bool,
}

/// The best of one program's runs.
#[derive(Clone, Copy)]
struct Timing {
    primal_seconds: f64,
    gradient_seconds: f64,
    extra_mib: f64,
}

const UNMEASURED: Timing = Timing { primal_seconds: f64::INFINITY, gradient_seconds: f64::INFINITY, extra_mib: 0.0 };

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let folder = &Path::new(WORKLOADS).join(arguments.set.as_deref().unwrap_or_default());
    let is_forward = arguments.mode == "forward";
    let mut contenders =
        vec![Contender { name: "adjoin", folder: folder.into(), plugin: Some(PLUGIN.into()), is_forward }];
    if !is_forward && arguments.set.is_none() {
        contenders.push(Contender { name: "by hand", folder: folder.join("by_hand"), plugin: None, is_forward });
    }
    if let Some(peer) = &arguments.peer {
        let peer = peer.canonicalize().with_context(|| format!("cannot find the peer {}", peer.display()))?;
        let name = if peer.to_string_lossy().contains("Enzyme") { "Enzyme" } else { "other" };
        contenders.push(Contender { name, folder: folder.into(), plugin: Some(peer), is_forward });
    }
    let sources = sources(folder, &arguments.only)?;

    println!("Time for value and derivative over time for the value, and growth of peak resident memory.\n");
    print_row("workload", contenders.iter().map(|contender| contender.name.to_owned()));
    let (mut costs, mut rows) = (vec![Vec::new(); contenders.len()], Vec::new());
    for source in &sources {
        let timings = measure(source, &contenders, &arguments)?;
        // One primal time for all, since the builds share that code.
        let primal = timings.iter().flatten().map(|timing| timing.primal_seconds).fold(f64::INFINITY, f64::min);
        let cells = timings.iter().zip(&mut costs).map(|(timing, costs)| {
            let Some(timing) = timing else { return "-".to_owned() };
            let cost = timing.gradient_seconds / primal;
            costs.push(cost);
            format!("{cost:.2}x {:7.1} MiB", timing.extra_mib)
        });
        let name = source.with_extension("").display().to_string();
        print_row(&name, cells);
        rows.push((name, timings.iter().map(|timing| Some(timing.as_ref()?.gradient_seconds / primal)).collect()));
    }

    let mean = |costs: &Vec<f64>| {
        (costs.len() == sources.len()).then(|| (costs.iter().map(|c| c.ln()).sum::<f64>() / costs.len() as f64).exp())
    };
    let means: Vec<_> = costs.iter().map(mean).collect();
    print_row("geometric mean", means.iter().map(|mean| mean.map_or("-".to_owned(), |m| format!("{m:.2}x {:11}", ""))));
    if let ([Some(own), .., Some(peer)], Some(_)) = (&means[..], &arguments.peer) {
        println!("\nThe other plugin's derivatives take {:.2} times as long as adjoin's.", peer / own);
    }
    ensure!(means[0].is_some(), "adjoin failed on some workloads");
    if let Some(path) = &arguments.chart {
        rows.push(("geometric mean".to_owned(), means));
        let names: Vec<_> = contenders.iter().map(|contender| contender.name).collect();
        std::fs::write(path, chart::draw(&names, &rows)).with_context(|| format!("cannot write {}", path.display()))?;
    }
    if is_forward { Ok(()) } else { compare_with_rust(&sources, &costs[0], &arguments) }
}

/// Prints the cost of each workload that has a Rust version, and its ratio to the cost in C or C++.
fn compare_with_rust(sources: &[PathBuf], costs: &[f64], &Arguments { scale, rounds, .. }: &Arguments) -> Result<()> {
    let twin = |source: &Path| Path::new(RUST_WORKLOADS).join("src/bin").join(source.with_extension("rs"));
    for (row, (source, cost_in_c)) in sources.iter().zip(costs).filter(|(source, _)| twin(source).exists()).enumerate()
    {
        if row == 0 {
            println!();
            print_row("workload", ["in Rust", "over C's cost"].map(str::to_owned).into_iter());
        }
        let name = source.with_extension("").display().to_string();
        let program = build_rust(&name)?;
        let timing = (0..rounds).try_fold(UNMEASURED, |best, _| improve(best, &program, scale))?;
        let cost = timing.gradient_seconds / timing.primal_seconds;
        let cells = [format!("{cost:.2}x {:7.1} MiB", timing.extra_mib), format!("{:.2}", cost / cost_in_c)];
        print_row(&name, cells.into_iter());
    }
    Ok(())
}

fn build_rust(name: &str) -> Result<PathBuf> {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("rust-workloads");
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--quiet", "--locked", "--release", "--bin", name, "--target-dir"]).arg(&target);
    cargo.envs([("RUSTC_WORKSPACE_WRAPPER", env!("CARGO_BIN_EXE_adjoin")), ("RUSTFLAGS", "-Ctarget-cpu=native")]);
    succeed(cargo.current_dir(RUST_WORKLOADS))?;
    Ok(target.join("release").join(name))
}

/// The file names of the chosen workloads.
fn sources(folder: &Path, only: &glob::Pattern) -> Result<Vec<PathBuf>> {
    let mut sources = Vec::new();
    for entry in folder.read_dir()? {
        let name = PathBuf::from(entry?.file_name());
        if adjoin::Language::of(&name).is_some() && only.matches_path(&name.with_extension("")) {
            sources.push(name);
        }
    }
    sources.sort();
    ensure!(!sources.is_empty(), "no workload matches {only}");
    Ok(sources)
}

/// One timing for each contender, or none where it has no such program, or fails.
fn measure(
    source: &Path,
    contenders: &[Contender],
    &Arguments { scale, rounds, .. }: &Arguments,
) -> Result<Vec<Option<Timing>>> {
    let scratch = tempfile::tempdir()?;
    let program = |contender: &Contender| scratch.path().join(contender.name);
    let attempt = |contender: &Contender, outcome: Result<Timing>| {
        outcome.inspect_err(|error| eprintln!("{} with {}: {error:#}", source.display(), contender.name)).ok()
    };
    let prepare = |contender: &Contender| {
        let source = Some(contender.folder.join(source)).filter(|source| source.exists())?;
        attempt(contender, build(&source, contender, &program(contender)).map(|()| UNMEASURED))
    };
    let mut timings: Vec<_> = contenders.iter().map(prepare).collect();
    for _ in 0..rounds {
        for (contender, timing) in contenders.iter().zip(&mut timings) {
            *timing = timing.and_then(|best| attempt(contender, improve(best, &program(contender), scale)));
        }
    }
    Ok(timings)
}

fn build(source: &Path, contender: &Contender, program: &Path) -> Result<()> {
    let is_cpp = adjoin::Language::of(source) == Some(adjoin::Language::Cpp);
    let mut command = Command::new(if is_cpp { "clang++-22" } else { "clang-22" });
    command.args(is_cpp.then_some("-std=c++17")).args(FLAGS);
    command.args(contender.is_forward.then(|| format!("-include{WORKLOADS}/forward.h")));
    command.args(contender.plugin.as_ref().map(|plugin| format!("-fpass-plugin={}", plugin.display())));
    succeed(command.arg(source).args(["-lm", "-o"]).arg(program)).map(drop)
}

/// Runs the program once more.
fn improve(best: Timing, program: &Path, scale: u32) -> Result<Timing> {
    let report: serde_json::Value =
        serde_json::from_slice(&succeed(Command::new(program).arg(scale.to_string()))?.stdout)?;
    let field = |name: &str| report[name].as_f64().with_context(|| format!("the report has no {name}"));
    Ok(Timing {
        primal_seconds: best.primal_seconds.min(field("primal_s")?),
        gradient_seconds: best.gradient_seconds.min(field("gradient_s")?),
        extra_mib: best.extra_mib.max(field("extra_kib")? / 1024.0),
    })
}

fn succeed(command: &mut Command) -> Result<Output> {
    let output = command.output().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let printed = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes)).concat();
    ensure!(output.status.success(), "{}\n{:.2000}", output.status, printed.trim_end());
    Ok(output)
}

fn print_row(label: &str, cells: impl Iterator<Item = String>) {
    let row = cells.fold(format!("{label:16}"), |row, cell| format!("{row}{cell:>22}"));
    println!("{}", row.trim_end());
}
