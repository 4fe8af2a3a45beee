//! Fused and checkpointed loops give the gradient of the store-everything mode, in bounded memory.

mod common;

use common::{Scratch, assert_close};

const INPUTS: usize = 6;
const BUDGET: f64 = 65536.0;
/// The list of segments comes on top, and shows beside so small a budget.
const NEAR_BUDGET: f64 = 2.0 * BUDGET;

/// Prints, for the store-everything mode, the tuned one and the split one, what `f` prints and then its value, the final `x`, the gradient and the peak.
const MAIN: &str = r#"
    static void report(double value, const double *x, const double *dx) {
      printf("%.17g\n", value);
      for (int i = 0; i < 6; i++) printf("%.17g %.17g\n", x[i], dx[i]);
      printf("%zu\n", __adjoin_tape_peak());
    }
    #define RUN(...) { \
      double x[] = {0.3, 0.7, -0.4, 0.9, 0.2, -0.6}, dx[] = {0.1, 0, 0, 0.2, 0, 0}; \
      srand(1); \
      report(__adjoin_autodiff((void *)f, adjoin_primal_return, __VA_ARGS__, steps, x, dx), x, dx); }
    struct Half { void *tape; double value; };
    extern "C" Half __adjoin_augmentfwd_with_value(void *, ...);
    static void run_split(int steps, long budget) {
      double *x = new double[6]{0.3, 0.7, -0.4, 0.9, 0.2, -0.6}, last[6], seeds[6], dx[] = {0.1, 0, 0, 0.2, 0, 0};
      srand(1);
      Half half = __adjoin_augmentfwd_with_value((void *)f, adjoin_tape_budget, budget, steps, x, dx);
      for (int i = 0; i < 6; i++) last[i] = x[i], x[i] = NAN, seeds[i] = dx[i];
      delete[] x;
      __adjoin_reverse((void *)f, adjoin_nofree, steps, last, dx, 3.0, half.tape);
      for (int i = 0; i < 6; i++) dx[i] = seeds[i];
      __adjoin_reverse((void *)f, steps, last, dx, 1.0, half.tape);
      report(half.value, last, dx);
    }
    int main(int argc, char **argv) {
      int steps = atoi(argv[1]);
      RUN(adjoin_store_everything)
      RUN(adjoin_tape_budget, atol(argv[2]))
      run_split(steps, atol(argv[2]));
    }"#;

/// Asserts that the tuned gradient of `double f(int steps, double *x)` is right, and stays near the budget.
#[track_caller]
fn check(source: &str, schedule: &str, most_bytes: f64) {
    check_schedules(source, &[schedule], most_bytes);
}

#[track_caller]
fn check_schedules(source: &str, schedules: &[&str], most_bytes: f64) {
    let headers = "#include <adjoin.h>\n#include <math.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <vector>";
    let scratch = Scratch::with(&[("p.cpp", &format!("{headers}\n{source}\n{MAIN}"))]);
    for level in ["-O0", "-O2 -fsanitize=address"] {
        let built = scratch.run(&format!("clang++-22 $(adjoin flags clang) {level} -Rpass=adjoin p.cpp"));
        for schedule in schedules {
            assert!(built.stderr.contains(&format!("remark: {schedule} loop")), "{built}");
        }
        built.succeeds();
        for (steps, budget) in [(0, BUDGET), (1, 1.0), (37, 1.0), (20_000, BUDGET)] {
            let printed = scratch.run(&format!("./a.out {steps} {budget}")).numbers();
            let [taped, tuned, split] = printed.chunks(printed.len() / 3).collect::<Vec<_>>()[..] else {
                panic!("{printed:?}")
            };
            assert!(taped.len() >= 2 * INPUTS + 2, "{printed:?}");
            let last = taped.len() - 1;
            // A split derivative checkpoints what the other fuses.
            for (run, most) in [(tuned, most_bytes), (split, most_bytes.max(3.0 * BUDGET))] {
                assert_close(&run[..last], &taped[..last]);
                let (peak, whole) = (run[last], taped[last]);
                assert!(steps < 1000 || (whole > 2.0 * most_bytes && peak <= most), "{level}: {peak} of {whole}");
            }
        }
    }
}

