//! Writes programs as C.

mod control;
mod expressions;
mod files;
mod growth;
mod locals;
mod memory;
mod statements;

use std::collections::BTreeSet;

use crate::ast::*;
use crate::kinds::Usage;
use files::linkage;
pub use files::{Rendered, render, source};
use locals::Local;

struct FunctionWriter<'a> {
    program: &'a Program,
    index: usize,
    locals: BTreeSet<Local>,
    usage: &'a mut Usage,
    lines: Vec<String>,
    /// The statements around the current one: a number for each one's labels, and whether it is a C loop.
    enclosing: Vec<(usize, bool)>,
    labels: usize,
    jump_targets: BTreeSet<usize>,
}

impl<'a> FunctionWriter<'a> {
    fn new(program: &'a Program, index: usize, usage: &'a mut Usage) -> Self {
        let (locals, jump_targets) = Default::default();
        let (lines, enclosing) = Default::default();
        Self { program, index, locals, usage, lines, enclosing, labels: 0, jump_targets }
    }

    fn function(&mut self) -> String {
        let function = &self.program.functions[self.index];
        // An early return frees what later statements use, so the first pass only finds the locals.
        for _ in 0..2 {
            self.lines.clear();
            self.labels = 0;
            self.line("double sum = 0;".into());
            for local in self.locals.clone() {
                self.declare(local);
            }
            self.block(&function.body);
            self.leave(&function.result);
        }
        let attribute = if function.inlinable { "" } else { "NOINLINE " };
        let name = self.function_name(self.index);
        let rest = if self.index == 0 { "" } else { ", Record *shared, int depth" };
        let parameters = format!("double *a, double *b, const double *c, double s, int n, Workspace *w{rest}");
        let linkage = if self.index == 0 { "static " } else { linkage(self.program) };
        format!("{attribute}{linkage}double {name}({parameters}) {{\n{}\n}}\n", self.lines.join("\n"))
    }

    fn function_name(&self, index: usize) -> String {
        format!("p{}_f{index}", self.program.seed)
    }

    fn line(&mut self, text: String) {
        self.lines.push(format!("{}{text}", "  ".repeat(self.enclosing.len() + 1)));
    }
}
