//! Times the programs in `parallel/` on one core and on two, and compares the speed-ups of value and gradient.
//!
//! Each program checks its own gradient, and prints its timings as one line of JSON.

use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::Parser;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");
const PLUGIN: &str = env!("CARGO_BIN_EXE_adjoin-plugin");
const FLAGS: &str = "-O3 -march=native -fno-math-errno";

/// Shell commands, which are run in the checkout.
struct Benchmark {
    name: &'static str,
    /// Ends with the compiler's arguments.
    build: &'static str,
    /// Starts `$PROGRAM` on `$CORES` cores.
    run: &'static str,
}

/// For one core and for two, the seconds that the value and the gradient take.
type Round = [[f64; 2]; 2];

const ON_THREADS: &str = r#"OMP_NUM_THREADS=$CORES OMP_PROC_BIND=true "$PROGRAM""#;

const BENCHMARKS: &[Benchmark] = &[
    Benchmark { name: "gmm", build: "clang-22 -fopenmp benches/parallel/gmm.c", run: ON_THREADS },
    Benchmark { name: "wave", build: "clang-22 -fopenmp benches/parallel/wave.c", run: ON_THREADS },
    Benchmark {
        name: "waveform",
        build: "OMPI_CC=clang-22 mpicc -Ibindings/c benches/parallel/waveform.c benches/parallel/traffic.c",
        run: r#"scripts/mpirun-here $CORES "$PROGRAM""#,
    },
];

#[derive(Parser)]
struct Arguments {
    /// The benchmarks to run
    #[arg(long, default_value = "*")]
    only: glob::Pattern,
    /// How often to run each. One core and two take turns, and medians count.
    #[arg(long, default_value_t = 15, value_parser = clap::value_parser!(u32).range(1..))]
    rounds: u32,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let arguments = Arguments::parse();
    let chosen: Vec<_> = BENCHMARKS.iter().filter(|benchmark| arguments.only.matches(benchmark.name)).collect();
    ensure!(!chosen.is_empty(), "no benchmark matches {}", arguments.only);
    println!("Milliseconds on one core and on two, the speed-ups, and the gradient's speed-up over the value's.\n");
    println!("{:10}{:>27}{:>27}{:>8}", "", "value", "value and gradient", "ratio");
    for benchmark in chosen {
        let (rounds, traffic) =
            measure(benchmark, arguments.rounds).with_context(|| format!("in {}", benchmark.name))?;
        // A round's times are taken close together, so their ratios hold even if the machine's speed drifts.
        let median = |figure: &dyn Fn(&Round) -> f64| {
            let mut figures: Vec<_> = rounds.iter().map(figure).collect();
            figures.sort_by(f64::total_cmp);
            figures[figures.len() / 2]
        };
        let speed_up = |round: &Round, at: usize| round[0][at] / round[1][at];
        let cell = |at: usize| {
            let [one, two] = [0, 1].map(|cores| 1e3 * median(&|round| round[cores][at]));
            format!("{one:9.2} {two:9.2} {:6.2}x", median(&|round| speed_up(round, at)))
        };
        let ratio = median(&|round| speed_up(round, 1) / speed_up(round, 0));
        println!("{:10}{}{}{ratio:8.2}", benchmark.name, cell(0), cell(1));
        for (sweep, counts) in traffic.as_object().into_iter().flatten() {
            println!("{:10}the {sweep} sweep sends {counts}", "");
        }
    }
    Ok(())
}

/// Also gives what two ranks send.
fn measure(benchmark: &Benchmark, count: u32) -> Result<(Vec<Round>, serde_json::Value)> {
    let scratch = tempfile::tempdir()?;
    let program = scratch.path().join(benchmark.name);
    shell(&format!(r#"{} {FLAGS} -fpass-plugin="$PLUGIN" -lm -o "$PROGRAM""#, benchmark.build), &program, 1)?;
    let (mut rounds, mut traffic) = (vec![Round::default(); count as usize], serde_json::Value::Null);
    for round in &mut rounds {
        for (cores, times) in (1..).zip(round) {
            let report: serde_json::Value = serde_json::from_str(&shell(benchmark.run, &program, cores)?)?;
            traffic = report["traffic"].clone();
            for (name, time) in ["primal_s", "gradient_s"].into_iter().zip(times) {
                *time = report[name].as_f64().with_context(|| format!("the report has no {name}"))?;
            }
        }
    }
    Ok((rounds, traffic))
}

fn shell(command: &str, program: &Path, cores: u32) -> Result<String> {
    let mut shell = Command::new("sh");
    shell.args(["-ec", command]).current_dir(ROOT);
    let output = shell.env("PLUGIN", PLUGIN).env("PROGRAM", program).env("CORES", cores.to_string()).output()?;
    let [printed, errors] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes).into_owned());
    ensure!(output.status.success(), "`{command}` failed\n{printed}{errors:.2000}");
    Ok(printed)
}
