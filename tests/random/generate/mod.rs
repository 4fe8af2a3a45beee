//! Makes a program from a seed.

use fastrand::Rng;

use crate::ast::*;
use crate::build::Linking;
use cost::function_cost;
use features::Features;

const MAX_NESTING: u8 = 3;
/// Of statements executed in one run, which keeps runs fast and rounding errors small.
const MAX_COST: u64 = 5_000;

struct Generator {
    random: Rng,
    features: Features,
    functions: usize,
    current: usize,
    /// Statements left for the current function.
    budget: u32,
    loops: u8,
    /// The pointers that alias, and the array that they point into if it has a name.
    aliases: Vec<Buffer>,
    /// The small structs that the program uses.
    shapes: [u8; 2],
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

mod cost;
mod expressions;
mod features;
mod memory;
mod statements;

pub fn generate(seed: u64, linking: Linking) -> Program {
    let mut random = Rng::with_seed(seed);
    loop {
        let program = Generator::new(random.fork(), linking).program(seed);
        if function_cost(&program, 0, RECURSION_DEPTH) <= MAX_COST {
            return program;
        }
    }
}

impl Generator {
    fn new(mut random: Rng, linking: Linking) -> Self {
        let features = Features::random(&mut random, linking);
        let fewest = 1 + usize::from(features.far_helpers);
        let functions = if features.small { fewest } else { [1, 1, 2, 2, 3][random.usize(..5)].max(fewest) };
        let shapes = [(); 2].map(|()| random.u8(..SHAPES));
        Self { random, features, functions, current: 0, budget: 0, loops: 0, aliases: Vec::new(), shapes }
    }

    fn program(mut self, seed: u64) -> Program {
        let aims = if self.features.aliases { self.aims() } else { Vec::new() };
        let functions = (0..self.functions).map(|index| self.function(index)).collect();
        let alignment = [16, 64, 256, 8192][self.random.usize(..4)];
        Program { seed, functions, arguments_alias: self.random.u8(..6) == 0, aims, alignment }
    }

    fn function(&mut self, index: usize) -> Function {
        self.current = index;
        self.budget = match (index, self.features.small) {
            (0, false) => self.random.u32(4..14),
            (0, true) | (_, false) => self.random.u32(2..6),
            (_, true) => self.random.u32(1..3),
        };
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
            let mut looks = vec![Real::Load(Box::new(Place::Element(self.argument(), Index::Counter(0))))];
            if self.features.aliases {
                let written = Place::Element(Argument::Lasting(Pointer::To(self.alias())), Index::Counter(0));
                let fill = Statement::Assign(written, self.real(1));
                body.insert(self.random.usize(..=body.len()), for_each_element(vec![fill]));
                let view = if self.random.u8(..4) == 0 { View::C } else { View::Of(Pointer::To(self.alias())) };
                looks.push(Real::Read(Box::new(view), Index::Counter(0)));
            }
            let term = |look| Statement::Accumulate(Real::Unary(Unary::Sine, Box::new(look)));
            body.push(for_each_element(looks.into_iter().map(term).collect()));
        }
        let variable = Real::Load(Box::new(Place::Variable(self.one_of_two())));
        let result = Real::Binary(Binary::Add, Box::new([variable, self.real(1)]));
        let is_far = self.features.far_helpers && (index == 1 || (index > 1 && self.random.bool()));
        Function { inlinable: self.random.bool(), is_far, body, result }
    }

    fn one_of_two(&mut self) -> u8 {
        self.random.u8(..2)
    }
}

fn for_each_element(body: Block) -> Statement {
    Statement::Loop { level: 0, kind: LoopKind::Up(Count::Parameter), body }
}