#[test]
fn a_recurrence_in_registers() {
    let source = "double f(int steps, double *x) {
        double a = x[0], b = x[1];
        for (int t = 0; t < steps; t++) a += 1e-3 * sin(b * x[2]), b -= 1e-3 * a * a * x[3];
        return a * b;
    }";
    check(source, "checkpointed", NEAR_BUDGET);
}

#[test]
fn a_data_dependent_loop_in_a_callee_that_updates_the_callers_memory() {
    let source = "__attribute__((noinline)) void simulate(double end, double *u) {
        for (double time = 0; time < end; time += 1 + 0.1 * (u[0] > 0))
            for (int i = 0; i < 6; i++) u[i] += 1e-4 * sin(u[(i + 1) % 6]) * u[i];
    }
    double f(int steps, double *x) { simulate(steps, x); return x[0] * x[1]; }";
    check(source, "checkpointed", NEAR_BUDGET);
}

#[test]
fn nested_loops_whose_inner_one_is_long() {
    let source = "double f(int steps, double *x) {
        double total = 0;
        for (int run = 0; run < 2 + (steps > 9); run++) {
            double a = x[run] + total;
            for (int t = 0; t < steps; t++) a += 1e-4 * sin(a * x[4]) * exp(-a * x[5]);
            total = tanh(total + a);
        }
        return total;
    }";
    check(source, "checkpointed", NEAR_BUDGET);
}

#[test]
fn a_body_that_allocates_the_next_state() {
    let source = "static std::vector<double> next(const std::vector<double> &u, double rate) {
        std::vector<double> v(u.size());
        for (size_t i = 0; i < u.size(); i++) v[i] = u[i] + 1e-4 * rate * sin(u[(i + 1) % u.size()]);
        return v;
    }
    double f(int steps, double *x) {
        std::vector<double> u(x, x + 5);
        for (int t = 0; t < steps; t++) u = next(next(u, x[5]), 2);
        return u[0] * u[3];
    }";
    // Each carried allocation leaves its address in a journal.
    check(source, "checkpointed", 3e6);
}

#[test]
fn output_and_random_numbers_happen_once() {
    let source = r#"double f(int steps, double *x) {
        double a = x[0], b = x[1];
        for (int t = 0; t < steps; t++) {
            if (t % 997 == 5) b += 1e-2 * rand() / RAND_MAX, printf("%.17g\n", a);
            a += 1e-3 * sin(b * a), b -= 1e-3 * a * x[2];
        }
        return a * b + rand() % 7;
    }"#;
    check(source, "checkpointed", NEAR_BUDGET);
}

#[test]
fn input_that_is_overwritten_after_the_loop() {
    let source = "double f(int steps, double *x) {
        double a = x[0];
        for (int t = 0; t < steps; t++) a += 1e-3 * sin(a * x[t % 6]) * cos(a);
        for (int i = 0; i < 6; i++) x[i] = a * i;
        return a;
    }";
    check(source, "checkpointed", NEAR_BUDGET);
}

#[test]
fn a_sum_of_independent_terms_whose_result_is_stored_over_an_input() {
    let source = "double f(int steps, double *x) {
        double total = x[5];
        for (int t = 0; t < steps; t++) {
            double a = x[t % 3];
            for (int k = 0; k <= t % 4; k++) a = sin(a * x[3] + k);
            if (a > 0) total += exp(a) * a;
        }
        double scaled = total * x[4] / (steps + 1);
        x[0] = scaled;
        return 2 * scaled;
    }";
    check(source, "fused", 1024.0);
}

