//! Writes programs as C.

use std::collections::BTreeSet;

use crate::ast::*;
use crate::generate::RECURSION_DEPTH;
use crate::growth::Growth;

/// A translation unit that needs no other file, checks each program, and prints `right` last if all pass.
pub fn translation_unit(programs: &[Program]) -> String {
    let mut text = [include_str!("harness.h"), include_str!("support.h")].join("\n");
    for program in programs {
        text += &format!("\n{}", render_program(program));
    }
    let checks: String = programs.iter().map(|program| format!("  check_p{}();\n", program.seed)).collect();
    format!("{text}\nint main(void) {{\n{checks}  return finish();\n}}\n")
}

fn render_program(program: &Program) -> String {
    let name = format!("p{}", program.seed);
    let mut text = format!("static double {name}_global[LENGTH];\n");
    let helpers: Vec<_> = (1..program.functions.len()).map(|index| format!("{name}_f{index}")).collect();
    if !helpers.is_empty() {
        let helpers = helpers.join(", ");
        text += &format!("static Helper {helpers};\nstatic Helper *const {name}_helpers[] = {{{helpers}}};\n");
    }
    let mut uses_floats = false;
    for index in (0..program.functions.len()).rev() {
        let mut writer = FunctionWriter::new(program, index);
        text += &format!("\n{}", writer.function());
        uses_floats |= writer.uses_floats;
    }
    let precision = if uses_floats { "SINGLE" } else { "DOUBLE" };
    let buffers = if program.arguments_alias { "ALIASED" } else { "DISTINCT" };
    format!("{text}PROGRAM({name}, {}u, {precision}, {buffers})\n", program.seed)
}

/// A local variable. Each is declared only if the function names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Local {
    Real(u8),
    Decaying(u8),
    Integer(u8),
    Counter(u8),
    LongCounter(u8),
    Buffer(Buffer),
    Floats,
    Cursor(u8),
    View(u8),
    Records,
    Cells,
    List,
}

struct FunctionWriter<'a> {
    program: &'a Program,
    index: usize,
    locals: BTreeSet<Local>,
    uses_floats: bool,
    lines: Vec<String>,
    /// The statements around the current one: a number for each one's labels, and whether it is a C loop.
    enclosing: Vec<(usize, bool)>,
    labels: usize,
    jump_targets: BTreeSet<usize>,
}

impl<'a> FunctionWriter<'a> {
    fn new(program: &'a Program, index: usize) -> Self {
        let (locals, jump_targets) = Default::default();
        let (lines, enclosing) = Default::default();
        Self { program, index, locals, uses_floats: false, lines, enclosing, labels: 0, jump_targets }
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
        let parameters = format!("double *a, double *b, const double *c, double s, int n{rest}");
        format!("{attribute}static double {name}({parameters}) {{\n{}\n}}\n", self.lines.join("\n"))
    }

    fn function_name(&self, index: usize) -> String {
        format!("p{}_f{index}", self.program.seed)
    }

    fn line(&mut self, text: String) {
        self.lines.push(format!("{}{text}", "  ".repeat(self.enclosing.len() + 1)));
    }

    fn local(&mut self, local: Local) -> String {
        self.locals.insert(local);
        match local {
            Local::Real(number) => format!("v{number}"),
            Local::Decaying(level) => format!("w{level}"),
            Local::Integer(number) => format!("k{number}"),
            Local::Counter(level) => format!("i{level}"),
            Local::LongCounter(level) => format!("t{level}"),
            Local::Buffer(Buffer::A) => "a".into(),
            Local::Buffer(Buffer::B) => "b".into(),
            Local::Buffer(Buffer::Stack(number)) => format!("stack{number}"),
            Local::Buffer(Buffer::Malloc) => "heap".into(),
            Local::Buffer(Buffer::Calloc) => "zeroed".into(),
            Local::Buffer(Buffer::Global) => format!("p{}_global", self.program.seed),
            Local::Buffer(Buffer::Owned(number)) => format!("owned{number}"),
            Local::Floats => "floats".into(),
            Local::Cursor(number) => format!("cursor{number}"),
            Local::View(number) => format!("view{number}"),
            Local::Records => "records".into(),
            Local::Cells => "cells".into(),
            Local::List => "list".into(),
        }
    }

