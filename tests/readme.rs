//! The commands in the README print what it says they print.

mod common;

use common::Scratch;

/// The contents of each fenced block in the given language.
fn blocks(language: &str) -> Vec<&'static str> {
    let fenced = include_str!("../README.md").split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

#[test]
fn each_command_prints_what_is_shown() {
    let scratch = Scratch::with(&[("volume.c", blocks("c")[0])]);
    scratch.run(r#"ln -s "$ROOT/examples" examples"#).succeeds();
    assert!(!blocks("console").is_empty());
    for block in blocks("console") {
        let (command, expected) = block.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
        assert_eq!(scratch.run(command).succeeds(), expected, "{command}");
    }
}
