//! Each way to install adjoin gives one that takes gradients outside the checkout.

mod common;

use common::{Scratch, assert_close};

const VERSION: &str = env!("CARGO_PKG_VERSION");

const PROGRAM: (&str, &str) = (
    "cube.c",
    r#"#include <adjoin.h>
       #include <stdio.h>
       double cube(double x) { return x * x * x; }
       int main(void) { printf("%g\n", __adjoin_autodiff((void *)cube, 2.0)); }"#,
);

/// Builds only adjoin's own crates, unoptimised, on the dependencies that these tests were built with.
const CHEAP_INSTALL: &str = concat!(
    "CARGO_BUILD_BUILD_DIR='",
    env!("CARGO_TARGET_TMPDIR"),
    "/..' cargo install -q --locked --debug --root prefix --target-dir built \
     --config profile.dev.package.adjoin-passes.opt-level=0 \
     --config profile.dev.package.adjoin-passes.debug=false --config profile.dev.package.adjoin.debug=false"
);

/// Makes `adjoin` the command in `prefix/bin`, for a user who has nothing cached.
const AS_USER: &str = r#"ADJOIN="$PWD/prefix/bin/adjoin" PATH="$PWD/prefix/bin:$PATH" XDG_CACHE_HOME="$PWD/cache""#;

#[track_caller]
fn assert_takes_gradients(scratch: &Scratch) {
    let run = |command: &str| scratch.run(&format!("{AS_USER}\n{command}"));
    assert_eq!(run("adjoin run cube.c --fn cube --at '[2]' --json").json()["adjoints"][0], 12.0);
    assert_close(&run("clang-22 $(adjoin flags clang) -O2 cube.c && ./a.out").numbers(), &[12.0]);
    assert_eq!(run("adjoin plugin").succeeds().trim_end(), scratch.path("prefix/bin/adjoin-plugin").to_str().unwrap());
}

#[test]
fn from_a_git_url() {
    let scratch = Scratch::with(&[PROGRAM]);
    // The working tree and not HEAD is under test. One lasting repository keeps Cargo's cache of clones small.
    let repository = concat!(env!("CARGO_TARGET_TMPDIR"), "/adjoin.git");
    let commit = format!(
        r#"git init -q --bare '{repository}'
           snapshot() {{ git --git-dir='{repository}' --work-tree="$ROOT" -c user.name=test -c user.email= "$@"; }}
           snapshot add -A
           snapshot diff --cached --quiet || snapshot commit -q --no-gpg-sign -m snapshot"#
    );
    scratch.run(&commit).succeeds();
    scratch.build(&format!("{CHEAP_INSTALL} --git 'file://{repository}' adjoin")).succeeds();
    assert_takes_gradients(&scratch);
}

#[test]
fn from_the_packaged_crates() {
    let rust = r#"fn main() { println!("{}", adjoin_grad::grad(|x: &f64| x.powi(3), &2.0)); }"#;
    let scratch = Scratch::with(&[PROGRAM, ("user/src/main.rs", rust)]);
    // In place of a registry, each crate finds the others unpacked beside it.
    let patch = |name| format!("{name}.path = 'crates/{name}-{VERSION}'\n");
    let patches = ["adjoin-passes", "adjoin-grad", "adjoin-grad-derive"].map(patch).concat();
    let package = r#"package() { cargo package -q --no-verify --allow-dirty --target-dir packed "$@"; }
        package --manifest-path "$ROOT/Cargo.toml" --workspace
        package --manifest-path "$ROOT/bindings/rust/Cargo.toml" -p adjoin-grad -p adjoin-grad-derive
        mkdir crates && for crate in packed/package/*.crate; do tar -xf "$crate" -C crates; done"#;
    scratch.build(package).succeeds();
    scratch.write(".cargo/config.toml", format!("[patch.crates-io]\n{patches}"));

    let command = format!("crates/adjoin-{VERSION}");
    let relock = format!("cargo update -q --manifest-path {command}/Cargo.toml adjoin-passes");
    scratch.build(&format!("{relock} && {CHEAP_INSTALL} --path {command}")).succeeds();
    assert_takes_gradients(&scratch);

    let project = format!("cargo init -q --vcs none && echo 'adjoin-grad = \"{VERSION}\"' >>Cargo.toml");
    let outcome = scratch.build(&format!("{AS_USER}\ncd user && {project} && adjoin init >&2 && cargo run -q"));
    assert_close(&outcome.numbers(), &[12.0]);
}

#[test]
fn from_the_archive() {
    let lists = "cmake_minimum_required(VERSION 3.18)
                 project(cube C)
                 find_package(Adjoin REQUIRED)
                 add_executable(cube cube.c)
                 target_link_libraries(cube PRIVATE Adjoin::Adjoin)";
    let scratch = Scratch::with(&[PROGRAM, ("CMakeLists.txt", lists)]);
    // The programs under test stand in for a release build.
    scratch.run(r#"make -s -C "$ROOT" --assume-old=build dist ADJOIN="$ADJOIN" DIST="$PWD/dist""#).succeeds();
    let archive = format!("adjoin-{VERSION}-x86_64-linux.tar.gz");
    assert_eq!(scratch.run("ls -A dist").succeeds().trim_end(), archive);
    scratch.run(&format!("mkdir prefix && tar -xf dist/{archive} -C prefix --strip-components=1")).succeeds();
    assert_takes_gradients(&scratch);

    let run = |command: &str| scratch.run(&format!("{AS_USER}\n{command}"));
    assert_close(&run("CC=clang-22 cmake -B build >&2 && cmake --build build >&2 && build/cube").numbers(), &[12.0]);
    assert!(!scratch.path("cache").exists(), "the archive's own headers were not used");

    assert!(scratch.read("prefix/share/man/man1/adjoin.1").contains(r"adjoin\-doctor(1)"));
    assert!(scratch.read("prefix/share/man/man1/adjoin-grad.1").contains(r"\-\-header"));
    let complete = ". prefix/share/bash-completion/completions/adjoin
                    COMP_WORDS=(adjoin flags cl) COMP_CWORD=2; _adjoin adjoin cl flags; echo ${COMPREPLY[@]}";
    assert_eq!(run(&format!("bash -c '{complete}'")).succeeds(), "clang\n");
    for script in ["zsh/site-functions/_adjoin", "fish/vendor_completions.d/adjoin.fish"] {
        assert!(scratch.read(&format!("prefix/share/{script}")).contains("tape-budget"));
    }
}

#[test]
fn unpack_replaces_no_file_unless_it_can_write_them_all() {
    let scratch = Scratch::with(&[("prefix/include/adjoin.h", "old"), ("prefix/share", "not a folder")]);
    scratch.run("adjoin unpack prefix").fails_with(&["cannot create prefix/share"]);
    assert_eq!(scratch.run("find prefix -type f | sort").succeeds(), "prefix/include/adjoin.h\nprefix/share\n");
    assert_eq!(scratch.read("prefix/include/adjoin.h"), "old");

    scratch.run("rm prefix/share && adjoin unpack prefix").succeeds();
    assert_eq!(scratch.read("prefix/include/adjoin.h"), adjoin::ADJOIN_H);
}