#[test]
fn a_sum_over_a_few_long_simulations() {
    let source = "double f(int steps, double *x) {
        double total = 0;
        for (int shot = 0; shot < 2 + (steps > 9); shot++) {
            int n = 3 + (steps > 9);
            double *u = (double *)malloc(n * sizeof *u);
            for (int i = 0; i < n; i++) u[i] = x[shot];
            for (int t = 0; t < steps; t++)
                for (int i = 0; i < n; i++) u[i] += 1e-4 * sin(u[n - 1 - i] * x[i + 2]);
            total += u[0] * u[1];
            free(u);
        }
        return total;
    }";
    check(source, "checkpointed", NEAR_BUDGET);
}

#[test]
fn a_fused_loop_goes_on_from_where_its_checkpointed_loops_ended() {
    let source = "static unsigned states[4];
    double wander(int steps, double u, double rate, unsigned *state) {
        for (int t = 0; t < steps; t++) {
            *state = *state * 1664525u + 1013904223u;
            double kick = t % 64 ? 1 : rand() % 5;
            for (int i = 0; i <= t % 2; i++) u += 1e-4 * (sin(rate * u + (*state >> 29)) + kick * cos(u));
        }
        return u;
    }
    double f(int steps, double *x) {
        unsigned own[4] = {1, 2, 3, 4};
        states[steps % 4] = 5;
        double start = wander(steps, x[0], x[1], &own[steps % 4]), total = 0;
        for (int path = 0; path < 2 + (steps > 9); path++) {
            double u = wander(steps, start, x[2], &own[steps % 4]);
            own[steps % 4] += rand();
            u = wander(steps, u, x[3], &states[steps % 4]);
            total += u * u;
        }
        return total + rand() % 7 + own[steps % 4] % 5 + states[steps % 4] % 3;
    }";
    check_schedules(source, &["fused", "checkpointed"], 4.0 * BUDGET);
}

#[test]
fn a_replay_finds_errno_and_the_rounding_mode_as_they_were() {
    let source = r#"#include <errno.h>
    #include <fenv.h>
    static volatile double tiny = 1e-30;
    double f(int steps, double *x) {
        double a = x[0], b = x[1], rate = x[2], nudge = tiny;
        fesetround(FE_UPWARD);
        for (int t = 0; t < steps; t++) {
            if (t % 500 == 0 || t == steps - 1) errno = 0, b += 1e-3 * (fopen("no such file", "r") == 0);
            a += 1e-3 * sin(b * a) * (t + 1 + nudge > t + 1 ? 1 : 2), b -= 1e-4 * a * rate;
        }
        fesetround(FE_TONEAREST);
        return a * b * errno;
    }"#;
    check(source, "checkpointed", NEAR_BUDGET);
}

#[test]
fn a_recursion_that_halves_its_time() {
    let source = "static void step(double *u, double rate) {
        double next[6];
        for (int i = 0; i < 6; i++) next[i] = u[i] + rate * sin(u[(i + 1) % 6]) * u[i];
        for (int i = 0; i < 6; i++) u[i] = next[i];
    }
    static double evolve(int steps, double *u, double rate) {
        if (steps <= 1) return step(u, rate), u[0] * rate;
        double first = evolve(steps / 2, u, steps % 19 ? rate : rate * (1 + 1e-6 * (rand() % 100)));
        return first * cos(rate) + evolve(steps - steps / 2, u, rate * (1 + 1e-3 * tanh(first)));
    }
    double f(int steps, double *x) { return evolve(steps, x, 1e-4 * x[1]) + x[2] * x[3]; }";
    check_schedules(source, &[], 6.0 * BUDGET);
}