    fn declare(&mut self, local: Local) {
        let name = self.local(local);
        let each = "for (int j = 0; j < LENGTH; j++)";
        let allocation = format!("double *{name} = malloc(LENGTH * sizeof(double));");
        self.line(match local {
            Local::Real(0) => format!("double {name} = s;"),
            Local::Real(_) => format!("double {name} = a[1];"),
            Local::Decaying(_) => format!("double {name} = 0.5;"),
            Local::Integer(number) => format!("unsigned {name} = n + {number};"),
            Local::Counter(_) | Local::LongCounter(_) => format!("int {name} = 0;"),
            Local::Buffer(Buffer::A | Buffer::B | Buffer::Global) => return,
            Local::Buffer(Buffer::Stack(0)) => format!("double {name}[LENGTH]; {each} {name}[j] = 0.7 * a[j];"),
            Local::Buffer(Buffer::Stack(_)) => format!("double {name}[LENGTH] = {{0.4, -0.9, 0.2}};"),
            Local::Buffer(Buffer::Calloc) => format!("double *{name} = calloc(LENGTH, sizeof(double));"),
            Local::Buffer(Buffer::Owned(1)) => format!("{allocation} memcpy({name}, c, LENGTH * sizeof(double));"),
            Local::Buffer(Buffer::Malloc | Buffer::Owned(_)) => format!("{allocation} {each} {name}[j] = -b[j];"),
            Local::Floats => format!("float {name}[LENGTH]; {each} {name}[j] = b[j];"),
            Local::Cursor(number) => format!("double *{name} = {};", ["a", "b"][usize::from(number)]),
            Local::View(number) => format!("const double *{name} = {};", ["c", "a"][usize::from(number)]),
            Local::Records => format!("Record {name}[2] = {{{{n, 0.5f, s, c}}, {{3, 0.25f, 0.6, b, {{a[0], 0.1}}}}}};"),
            Local::Cells => format!("Cell {name}[2] = {{{{WHOLE, {{.whole = n}}}}, {{REAL, {{.real = s}}}}}};"),
            Local::List => format!("Node *{name} = 0;"),
        });
    }

    fn leave(&mut self, result: &Real) {
        let result = self.tame(result);
        self.line(format!("sum += {result};"));
        for local in self.locals.clone() {
            let release = match local {
                Local::Buffer(Buffer::Malloc | Buffer::Calloc | Buffer::Owned(_)) => "free",
                Local::List => "free_list",
                _ => continue,
            };
            let name = self.local(local);
            self.line(format!("{release}({name});"));
        }
        // A helper's result is stored, and its sum has no bound.
        self.line(if self.index == 0 { "return sum;" } else { "return sin(sum);" }.into());
    }

    fn block(&mut self, block: &[Statement]) {
        for statement in block {
            self.statement(statement);
        }
    }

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

