//! Derivatives of MPI programs, on ranks that share this machine's memory.

mod common;

use common::{Scratch, assert_within, blocks};

const MPICC: &str = "OMPI_CC=clang-22 mpicc $(adjoin flags clang)";
const RANKS: [u32; 3] = [1, 2, 4];
/// A multiple of the periods with which the programs vary roots, budgets and delays.
const ROUNDS: u32 = 24;
const BOTH: &[&str] = &["-O2", "-O0 -DSINGLE"];

fn mpirun(ranks: u32) -> String {
    format!("\"$ROOT/scripts/mpirun-here\" {ranks} ./a.out")
}

/// Runs a program of `tests/mpi`, which compares each of its functions with a serial one in both modes.
#[track_caller]
fn check(program: &str, builds: &[&str], checkpointed: &[&str]) {
    let scratch = Scratch::with(&[]);
    for flags in builds {
        let built = scratch.run(&format!("{MPICC} {flags} -g -Rpass=adjoin \"$ROOT/tests/mpi/{program}\" -lm"));
        let source = std::fs::read_to_string(format!("{}/tests/mpi/{program}", common::ROOT)).unwrap();
        for header in checkpointed {
            let line = source.lines().position(|line| line.contains(header)).unwrap() + 1;
            let is_about_it =
                |remark: &str| remark.contains(&format!("{program}:{line}:")) && remark.contains("checkpointed");
            assert!(built.stderr.lines().any(is_about_it), "`{header}` is not checkpointed: {built}");
        }
        built.succeeds();
        for ranks in RANKS {
            let outcome = scratch.run(&format!("{} {ROUNDS}", mpirun(ranks)));
            assert!(outcome.says_right(), "{flags}: {outcome}");
        }
    }
}

#[test]
fn sends_and_receives() {
    check("messages.c", BOTH, &[]);
}

#[test]
fn collectives() {
    check("collectives.c", BOTH, &[]);
}

#[test]
fn ranks_checkpoint_a_loop_each_in_its_own_way() {
    check(
        "time_loops.c",
        BOTH,
        &["for (int step = 0, done = 0;", "EACH(step, STEPS + round_number % 2) {", "step = 0;; step++"],
    );
}

#[test]
fn derivatives_keep_to_communicators_of_their_own() {
    let scratch = Scratch::with(&[]);
    scratch.run(&format!("{MPICC} -O1 \"$ROOT/tests/mpi/communicators.c\" -lm")).succeeds();
    assert!(scratch.run(&format!("{} 2", mpirun(3))).says_right());
}

#[test]
fn one_end_outside_a_derivative_stops_the_program_and_a_late_one_does_not() {
    let scratch = Scratch::with(&[]);
    scratch.run(&format!("{MPICC} -O1 \"$ROOT/tests/mpi/one_sided.c\"")).succeeds();
    for arguments in ["rp message", "pr message", "fp message", "rf collective"] {
        let outcome = scratch.run(&format!("{} {arguments}", mpirun(2)));
        assert!(outcome.status != Some(0) && outcome.stderr.contains("adjoin: only one end"), "{arguments}: {outcome}");
    }
    assert_eq!(scratch.run(&format!("{} rr message late", mpirun(2))).numbers(), [3.0]);
}

#[test]
fn classes_vectors_and_templates() {
    check("objects.cpp", &["-O1 -lstdc++"], &[]);
}

#[test]
fn the_waveform_example_has_one_gradient_and_recovers_its_model() {
    let scratch = Scratch::with(&[]);
    scratch.run(&format!("{MPICC} -O2 \"$ROOT/examples/waveform/invert.c\" -lm")).succeeds();
    let gradient =
        |budget, ranks| scratch.run(&format!("ADJOIN_TAPE_BUDGET={budget} {} --gradient", mpirun(ranks))).numbers();
    let alone = gradient("1G", 1);
    assert!(alone.iter().any(|&slope| slope.abs() > 1e-3));
    for (budget, ranks) in [("1G", 2), ("1G", 4), ("1M", 2)] {
        assert_within(1e-12, &gradient(budget, ranks), &alone);
    }
    let table = scratch.run(&format!("{} rock.svg", mpirun(1))).numbers();
    let [.., misfit, model_error] = table[..] else { panic!("{table:?}") };
    assert!(misfit < 1e-3 * table[1] && model_error < 0.1, "{table:?}");
    assert!(scratch.read("rock.svg").ends_with("</svg>\n"));
}

#[test]
fn the_reverse_sweep_sends_as_much_as_the_primal_whatever_the_budget() {
    let scratch = Scratch::with(&[]);
    scratch
        .run(&format!("{MPICC} -O2 \"$ROOT\"/benches/parallel/waveform.c \"$ROOT\"/benches/parallel/traffic.c -lm"))
        .succeeds();
    let (side, shots, steps) = (24, 4, 60);
    for budget in ["1G", "64K"] {
        let traffic =
            &scratch.run(&format!("ADJOIN_TAPE_BUDGET={budget} {} {side} {steps}", mpirun(2))).json()["traffic"];
        assert_eq!(traffic["primal"]["message_bytes"], 2 * steps * side * shots * 8);
        assert_eq!(traffic["reverse"], traffic["primal"]);
    }
}

