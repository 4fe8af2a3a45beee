//! OpenMP programs against their serial twins, and the refusals of other ways to run in parallel.

mod common;

use common::{Scratch, blocks};

const PAGE: &str = include_str!("../docs/parallel.md");
/// The tests share the cores with each other, so no thread may spin.
const SHARING_CORES: &str = "export OMP_WAIT_POLICY=passive KMP_BLOCKTIME=0 OMP_SCHEDULE=dynamic,3";
/// Archer tells ThreadSanitizer how libomp orders the threads.
const RACE_DETECTOR: &str = "export OMP_TOOL_LIBRARIES=$(clang-22 -print-file-name=libarcher.so)
                             export TSAN_OPTIONS=ignore_noninstrumented_modules=1";

/// Compiles a file of cases with each set of flags, and compares it with its serial twin.
///
/// Busy cores seldom run two threads at once. So one build also has ThreadSanitizer, which finds a race regardless.
fn compare(file: &str, variants: &[&str]) {
    let scratch = Scratch::with(&[]);
    let compile = |arguments: &str| format!(r#"clang-22 $(adjoin flags clang) -c "$ROOT"/tests/openmp/{arguments}"#);
    scratch.run(&[compile(&format!("{file} -o serial.o")), compile("compare.c -fopenmp -O1")].join("\n")).succeeds();
    for flags in variants {
        let link = format!("clang++-22 -fopenmp {flags} serial.o parallel.o compare.o -o compare");
        scratch.run(&[compile(&format!("{file} -o parallel.o -fopenmp {flags}")), link].join("\n")).succeeds();
        let (settings, rounds) = if flags.contains("sanitize") { (RACE_DETECTOR, 1) } else { ("", 10) };
        // The sizes give fewer iterations than threads, and many more.
        let runs = [format!("./compare {rounds} 3 37 200"), format!("ADJOIN_TAPE_BUDGET=1 ./compare {rounds} 37")];
        let report = scratch.run(&format!("{SHARING_CORES}\n{settings}\n{}", runs.join("\n"))).succeeds();
        assert!(!report.is_empty() && report.lines().all(|line| line.ends_with(": right")), "{flags}: {report}");
    }
}

#[test]
fn constructs() {
    compare("constructs.c", &["-O0 -g -fsanitize=thread", "-O2"]);
}

#[test]
fn sharing() {
    compare("sharing.c", &["-O1 -fsanitize=thread", "-O3 -march=native"]);
}

#[test]
fn time_loops() {
    compare("time_loops.c", &["-O0 -fsanitize=thread", "-O2"]);
}

#[test]
fn containers() {
    compare("containers.cpp", &["-O2"]);
}

/// Compiles `p.c` and runs it.
fn run(source: &str, settings: &str) -> common::Outcome {
    let scratch =
        Scratch::with(&[("p.c", &format!("#include <adjoin.h>\n#include <omp.h>\n#include <stdio.h>\n{source}"))]);
    scratch.run(&format!("clang-22 $(adjoin flags clang) -fopenmp -O2 -g p.c -lm\n{SHARING_CORES}\n{settings} ./a.out"))
}

#[test]
fn the_manual_can_be_followed() {
    Scratch::with(&[("roughness.c", blocks(PAGE, "c")[0])]).replay(blocks(PAGE, "console")[0]);
}

#[test]
fn the_budget_bounds_the_tapes_of_all_threads() {
    let source = r#"#include <math.h>
        enum { N = 1000, STEPS = 400 };
        static double around(const double *x) {
          double u[N] = {0};
          for (int t = 0; t < STEPS; t++)
        #pragma omp parallel for
            for (int i = 0; i < N; i++) u[i] = sin(u[i] + x[i]);
          return u[1] + u[N - 1];
        }
        static double inside(const double *x) {
          double total = 0;
        #pragma omp parallel reduction(+ : total)
          {
            double u = 0;
            for (int t = 0; t < N * STEPS; t++) u = sin(u + x[1]);
            total += u;
          }
          return total;
        }
        int main(void) {
          static double x[N] = {0, 0.5}, dx[N];
          __adjoin_autodiff(around, x, dx);
          printf("%zu ", __adjoin_tape_peak());
          __adjoin_autodiff(inside, x, dx);
          printf("%zu %.15g", __adjoin_tape_peak(), dx[1]);
        }"#;
    const BUDGET: f64 = (512 << 10) as f64;
    let [taped, bounded] =
        ["1G", "512K"].map(|budget| run(source, &format!("OMP_NUM_THREADS=2 ADJOIN_TAPE_BUDGET={budget}")).numbers());
    assert!(taped[..2].iter().all(|&peak| peak > 4.0 * BUDGET), "{taped:?}");
    assert!(bounded[..2].iter().all(|&peak| peak <= BUDGET), "{bounded:?}");
    common::assert_close(&bounded[2..], &taped[2..]);
}

#[test]
fn several_directions_at_once() {
    let source = r#"extern int adjoin_width;
        static void f(const double *x, double *y) {
        #pragma omp parallel for
          for (int i = 0; i < 8; i++) {
        #pragma omp atomic
            y[i % 2] += x[0] * x[1 + i % 2];
          }
        }
        int main(void) {
          double x[3] = {2, 3, 5}, y[2] = {0}, dx[2][3] = {0}, dy[2][2] = {{1, 0}, {0, 1}};
          __adjoin_autodiff(f, adjoin_width, 2, x, dx[0], dx[1], y, dy[0], dy[1]);
          for (int i = 0; i < 6; i++) printf("%g ", dx[i / 3][i % 3]);
          __adjoin_fwddiff(f, adjoin_width, 2, x, dx[0], dx[1], y, dy[0], dy[1]);
          for (int i = 0; i < 4; i++) printf("%g ", dy[i / 2][i % 2]);
        }"#;
    assert_eq!(run(source, "OMP_NUM_THREADS=4").numbers(), [12., 8., 0., 20., 0., 8., 209., 240., 240., 465.]);
}

#[test]
fn each_thread_of_a_region_takes_a_gradient_but_waits_for_no_other() {
    let source = |inside| {
        format!(
            r#"static double f(double x) {{
                 double sum = 0;
               #pragma omp {inside}
                 for (int i = 1; i <= 4; i++) sum += i * x * x;
                 return sum;
               }}
               int main(void) {{
                 double total = 0;
               #pragma omp parallel num_threads(3) reduction(+ : total)
                 total += __adjoin_autodiff(f, 1.0 + omp_get_thread_num());
                 printf("%g", total);
               }}"#
        )
    };
    assert_eq!(run(&source("parallel for reduction(+ : sum)"), "").numbers(), [120.0]);
    let stopped = run(&source("for"), "");
    assert!(stopped.status != Some(0) && stopped.stderr.contains("threads that it did not start"), "{stopped}");
}