    fn statement(&mut self, statement: &Statement) {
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
            Statement::Call(call) => self.call(call),
            Statement::If(condition, taken, otherwise) => return self.branch(condition, taken, otherwise),
            Statement::Switch(selector, arms) => return self.switch(selector, arms),
            Statement::Loop { level, kind, body } => return self.repeat(*level, kind, body),
            Statement::ExitIf(condition, exit) => return self.exit(condition, exit),
        };
        self.line(text);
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
        let arguments = format!("{pointers}, {}, n, {}, {depth}", self.tame(&call.scalar), self.local(Local::Records));
        // The callee may change what the place depends on, and C leaves the order in an assignment open.
        format!("{guard}{{ double result = {callee}({arguments}); {} = result; }}", self.place(&call.result))
    }

    fn branch(&mut self, condition: &Condition, taken: &Block, otherwise: &Block) {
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

    fn switch(&mut self, selector: &Integer, arms: &[(Block, bool)]) {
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

    fn repeat(&mut self, level: u8, kind: &LoopKind, body: &Block) {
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
        };
        self.compound(opening, true, |writer, _| writer.block(body), closing);
    }

    /// Writes nothing for an exit that has nothing to leave.
    fn exit(&mut self, condition: &Condition, exit: &Exit) {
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

    fn count(&mut self, count: Count) -> String {
        match count {
            Count::Constant(count) => count.to_string(),
            Count::Parameter => "n".into(),
            Count::Counter(level) => self.local(Local::Counter(level)),
        }
    }

    fn index(&mut self, index: &Index) -> String {
        match index {
            Index::Constant(index) => index.to_string(),
            Index::Counter(level) => self.local(Local::Counter(*level)),
            Index::AfterCounter(level) => format!("{} + 1", self.local(Local::Counter(*level))),
            Index::Mirrored(level) => format!("{MAX_TRIPS} - {}", self.local(Local::Counter(*level))),
            Index::Masked(integer) => format!("{} % LENGTH", self.integer(integer)),
        }
    }

    fn one_of_two(&mut self, array: Local, which: &Integer) -> String {
        format!("{}[{} & 1]", self.local(array), self.integer(which))
    }

    fn pointer(&mut self, pointer: &Pointer) -> String {
        match pointer {
            Pointer::To(buffer) => self.local(Local::Buffer(*buffer)),
            Pointer::Cursor(number) => self.local(Local::Cursor(*number)),
            Pointer::Select { condition, options, by_call } => {
                let [first, second] = options.each_ref().map(|option| self.pointer(option));
                match self.condition(condition) {
                    condition if *by_call => format!("pick({condition}, {first}, {second})"),
                    condition => format!("({condition} ? {first} : {second})"),
                }
            }
        }
    }

    fn argument(&mut self, argument: &Argument) -> String {
        match argument {
            Argument::Lasting(pointer) => self.pointer(pointer),
            Argument::Owned(number) => self.local(Local::Buffer(Buffer::Owned(*number))),
        }
    }

    fn view(&mut self, view: &View) -> String {
        match view {
            View::Of(pointer) => self.pointer(pointer),
            View::C => "c".into(),
            View::Table => "table".into(),
            View::Variable(number) => self.local(Local::View(*number)),
            View::InRecord(record) => format!("{}.view", self.record(record)),
            View::Select(condition, options) => {
                format!("({} ? {} : {})", self.condition(condition), self.view(&options[0]), self.view(&options[1]))
            }
        }
    }

    fn record(&mut self, record: &Record) -> String {
        match record {
            Record::Local(which) => self.one_of_two(Local::Records, which),
            Record::Shared => "(*shared)".into(),
        }
    }

    fn cell(&mut self, cell: &Cell) -> String {
        self.uses_floats |= matches!(cell, Cell::Floats(..));
        let (tag, member) = match cell {
            Cell::Whole(value) => ("WHOLE", format!(".whole = {}", self.integer(value))),
            Cell::Double(value) => ("REAL", format!(".real = {}", self.tame(value))),
            Cell::Floats(first, second) => {
                ("FLOATS", format!(".floats = {{{}, {}}}", self.tame(first), self.tame(second)))
            }
            Cell::Reference(view) => ("REFERENCE", format!(".reference = {}", self.view(view))),
            Cell::CopyOf(which) => return self.one_of_two(Local::Cells, which),
        };
        format!("(Cell){{{tag}, {{{member}}}}}")
    }

    fn place(&mut self, place: &Place) -> String {
        self.uses_floats |= matches!(place, Place::FloatElement(_) | Place::RecordFloat(_));
        match place {
            Place::Variable(number) => self.local(Local::Real(*number)),
            Place::Element(buffer, index) => format!("{}[{}]", self.argument(buffer), self.index(index)),
            Place::FloatElement(index) => format!("{}[{}]", self.local(Local::Floats), self.index(index)),
            Place::RecordDouble(record) => format!("{}.real", self.record(record)),
            Place::RecordFloat(record) => format!("{}.single", self.record(record)),
            Place::RecordElement(record, which) => format!("{}.pair[{} & 1]", self.record(record), self.integer(which)),
        }
    }

    fn integer_place(&mut self, place: &IntegerPlace) -> String {
        match place {
            IntegerPlace::Variable(number) => self.local(Local::Integer(*number)),
            IntegerPlace::RecordCount(record) => format!("{}.count", self.record(record)),
        }
    }

    /// A value to store: it exceeds what is in memory by a constant at most. Linear code stays linear.
    fn tame(&mut self, real: &Real) -> String {
        let (Growth { constant, slope }, text) = (Growth::of(real), self.real(real));
        match slope.max(constant / 2.0) {
            ..=1.0 => text,
            factor @ ..=8.0 => format!("{:.2} * {text}", (100.0 / factor).floor() / 100.0),
            _ => format!("sin({text})"),
        }
    }

    /// A value whose size does not depend on what is in memory.
    fn bounded(&mut self, real: &Real) -> String {
        if Growth::of(real).slope == 0.0 { self.real(real) } else { format!("sin({})", self.real(real)) }
    }

    fn real(&mut self, real: &Real) -> String {
        match real {
            Real::Constant(hundredths) => format!("{:.2}", f64::from(*hundredths) / 100.0),
            Real::Parameter => "s".into(),
            Real::Load(place) => self.place(place),
            Real::Read(view, index) => format!("{}[{}]", self.view(view), self.index(index)),
            Real::Cell(which) => format!("cell_value(&{})", self.one_of_two(Local::Cells, which)),
            Real::ListValue => format!("list_value({})", self.local(Local::List)),
            Real::Decaying(level) => self.local(Local::Decaying(*level)),
            Real::FromInteger(integer) => format!("(0.125 * ({} & 7))", self.integer(integer)),
            Real::Unary(operation, operand) => {
                self.uses_floats |= matches!(operation, Unary::FloatSine | Unary::ThroughPair);
                let x = self.real(operand);
                match operation {
                    Unary::Negate => format!("(- {x})"),
                    Unary::Sine => format!("sin({x})"),
                    Unary::Cosine => format!("cos({x})"),
                    Unary::Tanh => format!("tanh({x})"),
                    Unary::Gaussian => format!("exp(-square({x}))"),
                    Unary::Root => format!("sqrt(1 + square({x}))"),
                    Unary::Logarithm => format!("log(1 + square({x}))"),
                    Unary::Absolute => format!("fabs({x})"),
                    Unary::FloatSine => format!("sinf({x})"),
                    Unary::ThroughPair => format!("negate_pair((Pair){{n, {x}}}).single"),
                    Unary::ThroughBits => format!("flip_sign({x})"),
                }
            }
            Real::Binary(operation, operands) => {
                self.uses_floats |= *operation == Binary::FloatMultiply;
                let [x, y] = operands.each_ref().map(|operand| self.real(operand));
                match operation {
                    Binary::Add => format!("({x} + {y})"),
                    Binary::Subtract => format!("({x} - {y})"),
                    Binary::Multiply => format!("({x} * {y})"),
                    Binary::Divide => format!("({x} / (1 + square({y})))"),
                    Binary::Maximum => format!("fmax({x}, {y})"),
                    Binary::Minimum => format!("fmin({x}, {y})"),
                    Binary::Power => format!("pow(1.5 + sin({x}), cos({y}))"),
                    Binary::Angle => format!("atan2({x}, 1 + square({y}))"),
                    Binary::FloatMultiply => format!("((float){x} * (float){y})"),
                }
            }
            Real::Select(condition, options) => {
                format!("({} ? {} : {})", self.condition(condition), self.real(&options[0]), self.real(&options[1]))
            }
        }
    }

    fn integer(&mut self, integer: &Integer) -> String {
        match integer {
            Integer::Constant(value) => format!("{value}u"),
            Integer::Parameter => "(unsigned)n".into(),
            Integer::Counter(level) => format!("(unsigned){}", self.local(Local::Counter(*level))),
            Integer::LongCounter(level) => format!("(unsigned){}", self.local(Local::LongCounter(*level))),
            Integer::Load(place) => self.integer_place(place),
            Integer::FromReal(real) => format!("(unsigned)(4.37 + 3 * sin({}))", self.real(real)),
            Integer::Binary(operator, operands) => {
                format!("({} {operator} {})", self.integer(&operands[0]), self.integer(&operands[1]))
            }
        }
    }

    fn condition(&mut self, condition: &Condition) -> String {
        match condition {
            // Without the offset, two roundings of one value could tie, and builds could take different paths.
            Condition::Less(sides) => format!("{} < {} + 0.0137", self.real(&sides[0]), self.real(&sides[1])),
            Condition::Odd(integer) => format!("({} & 1)", self.integer(integer)),
            Condition::Below(integer, limit) => format!("{} < {limit}", self.integer(integer)),
            Condition::Both(parts) => format!("({} && {})", self.condition(&parts[0]), self.condition(&parts[1])),
            Condition::Either(parts) => format!("({} || {})", self.condition(&parts[0]), self.condition(&parts[1])),
        }
    }
}

/// Whether two pointers surely point to different objects. Parameters may alias each other and the global.
fn are_distinct(to: &Argument, from: &View) -> bool {
    let is_local = |buffer: &Buffer| !matches!(buffer, Buffer::A | Buffer::B | Buffer::Global);
    match (to, from) {
        (Argument::Owned(_), _) | (_, View::Table) => true,
        (Argument::Lasting(Pointer::To(to)), View::C) => is_local(to),
        (Argument::Lasting(Pointer::To(to)), View::Of(Pointer::To(from))) => {
            to != from && (is_local(to) || is_local(from))
        }
        _ => false,
    }
}