/// A program in which each rank takes the gradient of a function of `double *x` with this body.
fn program_of(body: &str) -> Scratch {
    let source = format!(
        "#include <adjoin.h>\n#include <mpi.h>\n#include <stdio.h>\n#define WORLD MPI_COMM_WORLD\nvoid finish(MPI_Request *);
        static double f(double *x) {{ MPI_Request request; double y = 0; int n = 1, done; {body}; return x[0] * x[1] + y * n; }}
        int main(void) {{
          double x[2] = {{2, 3}}, dx[2] = {{0}};
          MPI_Init(NULL, NULL);
          __adjoin_autodiff((void *)f, x, dx);
          printf(\"%g %g\\n\", dx[0], dx[1]);
          return MPI_Finalize();
        }}"
    );
    Scratch::with(&[("p.c", &source)])
}

#[test]
fn other_calls_on_active_data_are_refused_by_name() {
    let send = "MPI_Isend(x, 1, MPI_DOUBLE, 0, 0, WORLD, &request)";
    let cases = [
        ("MPI_Scan(x, &y, 1, MPI_DOUBLE, MPI_SUM, WORLD)".to_owned(), "`MPI_Scan`, which has no derivative"),
        ("MPI_Ssend(x, 1, MPI_DOUBLE, 0, 0, WORLD)".to_owned(), "`MPI_Ssend`, which has no derivative"),
        ("MPI_Allreduce(x, &y, 1, MPI_DOUBLE, MPI_PROD, WORLD)".to_owned(), "`MPI_Allreduce`, whose operation"),
        ("MPI_Allreduce(MPI_IN_PLACE, x, 1, MPI_DOUBLE_INT, MPI_MAXLOC, WORLD)".to_owned(), "`MPI_Allreduce`, whose"),
        (
            "MPI_Datatype pair; MPI_Type_contiguous(2, MPI_DOUBLE, &pair); MPI_Bcast(x, 1, pair, 0, WORLD)".to_owned(),
            "`MPI_Bcast`, whose datatype",
        ),
        (
            "struct { long id; double x; } s = {1, *x}; MPI_Bcast(&s, sizeof s, MPI_BYTE, 0, WORLD); y = s.x"
                .to_owned(),
            "`MPI_Bcast` takes active floats as bytes",
        ),
        (
            "_Pragma(\"omp parallel\") MPI_Bcast(x, 2, MPI_DOUBLE, 0, WORLD)".to_owned(),
            "MPI is called inside a parallel region",
        ),
        ("MPI_Bcast(x, 2, MPI_INT64_T, 0, WORLD)".to_owned(), "`MPI_Bcast` takes active floats as another type"),
        ("MPI_Get(&y, 1, MPI_DOUBLE, 0, 0, 1, MPI_DOUBLE, MPI_WIN_NULL)".to_owned(), "`MPI_Get`"),
        (
            "static double *window; MPI_Aint size; if (!window) MPI_Win_shared_query(MPI_WIN_NULL, 0, &size, &done, &window);
             window[0] = *x; MPI_Barrier(WORLD); y = window[1]"
                .to_owned(),
            "may be a window of `MPI_Win_shared_query`",
        ),
        (format!("{send}; MPI_Test(&request, &done, MPI_STATUS_IGNORE)"), "`MPI_Test` may be given the request"),
        (format!("{send}; finish(&request)"), "`finish` may be given the request"),
        (format!("{send}; MPI_Probe(0, 0, WORLD, MPI_STATUS_IGNORE)"), "`MPI_Probe` has no derivative here"),
    ];
    for (body, message) in cases {
        program_of(&body).run(&format!("{MPICC} -fopenmp -c p.c")).fails_with(&[
            "error: adjoin: ",
            message,
            "\n  fix: ",
        ]);
    }
}

#[test]
fn other_calls_on_inactive_data_are_simply_made() {
    let scratch = program_of(
        "int five = 5; double rate = 2, product;
        MPI_Irecv(&n, 1, MPI_INT, 0, 0, WORLD, &request);
        MPI_Ssend(&five, 1, MPI_INT, 0, 0, WORLD);
        do MPI_Test(&request, &done, MPI_STATUS_IGNORE); while (!done);
        MPI_Allreduce(&rate, &product, 1, MPI_DOUBLE, MPI_PROD, WORLD);
        MPI_Ibarrier(WORLD, &request);
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        __adjoin_call_inactive((void *)MPI_Scan, MPI_IN_PLACE, &product, 1, MPI_DOUBLE, MPI_SUM, WORLD);
        MPI_Allreduce(x, &y, 1, MPI_DOUBLE, MPI_SUM, WORLD);
        y *= product * (MPI_Wtime() >= 0)",
    );
    assert_eq!(scratch.run(&format!("{MPICC} p.c && {}", mpirun(1))).numbers(), [13.0, 2.0]);
}

#[test]
fn what_shows_only_at_run_time_stops_the_program() {
    let cases = [
        ("MPI_Isend(x, 1, MPI_DOUBLE, 0, 0, WORLD, &request)", "did not wait for it"),
        ("MPI_Bcast(x, -1, MPI_DOUBLE, 0, WORLD)", "negative count"),
    ];
    for (body, message) in cases {
        let outcome = program_of(body).run(&format!("{MPICC} p.c && {}", mpirun(1)));
        assert!(outcome.status != Some(0) && outcome.stderr.contains(message), "{outcome}");
    }
}

#[test]
fn the_sample_in_the_manual() {
    let about_mpi = |language| {
        let mut blocks = blocks(include_str!("../docs/parallel.md"), language).into_iter();
        blocks.find(|block| block.contains("mpi.h") || block.contains("mpicc")).unwrap()
    };
    let transcript = about_mpi("console").replace("mpirun -n 2 ./a.out", &mpirun(2));
    Scratch::with(&[("norm.c", about_mpi("c"))]).replay(&transcript);
}
