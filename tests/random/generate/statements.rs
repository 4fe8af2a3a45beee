//! Statements, loops and calls.

use super::{Features, Generator, MAX_NESTING};
use crate::ast::*;

impl Generator {
    fn block(&mut self, nesting: u8) -> Block {
        let mut block = vec![self.statement(nesting)];
        while self.budget > 0 && self.random.u8(..5) < 3 {
            block.push(self.statement(nesting));
        }
        block
    }

    pub(super) fn statement(&mut self, nesting: u8) -> Statement {
        self.budget = self.budget.saturating_sub(1);
        let nests = nesting < MAX_NESTING && self.budget > 0;
        let Features { cursors, views, owned, list, records, cells, bulk, exits, .. } = self.features;
        let Features { structs, far_structs, addresses, floats, wide, inactive, far_effects, far_keeps, .. } =
            self.features;
        choose! { self:
            20 => Statement::Assign(self.place(), self.real(2)),
            6 => Statement::AddTo(self.place(), self.real(2)),
            6 => Statement::Accumulate(self.real(2)),
            2 => Statement::SetInteger(self.integer_place(), self.integer(2)),
            3 if cursors => Statement::SetCursor(self.one_of_two(), self.pointer(1)),
            3 if cursors => Statement::SwapCursors,
            4 if views => Statement::SetView(self.one_of_two(), self.view(1)),
            2 if records && views => Statement::SetRecordView(self.integer(0), self.view(1)),
            1 if records && self.current > 0 => Statement::SetSharedView { to_global: self.random.bool() },
            2 if records => Statement::CopyRecord { to: self.integer(0), from: self.record() },
            2 if records => Statement::BlendRecord { to: self.integer(0), from: self.record(), with: self.real(1) },
            7 if cells => Statement::SetCell(self.integer(0), self.cell()),
            5 if bulk => Statement::Copy {
                to: self.argument(),
                to_offset: self.offset(),
                from: self.view(0),
                from_offset: self.offset(),
                length: self.count(),
            },
            2 if bulk => Statement::Clear { buffer: self.argument(), offset: self.offset(), length: self.count() },
            2 if owned => Statement::Reallocate { owned: self.one_of_two(), spare: self.integer(1) },
            2 if owned => Statement::Renew { owned: self.one_of_two(), factor: self.real(0) },
            2 if owned => Statement::SwapOwned,
            6 if list => Statement::Push(self.real(1)),
            2 if list => Statement::Pop,
            6 if addresses => Statement::SetHandle(self.one_of_two(), self.pointer(1), self.plain_integer()),
            14 if structs => {
                let is_far = far_structs && self.random.u8(..4) > 0;
                Statement::Turn { shape: self.shape(), is_far, with: self.real(1) }
            },
            4 if floats || wide => {
                Statement::CopyNumbers { format: self.format(), from_second: self.random.bool(), length: self.count() }
            },
            18 if inactive => Statement::Effect(self.inactive_effect()),
            20 if far_effects => {
                Statement::Effect(if self.random.bool() { Effect::FarStir } else { Effect::FarDraw(self.count()) })
            },
            8 if far_keeps && self.current == 0 => Statement::Keep(self.pointer(0)),
            6 if !self.callees().is_empty() => {
                let callee = self.callee();
                self.call(callee)
            },
            8 if exits && nesting > 0 => Statement::ExitIf(self.condition(1), self.exit()),
            6 if nests => {
                let (condition, taken) = (self.condition(1), self.block(nesting + 1));
                Statement::If(condition, taken, if self.random.bool() { self.block(nesting + 1) } else { Vec::new() })
            },
            2 if nests => {
                let arms = (0..self.random.u8(2..4)).map(|_| (self.block(nesting + 1), self.random.u8(..4) == 0));
                let arms = arms.collect();
                Statement::Switch(self.integer(1), arms)
            },
            22 if nests => {
                let (level, kind) = (self.loops, self.loop_kind());
                self.loops += 1;
                let body = self.block(nesting + 1);
                self.loops -= 1;
                Statement::Loop { level, kind, body }
            },
        }
    }

    fn inactive_effect(&mut self) -> Effect {
        let Features { overwrites, globals, .. } = self.features;
        choose! { self:
            4 => Effect::Gust,
            3 => Effect::Stir,
            1 => Effect::Draw,
            6 if overwrites => {
                Effect::Refill { buffer: self.argument(), length: self.count(), is_annotated: self.random.bool() }
            },
            3 if overwrites && (globals || self.aliases.contains(&Buffer::Global)) => Effect::Spoil(self.count()),
        }
    }

    fn loop_kind(&mut self) -> LoopKind {
        let Features { odd_loops: odd, entries, .. } = self.features;
        choose! { self:
            10 => LoopKind::Up(self.count()),
            2 => LoopKind::Down(self.count()),
            2 if self.loops == 0 => LoopKind::Long(self.random.u8(9..40)),
            2 if odd => LoopKind::DoWhile(self.count()),
            3 if odd => LoopKind::While(self.condition(0)),
            3 if odd => LoopKind::Decay(self.real(0)),
            6 if entries => LoopKind::Irreducible(self.count(), self.condition(0)),
            8 if entries => LoopKind::Resumed(self.count(), self.integer(1)),
            12 if entries => {
                let rooms = self.random.u8(2..5);
                let ways = (0..rooms).map(|_| (self.condition(0), [(); 2].map(|()| self.random.u8(..rooms)))).collect();
                LoopKind::Maze(self.integer(1), ways)
            },
        }
    }

    fn exit(&mut self) -> Exit {
        choose! { self:
            2 if self.loops > 0 => Exit::Break,
            2 if self.loops > 0 => Exit::Continue,
            2 => Exit::Goto(self.random.u8(..MAX_NESTING)),
            1 => Exit::Return(self.real(1)),
        }
    }

    fn callees(&self) -> std::ops::Range<usize> {
        (if self.features.recursion { 1 } else { self.current + 1 })..self.functions
    }

    fn callee(&mut self) -> Callee {
        let Features { indirect_calls, recursion, .. } = self.features;
        let [first, second] = [(); 2].map(|()| self.random.usize(self.callees()));
        choose! { self:
            2 => Callee::Direct(first),
            2 if indirect_calls => Callee::Chosen(self.condition(0), first, second),
            2 if indirect_calls && (recursion || self.current == 0) => Callee::Table(self.integer(1)),
        }
    }

    pub(super) fn call(&mut self, callee: Callee) -> Statement {
        let (a, b, c) = (self.argument(), self.argument(), self.view(0));
        Statement::Call(Box::new(Call { result: self.place(), callee, a, b, c, scalar: self.real(1) }))
    }
}
