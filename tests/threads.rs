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
fn rust_threads_and_rayon_are_refused_with_a_hint() {
    let program = "use rayon::prelude::*;
        fn main() {
            let scoped = |x: &[f64]| std::thread::scope(|scope| scope.spawn(|| x[0] * x[1]).join().unwrap());
            let spawned = |x: &[f64]| { let x = x.to_vec(); std::thread::spawn(move || x[0] * x[1]).join().unwrap() };
            let pooled = |x: &[f64]| x.par_iter().map(|x| x * x).sum::<f64>();
            let x = [1.0, 2.0];
            println!(\"{:?}\", [adjoin_grad::grad(scoped, &x), adjoin_grad::grad(spawned, &x), adjoin_grad::grad(pooled, &x)]);
        }";
    let scratch = Scratch::with(&[("src/main.rs", program)]);
    let set_up = r#"cargo init -q --vcs none --name refused && cargo add -q adjoin-grad --path "$ROOT/bindings/rust"
                    cargo add -q rayon && adjoin init"#;
    scratch.build(set_up).succeeds();
    for profile in ["dev", "release"] {
        let outcome = scratch.build(&format!("cargo run --profile {profile}"));
        assert!(outcome.status == Some(101) && outcome.stderr.matches(HINT).count() == 3, "{outcome}");
    }
}