/// Small whole numbers, so that every order of addition gives the same floats.
#[test]
fn single_precision_in_place_in_copies_and_atomically() {
    let source = r#"static void f(const float *x, float *y) {
        #pragma omp parallel for
          for (int i = 1; i < 63; i++) y[i] = x[i - 1] * x[i + 1];
        #pragma omp parallel for
          for (int i = 1; i < 63; i += 2) y[i] += y[0] * x[i];
        }
        int main(void) {
          float x[64], y[64] = {2}, dx[64] = {0}, dy[64];
          for (int i = 0; i < 64; i++) x[i] = i, dy[i] = 1;
          __adjoin_autodiff(f, x, dx, y, dy);
          printf("%g ", dy[0]);
          for (int i = 2; i < 62; i++) printf("%g ", dx[i]);
        }"#;
    let expected: Vec<_> = [962.0].into_iter().chain((2..62).map(|i| f64::from(2 * i + i % 2 * 2))).collect();
    assert_eq!(run(source, "OMP_NUM_THREADS=4").numbers(), expected);
}

#[test]
fn a_path_that_leaves_the_program_still_runs_its_regions() {
    let source = r#"#include <stdlib.h>
        static int count(int n) {
          int total = 0;
        #pragma omp parallel for reduction(+ : total) num_threads(2)
          for (int i = 0; i < n; i++) total += i;
          return total;
        }
        __attribute__((noinline)) static void leave(int code) { printf("%d", code), exit(0); }
        static double f(double x) {
          int total = 0;
          if (x < 0) {
        #pragma omp parallel for reduction(+ : total) num_threads(2)
            for (int i = 0; i < 4; i++) total += i;
            leave(total + count(5));
          }
          return x * count(3);
        }
        int main(void) { printf("%g ", __adjoin_autodiff(f, 1.0)), __adjoin_autodiff(f, -1.0); }"#;
    assert_eq!(run(source, "").numbers(), [3.0, 16.0]);
}

