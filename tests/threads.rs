//! Threads that are not OpenMP's: gradients may be taken inside them, and some may not be started inside a gradient.

mod common;

use common::Scratch;

const HINT: &str = "take the gradient inside each task";

#[test]
fn threads_that_must_run_together_are_refused_with_a_hint() {
    let posix = "#include <pthread.h>
        static pthread_barrier_t all;
        static void *square(void *x) { return pthread_barrier_wait(&all), *(double *)x *= *(double *)x, x; }
        double f(double x) { pthread_t t; pthread_create(&t, 0, square, &x), pthread_join(t, 0); return x; }";
    let cpp = "#include <thread>
        thread_local double own;
        double f(double x) { own = 1; std::thread([&] { x *= x + own++; }).join(); return x; }";
    for (file, source, name) in [("p.c", posix, "`pthread_barrier_wait`"), ("p.cpp", cpp, "thread-local `own`")] {
        let request = "double request(double x) { return __adjoin_autodiff((void *)f, x); }";
        let scratch = Scratch::with(&[(file, &format!("#include <adjoin.h>\n{source}\n{request}"))]);
        for level in ["-O0", "-O2"] {
            scratch.run(&format!("clang-22 $(adjoin flags clang) {level} -c {file}")).fails_with(&[name, HINT]);
        }
    }
}

#[test]
fn the_example_takes_a_gradient_in_each_task() {
    let scratch = Scratch::with(&[]);
    let printed = scratch.run(&scratch.program_in_bindings("threads", "dev").unwrap()).succeeds();
    // The residual is -(x + 1), for 400 times each x from 0 to 9.
    assert_eq!(printed.matches("[-264000.0, -44000.0]").count(), 3, "{printed}");
}

#[test]
fn rust_threads_and_parallel_iterators_take_turns_and_other_forks_are_refused() {
    // The program's own way to a fork must not be taken for the iterator's, and closed.
    let joined = "use rayon::prelude::*;
        fn main() {
            let term = |&x: &f64| if x > 1.0 { let (a, b) = rayon::join(|| x.sin(), || x.cos()); a * b } else { x };
            let x = std::hint::black_box(vec![0.5, 2.0]);
            println!(\"{:?}\", adjoin_grad::grad(|x: &[f64]| x.par_iter().map(term).sum::<f64>(), &x));
        }";
    let scratch = Scratch::with(&[("src/main.rs", include_str!("threads/in_turn.rs")), ("src/bin/joined.rs", joined)]);
    let set_up = r#"cargo init -q --vcs none --name in_turn && cargo add -q adjoin-grad --path "$ROOT/bindings/rust"
                    cargo add -q rayon && adjoin init"#;
    scratch.build(set_up).succeeds();
    for profile in ["dev", "release"] {
        let printed = scratch.build(&format!("cargo run --profile {profile} --bin in_turn")).succeeds();
        assert_eq!(printed.matches("is right").count(), 4, "{printed}");
    }
    let outcome = scratch.build("cargo run --release --bin joined");
    assert!(outcome.status == Some(101) && outcome.stderr.contains(HINT), "{outcome}");
}
