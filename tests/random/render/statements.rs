//! Statements that hold no others.

use super::FunctionWriter;
use super::locals::Local;
use super::memory::are_distinct;
use crate::ast::*;
use crate::kinds::Kind;

impl FunctionWriter<'_> {
    pub(super) fn block(&mut self, block: &[Statement]) {
        for statement in block {
            self.statement(statement);
        }
    }

    pub(super) fn statement(&mut self, statement: &Statement) {
        let text = match statement {
            Statement::Assign(place, value) => format!("{} = {};", self.place(place), self.tame(value)),
            Statement::AddTo(place, value) => format!("{} += 0.25 * {};", self.place(place), self.bounded(value)),
            Statement::Accumulate(value) => format!("sum += {};", self.real(value)),
            Statement::SetInteger(place, value) => format!("{} = {};", self.integer_place(place), self.integer(value)),
            Statement::SetCursor(number, to) => {
                format!("{} = {};", self.local(Local::Cursor(*number)), self.pointer(to))
            }
            Statement::SwapCursors => self.swap(Local::Cursor),
            Statement::SwapOwned => self.swap(|number| Local::Buffer(Buffer::Owned(number))),
            Statement::SetView(number, to) => format!("{} = {};", self.local(Local::View(*number)), self.view(to)),
            Statement::SetRecordView(which, to) => {
                format!("{}.view = {};", self.one_of_two(Local::Records, which), self.view(to))
            }
            Statement::SetSharedView { to_global: false } => "shared->view = table;".into(),
            Statement::SetSharedView { .. } => format!("shared->view = {};", self.local(Local::Buffer(Buffer::Global))),
            Statement::CopyRecord { to, from } => {
                format!("{} = {};", self.one_of_two(Local::Records, to), self.record(from))
            }
            Statement::BlendRecord { to, from, with } => {
                self.usage.note(Kind::StructsByValue);
                format!("{} = blend({}, {});", self.one_of_two(Local::Records, to), self.record(from), self.tame(with))
            }
            Statement::SetCell(which, cell) => {
                format!("{} = {};", self.one_of_two(Local::Cells, which), self.cell(cell))
            }
            Statement::Copy { to, to_offset, from, from_offset, length } => {
                let routine = if are_distinct(to, from) { "memcpy" } else { "memmove" };
                let (to, from, length) = (self.argument(to), self.view(from), self.count(*length));
                format!("{routine}({to} + {to_offset}, {from} + {from_offset}, {length} * sizeof(double));")
            }
            Statement::Clear { buffer, offset, length } => {
                format!("memset({} + {offset}, 0, {} * sizeof(double));", self.argument(buffer), self.count(*length))
            }
            Statement::Reallocate { owned, spare } => {
                let (owned, spare) = (self.argument(&Argument::Owned(*owned)), self.integer(spare));
                format!("{owned} = realloc({owned}, (LENGTH + 16 * ({spare} & 7)) * sizeof(double));")
            }
            Statement::Renew { owned, factor } => {
                let owned = self.argument(&Argument::Owned(*owned));
                format!("{owned} = renew({owned}, sin({}));", self.real(factor))
            }
            Statement::Push(value) => format!("{0} = push({0}, {1});", self.local(Local::List), self.tame(value)),
            Statement::Pop => format!("{0} = pop({0});", self.local(Local::List)),
            Statement::SetHandle(number, to, tag) => {
                let (to, tag) = (self.pointer(to), self.integer(tag));
                format!("{} = tag{number}({to}, {tag});", self.local(Local::Handle(*number)))
            }
            Statement::Turn { shape, is_far, with } => {
                self.usage.note(Kind::StructsByValue);
                self.usage.sends_active_data |= is_far;
                let (small, place) = (self.local(Local::Struct(*shape)), if *is_far { "far_" } else { "" });
                format!("{small} = {place}turn{shape}({small}, {});", self.real(with))
            }
            Statement::CopyNumbers { format, from_second, length } => {
                let [to, from] = [0, u8::from(*from_second)].map(|number| self.local(Local::Numbers(*format, number)));
                let routine = if *from_second { "memcpy" } else { "memmove" };
                format!("{routine}({to} + 1, {from}, {} * sizeof *{to});", self.count(*length))
            }
            Statement::Effect(effect) => self.effect(effect),
            Statement::Keep(pointer) => {
                self.usage.sends_active_data = true;
                format!("far_keep({});", self.pointer(pointer))
            }
            Statement::Call(call) => self.call(call),
            Statement::If(condition, taken, otherwise) => return self.branch(condition, taken, otherwise),
            Statement::Switch(selector, arms) => return self.switch(selector, arms),
            Statement::Loop { level, kind, body } => return self.repeat(*level, kind, body),
            Statement::ExitIf(condition, exit) => return self.exit(condition, exit),
        };
        self.line(text);
    }

    fn effect(&mut self, effect: &Effect) -> String {
        let seed = self.program.seed;
        match effect {
            Effect::Gust | Effect::Stir | Effect::Draw => self.usage.note(Kind::InactiveEffects),
            Effect::Refill { .. } | Effect::Spoil(_) => self.usage.note(Kind::InactiveOverwrites),
            Effect::FarStir | Effect::FarDraw(_) => self.usage.has_far_effects = true,
        }
        match effect {
            Effect::Gust => format!("p{seed}_gust();"),
            Effect::Stir => format!("stir(&{});", self.local(Local::Noise)),
            Effect::Draw => format!("{}.level = 0.125 * (rand() & 7);", self.local(Local::Noise)),
            Effect::FarStir => format!("far_stir(&{});", self.local(Local::Noise)),
            Effect::FarDraw(count) => format!("{}.level = far_draw({});", self.local(Local::Noise), self.count(*count)),
            Effect::Refill { buffer, length, is_annotated } => {
                let opening = if *is_annotated { "inactive_refill(" } else { "CALL_INACTIVE(refill, " };
                format!("{opening}{}, {});", self.argument(buffer), self.count(*length))
            }
            Effect::Spoil(at) => {
                self.usage.buffers.insert(Buffer::Global);
                format!("p{seed}_spoil({});", self.count(*at))
            }
        }
    }

    fn swap(&mut self, local: impl Fn(u8) -> Local) -> String {
        format!("{{ double *old = {0}; {0} = {1}; {1} = old; }}", self.local(local(0)), self.local(local(1)))
    }

    fn call(&mut self, call: &Call) -> String {
        let functions = self.program.functions.len();
        let callee = match &call.callee {
            Callee::Direct(target) => self.function_name(*target),
            Callee::Chosen(condition, first, second) => {
                let condition = self.condition(condition);
                format!("({condition} ? {} : {})", self.function_name(*first), self.function_name(*second))
            }
            Callee::Table(which) => {
                format!("p{}_helpers[{} % {}]", self.program.seed, self.integer(which), functions - 1)
            }
        };
        let (guard, depth) = match self.index {
            0 => ("", RECURSION_DEPTH.to_string()),
            caller if call.callee.may_recurse(caller, functions) => ("if (depth > 0) ", "depth - 1".into()),
            _ => ("", "depth".into()),
        };
        let pointers = [self.argument(&call.a), self.argument(&call.b), self.view(&call.c)].join(", ");
        let arguments =
            format!("{pointers}, {}, n, w, {}, {depth}", self.tame(&call.scalar), self.local(Local::Records));
        // The callee may change what the place depends on, and C leaves the order in an assignment open.
        format!("{guard}{{ double result = {callee}({arguments}); {} = result; }}", self.place(&call.result))
    }
}