#[test]
fn a_tree_of_calls_between_two_functions() {
    let source = "static double visit(int size, double a, const double *x);
    __attribute__((noinline)) static double children(int size, double a, const double *x) {
        for (int k = 0; k < 3; k++) a = 0.9 * a + 0.1 * sin(visit((size + k) / 3, a, x));
        return a;
    }
    __attribute__((noinline)) static double visit(int size, double a, const double *x) {
        return size <= 1 ? a * x[size] + exp(a * x[4]) : children(size, a, x) * x[3];
    }
    double f(int steps, double *x) { return visit(steps, x[5], x); }";
    check_schedules(source, &[], 4.0 * BUDGET);
}

#[test]
fn a_loss_that_is_added_up_in_memory_which_its_data_may_be() {
    let source = "__attribute__((noinline)) void add_terms(int steps, const double *data, double *loss) {
        for (int t = 0; t < steps; t++)
            for (int i = 0; i < 5; i++) *loss += 1e-5 * sin(data[i] * data[(i + t) % 5]);
    }
    double f(int steps, double *x) {
        add_terms(steps, x, x + 5), add_terms(steps, x + 1, x + 2), add_terms(steps, x, x + 5);
        return x[5] * x[2];
    }";
    check(source, "checkpointed", 3.0 * BUDGET);
}

#[test]
fn a_time_loop_that_cannot_be_checkpointed_is_named() {
    let source = "#include <adjoin.h>
        double f(volatile double *u, int steps) {
            for (int t = 0; t < steps; t++)
                for (int i = 0; i < steps; i++) u[i] *= u[i + 1];
            return u[0];
        }
        void gradient(double *u, double *du, int steps) { __adjoin_autodiff((void *)f, u, du, steps); }";
    let built = Scratch::with(&[("p.c", source)]).run("clang-22 $(adjoin flags clang) -O2 -g -c p.c");
    assert!(built.stderr.contains("adjoin: warning: p.c:3: the tape of this loop can pass the budget"), "{built}");
    assert!(built.stderr.contains("volatile"), "{built}");
    built.succeeds();
}

#[test]
fn a_stencil_whose_arrays_may_or_may_not_overlap() {
    let source = "double f(int n, int shift, double *u) {
        for (int i = 1; i < n - 1; i++) u[i + shift] = u[i - 1] * u[i + 1] - 0.5 * u[i];
        double total = 0;
        for (int i = 0; i < n + shift; i++) total += u[i] * (i + 1);
        return total;
    }";
    let scratch = Scratch::with(&[("f.c", source)]);
    let values: Vec<_> = (0..40).map(|i| f64::from(i).sin()).collect();
    for shift in [0, 1, 3, 20] {
        scratch.run(&format!("adjoin check f.c --fn f --at '[20, {shift}, {values:?}]'")).succeeds();
    }
}

#[test]
fn the_environment_overrules_the_flag_and_a_bad_size_is_an_error() {
    let source = "#include <math.h>
        double f(int n, double a) { for (int t = 0; t < n; t++) a += 1e-3 * sin(a) * cos(a); return a; }";
    let scratch = Scratch::with(&[("f.c", source)]);
    let explain = "\"$ADJOIN\" explain f.c --fn f --at '[100000, 0.5]' --json";
    let peak =
        |command: String| scratch.run(&command).json()["gradients"][0]["measured"]["peak_bytes"].as_u64().unwrap();
    assert!(peak(explain.to_owned()) > 1 << 20);
    assert!(peak(format!("{explain} --tape-budget 64K")) <= NEAR_BUDGET as u64);
    assert!(peak(format!("ADJOIN_TAPE_BUDGET=64k {explain} --tape-budget 1G")) <= NEAR_BUDGET as u64);
    assert!(peak(format!("{explain} --tape-budget 1K")) <= NEAR_BUDGET as u64);
    scratch.run(&format!("{explain} --tape-budget 4Q")).fails_with(&["K, M, G or T"]);
    assert!(scratch.run(&format!("ADJOIN_TAPE_BUDGET=lots {explain}")).stderr.contains("ADJOIN_TAPE_BUDGET must be"));
}
