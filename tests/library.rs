//! The Rust library: calls with slices, and the errors that keep them safe.

mod common;

use adjoin::{Activity, Argument, Error, Kind, Language, Module, Number, Request, Value};
use common::{assert_close, differentiate};

const DOT: &str = "double f(int n, const double *x, const double *y) {
                     double total = 0;
                     for (int i = 0; i < n; i++) total += x[i] * y[i];
                     return total;
                   }";

#[test]
fn one_compilation_serves_every_length_and_adds_to_the_shadow() {
    let (_, dot) = differentiate(DOT, |request| request.activities[2] = Activity::Const);
    for n in [0, 1, 7, 10_000] {
        let y: Vec<f64> = (0..n).map(f64::from).collect();
        let (x, mut dx) = (vec![2.0; y.len()], vec![1.0; y.len()]);
        let value = dot.call(&mut [n.into(), (&x).into(), (&mut dx).into(), (&y).into(), 3.0.into()]).unwrap();
        assert_eq!(value, Some(Number::Float(f64::from(n * (n - 1)))));
        assert_close(&dx, &y.iter().map(|y| 1.0 + 3.0 * y).collect::<Vec<_>>());
    }
}

#[test]
fn one_slice_may_be_passed_twice() {
    let (_, dot) = differentiate(DOT, |_| ());
    let (x, mut dx, mut dy) = ([2.0, 3.0], [0.0; 2], [0.0; 2]);
    dot.call(&mut [2.into(), (&x).into(), (&mut dx).into(), (&x).into(), (&mut dy).into(), 1.0.into()]).unwrap();
    assert_eq!((dx, dy), (x, x));
}

#[test]
fn narrow_numbers_keep_their_values() {
    let source = "signed char f(signed char a, unsigned char b, _Bool c, float k, float *x) {
                    *x *= k * (a + b + c);
                    return a;
                  }";
    let (_, f) = differentiate(source, |_| ());
    let (mut dk, mut x, mut dx) = (0.0_f32, 2.0_f32, 1.0_f32);
    let mut arguments = vec![(-3).into(), 200.into(), true.into(), 0.5.into()];
    arguments.extend([&mut dk, &mut x, &mut dx].map(Argument::from));
    assert_eq!(f.call(&mut arguments).unwrap(), Some(Number::Integer(-3)));
    assert_eq!((x, dk, dx), (198.0, 396.0, 99.0));
}

#[test]
fn a_shared_slice_is_never_written() {
    let (_, f) = differentiate("double f(double *x) { *x *= *x; return *x; }", |_| ());
    // In read-only memory, so a write would fault.
    static X: [f64; 1] = [3.0];
    let mut dx = [0.0];
    assert_eq!(f.call(&mut [(&X).into(), (&mut dx).into(), 1.0.into()]).unwrap(), Some(Number::Float(9.0)));
    assert_eq!((X, dx), ([3.0], [6.0]));
}

#[test]
fn arguments_that_do_not_fit_are_refused_before_the_call() {
    let (_, f) = differentiate("double f(double k, const double *x) { return k * x[1]; }", |_| ());
    let x = [1.0, 2.0];
    let problem = |dk: Argument, x: Argument, dx: Argument| match f.call(&mut [2.0.into(), dk, x, dx, 1.0.into()]) {
        Err(error @ Error::Argument { .. }) => error.to_string(),
        other => panic!("{other:?}"),
    };
    let cases = [
        (
            problem((&mut 0.0).into(), (&x).into(), (&mut [0.0]).into()),
            "(`d_x`) is the shadow of 2 elements, but has 1",
        ),
        (problem((&mut 0.0).into(), (&x).into(), (&x).into()), "(`d_x`) receives a derivative"),
        (problem((&mut 0.0).into(), (&[1.0_f32; 2]).into(), (&x).into()), "(`x`) points to f64, but got f32"),
        (problem((&mut 0.0).into(), (&x).into(), (&mut [0_i64; 2]).into()), "(`d_x`) points to f64, but got i64"),
        (problem((&mut [0.0; 0]).into(), (&x).into(), (&x).into()), "(`d_k`) takes one element, but got 0"),
        (problem(0.0.into(), (&x).into(), (&x).into()), "(`d_k`) takes an array, but got a number"),
    ];
    for (message, expected) in cases {
        assert!(message.contains(expected), "{message}");
    }
    assert!(matches!(f.call(&mut []), Err(Error::ArgumentCount { expected: 5, found: 0, .. })));
}

#[test]
fn a_refusal_is_data_and_leaves_the_module_usable() {
    let source =
        "double mystery(double);\ndouble f(double x) { return mystery(x); }\ndouble g(double x) { return x * x; }";
    let mut module = Module::from_source(source, Language::C).unwrap();
    let Err(Error::Refused(refusals)) = module.differentiate(&module.function("f").unwrap().request()) else {
        panic!("expected a refusal");
    };
    assert_eq!(refusals[0].kind, Kind::MissingBody);
    assert_eq!(refusals[0].chain[0].location.as_ref().map(|location| location.line), Some(2));
    assert!(matches!(module.function("f_grad"), Err(Error::UnknownFunction { .. })));

    let derivative = module.differentiate(&module.function("g").unwrap().request()).unwrap();
    let evaluation = module.compile(&derivative).unwrap().evaluate(&[3.0.into()], None).unwrap();
    assert_eq!(evaluation.adjoints, [Some(6.0.into())]);
}

#[test]
fn compiled_code_outlives_its_module_which_holds_several_derivatives() {
    let mut module = Module::from_source("double f(double x, double y) { return x * y * y; }", Language::C).unwrap();
    let usual = module.function("f").unwrap().request();
    let in_y = Request { name: "f_dy".into(), activities: vec![Activity::Const, Activity::Out], ..usual.clone() };
    let derivatives = [&usual, &in_y].map(|request| module.differentiate(request).unwrap());
    assert!(matches!(module.differentiate(&usual), Err(Error::NameTaken { .. })));
    let compiled = derivatives.map(|derivative| module.compile(&derivative).unwrap());
    drop(module);

    let [both, one] = compiled.map(|gradient| gradient.evaluate(&[2.0.into(), 3.0.into()], None).unwrap().adjoints);
    assert_eq!(both, [Some(Value::from(9.0)), Some(12.0.into())]);
    assert_eq!(one, [None, Some(12.0.into())]);
}

#[test]
fn a_derivative_is_not_compiled_from_another_module() {
    let (derivative, _) = differentiate("double f(double x) { return x; }", |_| ());
    let other = Module::from_source("double f(double x) { return x; } void f_grad(int *p) {}", Language::C).unwrap();
    assert!(matches!(other.compile(&derivative), Err(Error::UnknownFunction { .. })));
}

#[test]
fn an_exception_becomes_an_error_and_the_next_call_works() {
    let source = "double f(double x) { if (x < 0) throw 1; return x * x; }";
    let mut module = Module::from_source(source, Language::Cpp).unwrap();
    let derivative = module.differentiate(&module.function("f").unwrap().request()).unwrap();
    let f = module.compile(&derivative).unwrap();
    assert!(matches!(f.evaluate(&[(-1.0).into()], None), Err(Error::Exception)));
    assert_eq!(f.evaluate(&[3.0.into()], None).unwrap().adjoints, [Some(6.0.into())]);
}

#[test]
fn a_function_is_found_through_an_alias() {
    let ir = "define double @f(double %x) { ret double %x }\n@merged = alias double (double), ptr @f";
    assert_eq!(Module::from_ir(ir, "alias.ll").unwrap().function("merged").unwrap().symbol, "f");
}
