//! Makes a program from a seed.

use fastrand::Rng;

use crate::ast::*;

const MAX_NESTING: u8 = 3;
/// Of statements executed in one run, which keeps runs fast and rounding errors small.
const MAX_COST: u64 = 5_000;
/// How many recursive calls may be nested.
pub const RECURSION_DEPTH: u8 = 2;

/// Each program uses a random subset of the language. With everything in every program, the analyses would
/// always fall back to their most general answer, and the precise paths would go untested.
struct Features {
    cursors: bool,
    views: bool,
    heap: bool,
    owned: bool,
    list: bool,
    globals: bool,
    floats: bool,
    records: bool,
    cells: bool,
    bulk: bool,
    exits: bool,
    odd_loops: bool,
    recursion: bool,
    indirect_calls: bool,
    bits: bool,
}

struct Generator {
    random: Rng,
    features: Features,
    functions: usize,
    current: usize,
    /// Statements left for the current function.
    budget: u32,
    loops: u8,
}

/// Evaluates one arm, chosen by weight. An arm with a false condition has weight zero.
macro_rules! choose {
    ($generator:ident: $($weight:literal $(if $condition:expr)? => $arm:expr,)+) => {{
        let weights = [$($weight $(* u32::from($condition))?),+];
        let mut ticket = $generator.random.u32(..weights.iter().sum::<u32>());
        let mut weights = weights.into_iter();
        let mut wins = || {
            let rest = ticket.checked_sub(weights.next().unwrap());
            ticket = rest.unwrap_or(0);
            rest.is_none()
        };
        $(if wins() { $arm } else)+ { unreachable!("the ticket is below the sum of the weights") }
    }};
}

pub fn generate(seed: u64) -> Program {
    let mut random = Rng::with_seed(seed);
    loop {
        let program = Generator::new(random.fork()).program(seed);
        if function_cost(&program, 0, RECURSION_DEPTH) <= MAX_COST {
            return program;
        }
    }
}

impl Generator {
    fn new(mut random: Rng) -> Self {
        let density = random.f32() * 0.6 + 0.1;
        let mut on = || random.f32() < density;
        let features = Features {
            cursors: on(),
            views: on(),
            heap: on(),
            owned: on(),
            list: on() && on(),
            globals: on(),
            floats: on(),
            records: on(),
            cells: on(),
            bulk: on(),
            exits: on(),
            odd_loops: on(),
            recursion: on(),
            indirect_calls: on(),
            bits: on() && on(),
        };
        let functions = [1, 1, 2, 2, 3][random.usize(..5)];
        Self { random, features, functions, current: 0, budget: 0, loops: 0 }
    }

    fn program(mut self, seed: u64) -> Program {
        let functions = (0..self.functions).map(|index| self.function(index)).collect();
        Program { seed, functions, arguments_alias: self.random.u8(..6) == 0 }
    }

    fn function(&mut self, index: usize) -> Function {
        self.current = index;
        self.budget = if index == 0 { self.random.u32(4..14) } else { self.random.u32(2..6) };
        let mut body = Vec::new();
        while self.budget > 0 {
            body.push(self.statement(0));
        }
        if index + 1 < self.functions {
            let call = self.call(Callee::Direct(index + 1));
            body.insert(self.random.usize(..=body.len()), call);
        }
        if index == 0 {
            // Without a last look at some buffer, most stores would be dead.
            let element = Real::Load(Box::new(Place::Element(self.argument(), Index::Counter(0))));
            let term = Statement::Accumulate(Real::Unary(Unary::Sine, Box::new(element)));
            body.push(Statement::Loop { level: 0, kind: LoopKind::Up(Count::Parameter), body: vec![term] });
        }
        let variable = Real::Load(Box::new(Place::Variable(self.one_of_two())));
        let result = Real::Binary(Binary::Add, Box::new([variable, self.real(1)]));
        Function { inlinable: self.random.bool(), body, result }
    }

    fn one_of_two(&mut self) -> u8 {
        self.random.u8(..2)
    }

    fn block(&mut self, nesting: u8) -> Block {
        let mut block = vec![self.statement(nesting)];
        while self.budget > 0 && self.random.u8(..5) < 3 {
            block.push(self.statement(nesting));
        }
        block
    }

