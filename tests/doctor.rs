//! `adjoin doctor`, on this machine and on ones that lack things.

mod common;

use common::{PLUGIN, Scratch};
use serde_json::Value;

#[track_caller]
fn part<'a>(report: &'a Value, name: &str, field: &str) -> &'a str {
    let part = report["parts"].as_array().unwrap().iter().find(|part| part["name"] == name);
    part.and_then(|part| part[field].as_str()).unwrap_or_else(|| panic!("{name} has no {field} in {report}"))
}

#[test]
fn it_finds_what_the_tests_use() {
    let report = Scratch::with(&[]).run("adjoin doctor --json").json();
    let llvm = report["llvm"].as_str().unwrap();
    assert!(llvm.starts_with("22."), "{report}");
    for tool in ["clang", "lld", "opt", "flang"] {
        assert!(part(&report, tool, "found").starts_with(llvm), "{report}");
    }
    assert!(part(&report, "plugin", "found").starts_with(PLUGIN));
    assert!(part(&report, "rustc", "found").ends_with("on LLVM 22"));
}

#[test]
fn an_optional_part_is_named_with_its_fix_and_fails_nothing() {
    let scratch = Scratch::with(&[
        ("bin/clang-9", "#!/bin/sh\necho 'Ubuntu clang version 9.0.1-12'"),
        ("bin/cmake", "#!/bin/sh\necho 'cmake version 3.16.3'"),
        ("bin/rustc", "#!/bin/sh\necho 'release: 1.120.0'\necho 'LLVM version: 27.1.8'"),
        ("cuda/bin/ptxas", "#!/bin/sh\necho 'Copyright (c) 2005-2025'\necho 'tools, release 12.9, V12.9.86'"),
    ]);
    let doctor = "chmod +x bin/* cuda/bin/*
                  export PATH=$PWD/bin:$PATH RUSTC=rustc CUDA_HOME=cuda ADJOIN_FLANG=absent ADJOIN_LIBDEVICE=absent
                  adjoin doctor";
    let text = scratch.run(doctor).succeeds();
    let expected = [
        "missing flang     needed only for Fortran",
        "fix: install flang-22",
        "rustc 1.120.0 is on LLVM 27",
        "fix: install cmake 3.18 or later",
        "pip install nvidia-cuda-nvcc-cu12",
        "ok      ptxas     12.9, cuda/bin/ptxas",
        "clang-9 (9.0.1)",
    ];
    for line in expected.iter() {
        assert!(text.contains(line), "no {line:?} in {text}");
    }
}

#[test]
fn a_wrong_clang_or_a_bad_plugin_fails() {
    let scratch = Scratch::with(&[("clang", "#!/bin/sh\necho 'clang version 14.0.6'")]);
    let problem = |command: &str, name: &str| {
        let outcome = scratch.run(&format!("{command} doctor --json"));
        assert_eq!(outcome.status, Some(1), "{outcome}");
        part(&serde_json::from_str(&outcome.stdout).unwrap(), name, "problem").to_owned()
    };
    assert!(problem("chmod +x clang && ADJOIN_CLANG=./clang adjoin", "clang").contains("is version 14.0.6, not 22"));
    assert!(problem(r#"cp "$ADJOIN" . && ./adjoin"#, "plugin").contains("the plugin is not at"));
    assert!(problem("echo damaged >adjoin-plugin && ./adjoin", "plugin").contains("install adjoin again"));
}
