//! Branches, loops and jumps.

use super::FunctionWriter;
use super::locals::Local;
use crate::ast::*;
use crate::kinds::Kind;

impl FunctionWriter<'_> {
    /// Writes a statement that holds others, and behind it the label that gotos inside it may use.
    fn compound(&mut self, opening: String, is_loop: bool, inside: impl FnOnce(&mut Self, usize), closing: String) {
        let label = self.labels;
        self.labels += 1;
        self.line(opening);
        self.enclosing.push((label, is_loop));
        inside(self, label);
        self.enclosing.pop();
        self.line(closing);
        if self.jump_targets.contains(&label) {
            self.line(format!("behind{label}:;"));
        }
    }

    /// Writes a line that divides the current compound statement, level with its first line.
    fn divider(&mut self, text: String) {
        self.lines.push(format!("{}{text}", "  ".repeat(self.enclosing.len())));
    }

    pub(super) fn branch(&mut self, condition: &Condition, taken: &Block, otherwise: &Block) {
        let opening = format!("if ({}) {{", self.condition(condition));
        let inside = |writer: &mut Self, _| {
            writer.block(taken);
            if !otherwise.is_empty() {
                writer.divider("} else {".into());
                writer.block(otherwise);
            }
        };
        self.compound(opening, false, inside, "}".into());
    }

    pub(super) fn switch(&mut self, selector: &Integer, arms: &[(Block, bool)]) {
        let opening = format!("switch ({} & 3) {{", self.integer(selector));
        let inside = |writer: &mut Self, _| {
            for (number, (arm, falls_through)) in arms.iter().enumerate() {
                writer.divider(if number == 1 { "default:;".into() } else { format!("case {number}:;") });
                writer.block(arm);
                if !falls_through {
                    writer.line("break;".into());
                }
            }
        };
        self.compound(opening, false, inside, "}".into());
    }

    pub(super) fn repeat(&mut self, level: u8, kind: &LoopKind, body: &Block) {
        let i = self.local(match kind {
            LoopKind::Long(_) => Local::LongCounter(level),
            LoopKind::Decay(_) => Local::Decaying(level),
            _ => Local::Counter(level),
        });
        let mut closing = "}".to_owned();
        let opening = match kind {
            LoopKind::Up(count) => format!("for ({i} = 0; {i} < {}; {i}++) {{", self.count(*count)),
            LoopKind::Down(count) => format!("for ({i} = {}; {i} > 0; {i}--) {{", self.count(*count)),
            LoopKind::Long(trips) => format!("for ({i} = 0; {i} < {trips} + n; {i}++) {{"),
            LoopKind::While(condition) => {
                format!("for ({i} = 0; {} && {i} < {MAX_TRIPS}; {i}++) {{", self.condition(condition))
            }
            LoopKind::Decay(start) => format!("for ({i} = 2 + sin({}); {i} > 0.4137; {i} *= 0.6) {{", self.real(start)),
            LoopKind::DoWhile(count) => {
                closing = format!("}} while (++{i} < {});", self.count(*count));
                format!("{i} = 0; do {{")
            }
            LoopKind::Irreducible(count, skips) => {
                self.usage.note(Kind::SeveralEntries);
                let (first, second) = body.split_at(body.len().div_ceil(2));
                let (count, skips) = (self.count(*count), self.condition(skips));
                let inside = |writer: &mut Self, label| {
                    writer.line(format!("if ({skips}) goto middle{label};"));
                    writer.divider(format!("top{label}:;"));
                    writer.block(first);
                    writer.divider(format!("middle{label}:;"));
                    writer.block(second);
                    writer.line(format!("if (++{i} < {count}) goto top{label};"));
                };
                return self.compound(format!("{i} = 0; {{"), false, inside, closing);
            }
            LoopKind::Resumed(count, start) => return self.resumed(&i, *count, start, body),
            LoopKind::Maze(start, ways) => return self.maze(&i, start, ways, body),
        };
        self.compound(opening, true, |writer, _| writer.block(body), closing);
    }

    fn resumed(&mut self, i: &str, count: Count, start: &Integer, body: &Block) {
        self.usage.note(Kind::SeveralEntries);
        let opening = format!("{i} = 0; switch ({} % {}) do {{", self.integer(start), body.len() + 1);
        let inside = |writer: &mut Self, _| {
            for (number, statement) in body.iter().enumerate() {
                writer.divider(format!("case {number}:;"));
                writer.statement(statement);
            }
            writer.divider("default:;".into());
        };
        let closing = format!("}} while (++{i} < {});", self.count(count));
        self.compound(opening, true, inside, closing);
    }

    fn maze(&mut self, i: &str, start: &Integer, ways: &[(Condition, [u8; 2])], body: &Block) {
        self.usage.note(Kind::SeveralEntries);
        let inside = |writer: &mut Self, label| {
            let cases: String = (1..ways.len()).map(|room| format!("case {room}: goto room{label}_{room}; ")).collect();
            let start = writer.integer(start);
            writer.line(format!("switch ({start} % {}) {{ {cases}}}", ways.len()));
            writer.jump_targets.insert(label);
            for (room, (condition, targets)) in ways.iter().enumerate() {
                writer.divider(format!("room{label}_{room}:;"));
                writer.block(&body[room * body.len() / ways.len()..(room + 1) * body.len() / ways.len()]);
                // Each cycle has a way back, so the counter need only count those.
                if targets.iter().any(|&target| usize::from(target) <= room) {
                    writer.line(format!("if (++{i} >= {MAX_TRIPS}) goto behind{label};"));
                }
                let (condition, [first, second]) = (writer.condition(condition), targets);
                writer.line(format!("if ({condition}) goto room{label}_{first}; else goto room{label}_{second};"));
            }
        };
        self.compound(format!("{i} = 0; {{"), false, inside, "}".into());
    }

    /// Writes nothing for an exit that has nothing to leave.
    pub(super) fn exit(&mut self, condition: &Condition, exit: &Exit) {
        let condition = self.condition(condition);
        let in_loop = self.enclosing.iter().any(|&(_, is_loop)| is_loop);
        match exit {
            Exit::Break if in_loop => self.line(format!("if ({condition}) break;")),
            Exit::Continue if in_loop => self.line(format!("if ({condition}) continue;")),
            Exit::Goto(levels) if !self.enclosing.is_empty() => {
                let (label, _) = self.enclosing[(self.enclosing.len() - 1).saturating_sub(usize::from(*levels))];
                self.jump_targets.insert(label);
                self.line(format!("if ({condition}) goto behind{label};"));
            }
            Exit::Return(result) => {
                self.compound(format!("if ({condition}) {{"), false, |writer, _| writer.leave(result), "}".into());
            }
            Exit::Break | Exit::Continue | Exit::Goto(_) => {}
        }
    }
}
