//! The examples of docs/solvers.md, run as it says. Each compares its gradient with an independent one.

mod common;

use common::{Scratch, assert_within, blocks};

const PAGE: &str = include_str!("../docs/solvers.md");

fn commands_for(example: &str) -> &'static str {
    blocks(PAGE, "sh").into_iter().find(|block| block.contains(example)).unwrap()
}

/// Commands that find the examples, and SUNDIALS where `make slow-test` unpacks it, in case it is not installed.
fn beside_sundials() -> String {
    let unpacked = concat!(env!("CARGO_TARGET_TMPDIR"), "/sundials/usr");
    format!(
        r#"export C_INCLUDE_PATH='{unpacked}/include' LIBRARY_PATH='{unpacked}/lib/x86_64-linux-gnu'
           ln -s "$ROOT/examples" examples"#
    )
}

/// The numbers on the last line that starts with `label`.
#[track_caller]
fn row(report: &str, label: &str) -> Vec<f64> {
    let line = report.lines().rev().find_map(|line| line.strip_prefix(label));
    line.unwrap_or_else(|| panic!("no {label:?} in {report}")).split(' ').filter_map(|word| word.parse().ok()).collect()
}

#[test]
fn diffsol_gets_the_sparsity_and_the_sensitivities_of_robertson() {
    // .ci/run builds the dependencies in this folder beforehand.
    let report = Scratch::with(&[])
        .build(concat!(
            r#"cd "$ROOT/examples/robertson"
               RUSTC_WORKSPACE_WRAPPER="$ADJOIN" cargo run -q --locked --target-dir '"#,
            env!("CARGO_TARGET_TMPDIR"),
            "/robertson'"
        ))
        .succeeds();
    assert_eq!(row(&report, "df/dy has"), [7.0]);
    for rate in ["k1", "k2", "k3"] {
        let [found, analytic] = row(&report, rate)[..] else { panic!("{report}") };
        assert_within(1e-5, &[found], &[analytic]);
    }
}

#[test]
fn cvodes_gets_its_own_sensitivities_from_generated_callbacks() {
    let commands = format!("{}\n{}", beside_sundials(), commands_for("cvodes"));
    let report = Scratch::with(&[]).run(&commands).succeeds();
    for method in ["forward:", "adjoint:"] {
        let [products, by_differences] = row(&report, method)[..] else { panic!("{report}") };
        assert!(products > 0.0 && by_differences == 0.0, "{report}");
    }
    for parameter in ["diffusion", "growth", "crowding"] {
        let [forward, adjoint, own] = row(&report, parameter)[..] else { panic!("{report}") };
        assert_within(1e-6, &[forward, adjoint], &[own, own]);
    }
}

#[test]
fn the_neural_ode_learns_a_pendulum_and_plots_it() {
    let scratch = Scratch::with(&[]);
    let copy = r#"mkdir -p examples/neural_ode && cp "$ROOT"/examples/neural_ode/*.* examples/neural_ode"#;
    let report = scratch.run_installed(&format!("{copy}\n{}", commands_for("neural_ode"))).succeeds();
    let [found, analytic] = row(&report, "slope along")[..] else { panic!("{report}") };
    assert_within(1e-8, &[found], &[analytic]);
    assert!(row(&report, "iteration")[0] < 2e-3 && row(&report, "loss from an unseen start")[0] < 2e-2, "{report}");

    // The loss, and five paths through 21 observations each.
    let plot = scratch.read("examples/neural_ode/neural_ode.svg");
    assert_eq!((plot.matches("<polyline").count(), plot.matches("<circle").count()), (6, 105));
}

/// Runs the README's commands for an example in C, and checks that it draws so many curves.
fn run_example(name: &str, curves: usize) -> String {
    let lines = blocks(include_str!("../README.md"), "sh").into_iter().flat_map(str::lines);
    let command = lines.into_iter().find(|line| line.contains(&format!("examples/{name}.c"))).unwrap();
    let scratch = Scratch::with(&[]);
    let report = scratch.run(&format!("{}\n{command}", beside_sundials())).succeeds();
    assert_eq!(scratch.read(&format!("{name}.svg")).matches("<polyline").count(), curves);
    report
}

#[test]
fn a_sparse_jacobian_makes_a_stiff_model_take_far_fewer_steps() {
    let report = run_example("brusselator", 2);
    let (plain, stiff) = (row(&report, "without it:"), row(&report, "with the Jacobian:"));
    assert_within(1e-4, &stiff[1..], &plain[1..]);
    assert!(10.0 * stiff[0] < plain[0], "{report}");
}

#[test]
fn ipopt_swings_a_pendulum_up() {
    let report = run_example("swing_up", 3);
    let [status, effort, defect] = row(&report, "status:")[..] else { panic!("{report}") };
    assert!(status == 0.0 && effort > 0.0 && defect < 1e-8, "{report}");
}

#[test]
fn a_fit_through_bounces_finds_the_true_ball() {
    assert_within(1e-6, &row(&run_example("bouncing_ball", 2), "fitted:"), &[9.81, 0.3, 0.85]);
}