    fn statement(&mut self, nesting: u8) -> Statement {
        self.budget = self.budget.saturating_sub(1);
        let nests = nesting < MAX_NESTING && self.budget > 0;
        let Features { cursors, views, owned, list, records, cells, bulk, exits, .. } = self.features;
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

    fn loop_kind(&mut self) -> LoopKind {
        let odd = self.features.odd_loops;
        choose! { self:
            10 => LoopKind::Up(self.count()),
            2 => LoopKind::Down(self.count()),
            2 if self.loops == 0 => LoopKind::Long(self.random.u8(9..40)),
            2 if odd => LoopKind::DoWhile(self.count()),
            3 if odd => LoopKind::While(self.condition(0)),
            3 if odd => LoopKind::Decay(self.real(0)),
            3 if odd => LoopKind::Irreducible(self.count(), self.condition(0)),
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

    fn call(&mut self, callee: Callee) -> Statement {
        let (a, b, c) = (self.argument(), self.argument(), self.view(0));
        Statement::Call(Box::new(Call { result: self.place(), callee, a, b, c, scalar: self.real(1) }))
    }

    fn offset(&mut self) -> u8 {
        self.random.u8(..=LENGTH - MAX_TRIPS)
    }

    /// The counter of an enclosing loop, or what an earlier loop left behind.
    fn counter(&mut self) -> u8 {
        if self.random.bool() { self.loops.saturating_sub(1) } else { self.random.u8(..self.loops.max(1)) }
    }

    fn count(&mut self) -> Count {
        choose! { self:
            2 => Count::Constant(self.random.u8(2..=MAX_TRIPS)),
            4 => Count::Parameter,
            2 if self.loops > 0 => Count::Counter(self.counter()),
        }
    }

    fn index(&mut self) -> Index {
        let in_loop = self.loops > 0;
        choose! { self:
            6 => Index::Constant(self.random.u8(..LENGTH / 2)),
            1 => Index::Counter(self.counter()),
            12 if in_loop => Index::Counter(self.counter()),
            4 if in_loop => Index::AfterCounter(self.counter()),
            2 if in_loop => Index::Mirrored(self.counter()),
            2 => Index::Masked(Box::new(self.integer(1))),
        }
    }

    fn pointer(&mut self, size: u8) -> Pointer {
        let Features { cursors, heap, globals, .. } = self.features;
        choose! { self:
            3 => Pointer::To(Buffer::A),
            3 => Pointer::To(Buffer::B),
            3 => Pointer::To(Buffer::Stack(0)),
            1 => Pointer::To(Buffer::Stack(1)),
            3 if heap => Pointer::To(Buffer::Malloc),
            2 if heap => Pointer::To(Buffer::Calloc),
            4 if globals => Pointer::To(Buffer::Global),
            8 if cursors => Pointer::Cursor(self.one_of_two()),
            6 if cursors && size > 0 => Pointer::Select {
                condition: Box::new(self.condition(0)),
                options: Box::new([self.pointer(0), self.pointer(0)]),
                by_call: self.random.bool(),
            },
        }
    }

    fn argument(&mut self) -> Argument {
        choose! { self:
            2 => Argument::Lasting(self.pointer(0)),
            1 if self.features.owned => Argument::Owned(self.one_of_two()),
        }
    }

    fn view(&mut self, size: u8) -> View {
        let Features { views, records, .. } = self.features;
        choose! { self:
            4 => View::Of(self.pointer(0)),
            2 => View::C,
            1 => View::Table,
            5 if views => View::Variable(self.one_of_two()),
            3 if records => View::InRecord(self.record()),
            6 if size > 0 => View::Select(Box::new(self.condition(0)), Box::new([self.view(0), self.view(0)])),
        }
    }

    fn record(&mut self) -> Record {
        choose! { self:
            1 => Record::Local(Box::new(self.plain_integer())),
            2 if self.current > 0 => Record::Shared,
        }
    }

    fn cell(&mut self) -> Cell {
        choose! { self:
            1 => Cell::Whole(self.integer(1)),
            3 => Cell::Double(self.real(1)),
            2 if self.features.floats => Cell::Floats(self.real(1), self.real(0)),
            2 => Cell::Reference(self.view(0)),
            1 => Cell::CopyOf(self.integer(0)),
        }
    }

    fn place(&mut self) -> Place {
        let Features { floats, records, .. } = self.features;
        choose! { self:
            4 => Place::Variable(self.one_of_two()),
            9 => Place::Element(self.argument(), self.index()),
            3 if floats => Place::FloatElement(self.index()),
            2 if records => Place::RecordDouble(self.record()),
            2 if records && floats => Place::RecordFloat(self.record()),
            1 if records => Place::RecordElement(self.record(), Box::new(self.plain_integer())),
        }
    }

    fn integer_place(&mut self) -> IntegerPlace {
        choose! { self:
            2 => IntegerPlace::Variable(self.one_of_two()),
            1 if self.features.records => IntegerPlace::RecordCount(self.record()),
        }
    }

    fn leaf(&mut self) -> Real {
        let Features { views, cells, list, odd_loops, .. } = self.features;
        choose! { self:
            3 => Real::Constant(self.random.i16(10..150) * if self.random.bool() { 1 } else { -1 }),
            2 => Real::Parameter,
            20 => Real::Load(Box::new(self.place())),
            3 => Real::Read(Box::new(self.view(0)), self.index()),
            4 if views => Real::Read(Box::new(View::Variable(self.one_of_two())), self.index()),
            5 if cells => Real::Cell(Box::new(self.plain_integer())),
            4 if list => Real::ListValue,
            1 if odd_loops && self.loops > 0 => Real::Decaying(self.counter()),
            1 => Real::FromInteger(Box::new(self.plain_integer())),
        }
    }

    fn real(&mut self, size: u8) -> Real {
        let Some(smaller) = size.checked_sub(1) else { return self.leaf() };
        choose! { self:
            4 => self.leaf(),
            5 => Real::Unary(self.unary(), Box::new(self.real(smaller))),
            12 => Real::Binary(self.binary(), Box::new([self.real(smaller), self.real(smaller)])),
            1 => Real::Select(Box::new(self.condition(0)), Box::new([self.real(smaller), self.leaf()])),
        }
    }

    fn unary(&mut self) -> Unary {
        let Features { floats, bits, .. } = self.features;
        choose! { self:
            1 => Unary::Negate,
            3 => Unary::Sine,
            2 => Unary::Cosine,
            1 => Unary::Tanh,
            1 => Unary::Gaussian,
            2 => Unary::Root,
            1 => Unary::Logarithm,
            1 => Unary::Absolute,
            2 if floats => Unary::FloatSine,
            6 if floats && bits => Unary::ThroughPair,
            6 if bits => Unary::ThroughBits,
        }
    }

    fn binary(&mut self) -> Binary {
        choose! { self:
            8 => Binary::Add,
            5 => Binary::Subtract,
            12 => Binary::Multiply,
            3 => Binary::Divide,
            1 => Binary::Maximum,
            1 => Binary::Minimum,
            1 => Binary::Power,
            1 => Binary::Angle,
            3 if self.features.floats => Binary::FloatMultiply,
        }
    }

    fn plain_integer(&mut self) -> Integer {
        choose! { self:
            3 => Integer::Constant(self.random.u8(..LENGTH)),
            1 => Integer::Parameter,
            5 if self.loops > 0 => Integer::Counter(self.counter()),
            1 if self.loops > 0 => Integer::LongCounter(0),
            1 => Integer::Load(Box::new(IntegerPlace::Variable(self.one_of_two()))),
        }
    }

    fn integer(&mut self, size: u8) -> Integer {
        let Some(smaller) = size.checked_sub(1) else { return self.plain_integer() };
        choose! { self:
            3 => self.plain_integer(),
            2 => Integer::Load(Box::new(self.integer_place())),
            1 => Integer::FromReal(Box::new(Real::Load(Box::new(Place::Variable(self.one_of_two()))))),
            4 => {
                let operator = ["+", "-", "*", "^"][self.random.usize(..4)];
                Integer::Binary(operator, Box::new([self.integer(smaller), self.integer(smaller)]))
            },
        }
    }

    fn condition(&mut self, size: u8) -> Condition {
        choose! { self:
            6 => Condition::Less(Box::new([self.real(size), self.leaf()])),
            2 => Condition::Odd(self.integer(1)),
            2 => Condition::Below(self.plain_integer(), self.random.u8(1..MAX_TRIPS)),
            1 if size > 0 => Condition::Both(Box::new([self.condition(0), self.condition(0)])),
            1 if size > 0 => Condition::Either(Box::new([self.condition(0), self.condition(0)])),
        }
    }
}

impl Callee {
    /// The functions that this may be, in a program that has `functions` of them.
    pub fn targets(&self, functions: usize) -> Vec<usize> {
        match self {
            Callee::Direct(target) => vec![*target],
            Callee::Chosen(_, first, second) => vec![*first, *second],
            Callee::Table(_) => (1..functions).collect(),
        }
    }

    pub fn may_recurse(&self, caller: usize, functions: usize) -> bool {
        self.targets(functions).iter().any(|&target| target <= caller)
    }
}

/// An upper bound on the statements that a call executes.
fn function_cost(program: &Program, function: usize, depth: u8) -> u64 {
    1 + block_cost(program, function, depth, &program.functions[function].body)
}

fn block_cost(program: &Program, function: usize, depth: u8, block: &Block) -> u64 {
    let inner = |block| block_cost(program, function, depth, block);
    let cost = |statement| match statement {
        &Statement::Loop { kind: LoopKind::Long(trips), ref body, .. } => u64::from(trips) * inner(body),
        Statement::Loop { body, .. } => u64::from(MAX_TRIPS) * inner(body),
        Statement::If(_, taken, otherwise) => inner(taken).max(inner(otherwise)),
        Statement::Switch(_, arms) => arms.iter().map(|(arm, _)| inner(arm)).sum(),
        Statement::Call(call) => {
            let functions = program.functions.len();
            let Some(depth) = depth.checked_sub(call.callee.may_recurse(function, functions).into()) else { return 1 };
            let targets = call.callee.targets(functions);
            targets.into_iter().map(|target| function_cost(program, target, depth)).max().unwrap_or(1)
        }
        _ => 1,
    };
    block.iter().map(cost).sum()
}
