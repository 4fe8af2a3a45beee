//! `adjoin explain`, as text, as data and as a page.

mod common;

use common::Scratch;

const SOURCE: (&str, &str) = (
    "decay.c",
    "double decay(int n, const double *rate, double u) {
  for (int t = 0; t < n; t++) /* <script>alert(1 & 2)</script> */
    u -= rate[t % 2] * u * u;
  return u;
}
",
);
const AT: &str = "--fn decay --at '[1000, [0.01, 0.02], 1]'";

#[test]
fn text_says_by_line_what_is_kept_and_why() {
    let text = Scratch::with(&[SOURCE]).run("adjoin explain decay.c --fn decay").succeeds();
    let (above, below) = text.split_once("decay.c:3: u -= rate[t % 2] * u * u;").unwrap_or_else(|| panic!("{text}"));
    assert!(above.contains("checkpointed loop, 16 B an iteration"), "{text}");
    for fact in ["active", "1 stored, 8 B: the next iteration replaces it", "1 reloaded: the memory still holds it"] {
        assert!(below.contains(fact), "{text}");
    }
}

#[test]
fn measured_bytes_are_the_trips_times_the_record() {
    let json = Scratch::with(&[SOURCE]).run(&format!("adjoin explain decay.c {AT} --json")).json();
    let (the_loop, measured) = (&json["gradients"][0]["loops"][0], &json["gradients"][0]["measured"]);
    let bytes = 1000 * the_loop["bytes_per_iteration"].as_u64().unwrap();
    assert_eq!((the_loop["line"].as_u64(), the_loop["measured_bytes"].as_u64()), (Some(2), Some(bytes)));
    assert_eq!(measured["peak_bytes"], bytes);
    assert_eq!(measured["samples"].as_array().unwrap().last().unwrap()["bytes"], bytes);
}

#[test]
fn the_page_stands_alone_and_escapes_the_source() {
    let scratch = Scratch::with(&[SOURCE]);
    scratch.run(&format!("adjoin explain decay.c {AT} --html page.html")).succeeds();
    let page = scratch.read("page.html");
    assert!(page.contains("&lt;script&gt;alert(1 &amp; 2)") && page.contains("<polygon"));
    assert!(!["<script", "http", "src="].iter().any(|outside| page.contains(outside)));
}

#[test]
fn without_a_function_it_explains_the_requests_in_the_file() {
    let request = "#include <adjoin.h>\n#include \"decay.c\"\n\
        double slope(int n, double *rate) { return __adjoin_autodiff((void *)decay, n, adjoin_const, rate, 1.0); }";
    let scratch = Scratch::with(&[SOURCE, ("main.c", request)]);
    assert!(scratch.run("adjoin explain main.c").succeeds().starts_with("decay: "));
    scratch.run("adjoin explain decay.c").fails_with(&["--fn"]);
}
