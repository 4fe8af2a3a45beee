//! Holds the engine's layers apart. `docs/architecture.md` says what each is for.

use std::fs;
use std::path::{Path, PathBuf};

/// Each may name only those before it, so the imports have no cycle.
const LAYERS: [&str; 15] = [
    "ir",
    "model",
    "runtime",
    "known",
    "prepare",
    "analysis",
    "linear",
    "plan",
    "materialise",
    "checker",
    "diagnosis",
    "emit",
    "tidy",
    "device",
    "driver",
];

/// All that adds, changes or removes IR goes through a name that starts like one of these.
const WRITERS_OF_IR: [&str; 9] =
    ["Builder", "runtime::", ".expand_", ".erase(", ".replace_", ".set_", ".move_", ".add_block", ".split_"];

fn sources(folder: &Path) -> Vec<PathBuf> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// Each file but `lib.rs`: its path within `src`, and its code without comments.
fn engine() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let read = |path: PathBuf| {
        let text = fs::read_to_string(&path).unwrap();
        let code: Vec<_> = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
        (path.strip_prefix(&root).unwrap().to_owned(), code.join("\n"))
    };
    sources(&root).into_iter().filter(|path| *path != root.join("lib.rs")).map(read).collect()
}

fn leading_name(text: &str) -> &str {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next().unwrap()
}

/// What a file names at the crate's root, by `crate::` or by climbing there with `super::`.
fn names_at_root<'a>(path: &Path, code: &'a str) -> Vec<&'a str> {
    let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
    let mut names = Vec::new();
    for prefix in ["crate::".to_owned(), "super::".repeat(depth)] {
        for (at, _) in code.match_indices(&prefix) {
            let rest = &code[at + prefix.len()..];
            let Some(group) = rest.strip_prefix('{') else {
                names.push(leading_name(rest));
                continue;
            };
            let (mut open, mut starts) = (1, vec![0]);
            for (at, letter) in group.char_indices() {
                open += i32::from(letter == '{') - i32::from(letter == '}');
                match open {
                    0 => break,
                    1 if letter == ',' => starts.push(at + 1),
                    _ => {}
                }
            }
            names.extend(
                starts.iter().map(|&at| leading_name(group[at..].trim_start())).filter(|name| !name.is_empty()),
            );
        }
    }
    names
}

fn breaches(path: &Path, code: &str) -> Vec<String> {
    let rank = |name: &str| LAYERS.iter().position(|layer| *layer == name);
    let own = leading_name(path.to_str().unwrap());
    let own_rank = rank(own).unwrap_or_else(|| panic!("give `{own}` a place in LAYERS"));
    let later = names_at_root(path, code).into_iter().filter(|name| rank(name).is_none_or(|rank| rank > own_rank));
    later.map(|name| format!("{} names `{name}`", path.display())).collect()
}

#[test]
fn a_layer_names_only_earlier_ones() {
    let found: Vec<_> = engine().iter().flat_map(|(path, code)| breaches(path, code)).collect();
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn a_breach_is_found_however_it_is_written() {
    for code in [
        "use crate::emit::Interface;",
        "use crate::{ir::{Op, Value}, emit};",
        "let _ = crate::emit::emit();",
        "use super::super::emit;",
        "use crate::Report;",
    ] {
        assert_eq!(breaches(Path::new("plan/undo_log.rs"), code).len(), 1, "{code}");
    }
    assert!(breaches(Path::new("plan/undo_log.rs"), "use super::Plan; use crate::{ir, linear::Slot};").is_empty());
}

/// An `impl` in a later layer would let an earlier one call it with no import.
#[test]
fn a_type_has_its_methods_in_its_own_layer() {
    let engine = engine();
    let layer = |path: &Path| leading_name(path.to_str().unwrap()).to_owned();
    let defines = |code: &str, name: &str| {
        let named = |keyword| code.split(keyword).skip(1).any(|rest| leading_name(rest) == name);
        ["struct ", "enum ", "type "].into_iter().any(named)
    };
    let mut found = Vec::new();
    for (path, code) in &engine {
        for line in code.lines().filter(|line| line.starts_with("impl") && !line.contains(" for ")) {
            let name = leading_name(line.split_once(if line.starts_with("impl<") { "> " } else { " " }).unwrap().1);
            if !engine.iter().any(|(other, code)| layer(other) == layer(path) && defines(code, name)) {
                found.push(format!("{} adds methods to `{name}`", path.display()));
            }
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn the_plan_writes_no_ir() {
    for (path, code) in engine().iter().filter(|(path, _)| path.starts_with("plan")) {
        for writer in WRITERS_OF_IR {
            assert!(!code.contains(writer), "{} has `{writer}`: record a recipe for materialise/", path.display());
        }
    }
}
