//! What surrounds a program's functions, and how they are dealt out to two files.

use std::collections::BTreeSet;

use super::FunctionWriter;
use crate::ast::*;
use crate::build::Linking;
use crate::kinds::{Kind, Usage};

const PRESETS: [Preset; 5] = [Preset::C, Preset::Link(0), Preset::Link(1), Preset::Field(0), Preset::Field(1)];

pub struct Rendered {
    pub seed: u64,
    pub kinds: BTreeSet<Kind>,
    /// What both files start with, what the one with the request holds, and what the other holds.
    declarations: String,
    near: String,
    far: String,
}

impl Rendered {
    pub fn may_be_refused(&self) -> bool {
        self.kinds.iter().any(|kind| kind.may_be_refused())
    }

    pub fn functions(&self) -> String {
        format!("{}{}", self.far, self.near)
    }
}

/// A source that needs no other, checks each program, and prints `right` last if all pass. With `-DNEAR` or
/// `-DFAR` it is only one of its two files.
pub fn source(programs: &[&Rendered]) -> String {
    let all = |part: fn(&Rendered) -> &str| programs.iter().map(|program| part(program)).collect::<String>();
    let (declarations, near, far) = (all(|p| &p.declarations), all(|p| &p.near), all(|p| &p.far));
    let [support, harness, library] =
        [include_str!("../support.h"), include_str!("../harness.h"), include_str!("../library.h")];
    let list: String = programs.iter().map(|program| format!("&p{}, ", program.seed)).collect();
    let main = format!("int main(void) {{ return check_all((const Program *[]){{{list}0}}); }}");
    format!(
        "{support}{declarations}\n#ifndef NEAR\n{library}{far}#endif\n\n#ifndef FAR\n{harness}{near}\n{main}\n#endif\n"
    )
}

pub fn render(program: &Program, linking: Linking) -> Rendered {
    let (mut near, mut far, mut usage) = (String::new(), String::new(), Usage::default());
    for (index, function) in program.functions.iter().enumerate().rev() {
        let file = if function.is_far { &mut far } else { &mut near };
        *file += &format!("\n{}", FunctionWriter::new(program, index, &mut usage).function());
        usage.sends_active_data |= function.is_far;
    }
    let seed = program.seed;
    if linkage(program).is_empty() {
        near += &format!("\n{}", globals(program, ""));
    }
    let precision = if usage.has_single_precision { "SINGLE" } else { "DOUBLE" };
    let buffers = if program.arguments_alias { "ALIASED" } else { "DISTINCT" };
    near += &format!("\n{}PROGRAM(p{seed}, {seed}u, {precision}, {buffers})\n", exchange(program));
    Rendered { seed, kinds: usage.kinds(program, linking), declarations: declarations(program), near, far }
}

/// Of the program's globals and helpers, which are private unless both files name them.
pub fn linkage(program: &Program) -> &'static str {
    if program.functions.iter().any(|function| function.is_far) { "" } else { "static " }
}

pub fn preset_name(program: &Program, pointer: Preset) -> String {
    match pointer {
        Preset::C => "c".into(),
        Preset::Link(number) => format!("p{}_link{number}", program.seed),
        Preset::Field(number) => format!("w->field{number}"),
    }
}

fn globals(program: &Program, storage: &str) -> String {
    let p = format!("p{}", program.seed);
    format!("{storage}double {p}_global[ROOM], *{p}_link0, *{p}_link1, {p}_wind;\n{storage}unsigned {p}_gusts;\n")
}

fn declarations(program: &Program) -> String {
    let (p, linkage) = (format!("p{}", program.seed), linkage(program));
    let mut text = format!("\n{}", globals(program, if linkage.is_empty() { "extern " } else { linkage }));
    text += &format!("INACTIVE static void {p}_gust(void) {{ {p}_wind = NEXT_LEVEL({p}_gusts); }}\n");
    text += &format!("INACTIVE static void {p}_spoil(int at) {{ {p}_global[at] = 0.1 * at - 0.23; }}\n");
    let helpers: Vec<_> = (1..program.functions.len()).map(|index| format!("{p}_f{index}")).collect();
    if !helpers.is_empty() {
        let helpers = helpers.join(", ");
        text += &format!("{linkage}Helper {helpers};\nstatic Helper *const {p}_helpers[] = {{{helpers}}};\n");
    }
    text
}

/// The harness's way to the globals. It takes the address of none that the program does not.
fn exchange(program: &Program) -> String {
    let p = format!("p{}", program.seed);
    let each = "for (int j = 0; j < ROOM; j++)";
    let mut lines = vec![
        format!("if (is_after) {{ {each} s->global[j] = {p}_global[j]; s->wind = {p}_wind; return; }}"),
        format!("{each} {p}_global[j] = s->global[j];"),
        format!("{p}_wind = 0.4, {p}_gusts = 7;"),
        "Workspace *w = &s->workspace;".into(),
    ];
    for (number, pointer) in PRESETS.into_iter().enumerate() {
        let target = match program.aims.iter().find(|aim| aim.pointer == pointer) {
            None => format!("s->own[{number}]"),
            Some(Aim { region: Region::Global, offset, .. }) => format!("{p}_global + zero + {offset}"),
            Some(Aim { region: Region::Storage, offset, .. }) => format!("w->storage + {offset}"),
            Some(Aim { region: Region::Scratch, offset, .. }) => format!("s->scratch + {offset}"),
        };
        let name = if pointer == Preset::C { "s->c".into() } else { preset_name(program, pointer) };
        lines.push(format!("{name} = {target};"));
    }
    format!("HARNESS void {p}_exchange(Surroundings *s, int is_after) {{\n  {}\n}}\n", lines.join("\n  "))
}