#[test]
fn a_region_may_hold_a_request_but_has_no_second_derivative() {
    let source = |function| {
        format!(
            r#"static double cube(double x) {{ return x * x * x; }}
               static double slopes(double x) {{
                 double sum = 0;
               #pragma omp parallel for reduction(+ : sum)
                 for (int i = 1; i <= 4; i++) sum += __adjoin_autodiff(cube, i * x);
                 return sum;
               }}
               double slope_of_slopes(double x) {{ return __adjoin_autodiff(slopes, x); }}
               int main(void) {{ printf("%g", __adjoin_autodiff({function}, 1.0)); }}"#
        )
    };
    assert_eq!(run(&source("slopes"), "").numbers(), [180.0]);
    run(&source("slope_of_slopes"), "").fails_with(&["cannot be differentiated"]);
}

#[test]
fn the_command_line_runs_regions() {
    let scratch = Scratch::with(&[("roughness.c", &blocks(PAGE, "c")[0].replace("static ", ""))]);
    let run =
        r#"adjoin run roughness.c --fn roughness --at '[4, [0, 1, 4, 9]]' --json -- -fopenmp -I"$ROOT/bindings/c""#;
    assert_eq!(
        scratch.run(&format!("{SHARING_CORES}\n{run}")).json()["adjoints"][1],
        serde_json::json!([-2.0, -4.0, -4.0, 10.0])
    );
}

fn in_region(body: &str) -> String {
    format!(
        "omp_lock_t lock;
         static double f(double x) {{
           double y = 1;
           int count = 0;
         #pragma omp parallel num_threads(2)
           {{\n{body}\n}}
           return y * x * count;
         }}
         int main(void) {{ omp_init_lock(&lock), printf(\"%g\", __adjoin_autodiff(f, 2.0)); }}"
    )
}

#[test]
fn other_constructs_are_refused_by_name() {
    let refused = [
        ("#pragma omp task shared(y)\ny *= x;", "`task`"),
        ("#pragma omp for ordered\nfor (int i = 0; i < 4; i++)\n#pragma omp ordered\ny *= x;", "`ordered`"),
        ("double z;\n#pragma omp single copyprivate(z)\nz = x;\n#pragma omp master\ny = z;", "`copyprivate`"),
        ("#pragma omp master\ny = x;\n#pragma omp cancel parallel", "`cancel`"),
    ];
    for (body, name) in refused {
        run(&in_region(body), "").fails_with(&[name, "is not supported", "p.c:", "fix: use parallel, for"]);
    }
}

#[test]
fn they_are_simply_run_in_a_region_without_active_data() {
    let body = "#pragma omp for ordered\nfor (int i = 0; i < 2; i++)\n#pragma omp ordered\ncount++;";
    assert_eq!(run(&in_region(body), "").numbers(), [2.0]);
}

#[test]
fn the_threads_of_a_nested_region_may_not_wait_for_each_other_unseen() {
    let body = "#pragma omp parallel num_threads(2)\nomp_set_lock(&lock), count++, omp_unset_lock(&lock);";
    assert_eq!(run(&in_region(body), "").numbers(), [2.0]);
    let stopped = run(&in_region(body), "OMP_MAX_ACTIVE_LEVELS=2");
    assert!(stopped.status != Some(0) && stopped.stderr.contains("nested parallel region takes a lock"), "{stopped}");
}

#[test]
fn a_fortran_loop_with_a_reduction() {
    let source = "include 'adjoin.f90'
        module model
          contains
          real(8) function energy(n, u)
            integer, intent(in) :: n
            real(8), intent(in) :: u(n)
            real(8) :: total
            integer :: i
            total = 0
            !$omp parallel do reduction(+:total) schedule(dynamic, 2)
            do i = 2, n
              total = total + (u(i) - u(i - 1))**2
            end do
            energy = total
          end function
        end module
        program main
          use adjoin
          use model
          real(8) :: u(4) = [0, 1, 4, 9], du(4) = 0
          call adjoin_autodiff(energy, adjoin_const, 4, u, du)
          print *, du
        end program";
    let commands = "flang-22 $(adjoin flags clang) -fopenmp -O2 p.f90 && OMP_NUM_THREADS=2 ./a.out";
    assert_eq!(Scratch::with(&[("p.f90", source)]).run(commands).numbers(), [-2.0, -4.0, -4.0, 10.0]);
}
