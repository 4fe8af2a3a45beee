//! Tells the runtime which memory each checkpointed loop reaches, and lets a replay use a copy of what is foreign.

use indexmap::IndexMap;

use crate::ir::{Builder, Member, Op, Value, ordered_range};
use crate::known::math::Rule;
use crate::linear::Linearised;
use crate::plan::{Addresses, Keeping, Relocation, Replay, Touch};
use crate::prepare::{BodyId, Program};
use crate::runtime;

/// The most that the runtime tests in line.
const LARGEST_VALUE: i64 = 56;

// The flags in `runtime/checkpoint.h`.
const ONLY_READ: u64 = 1;
const SHADOW: u64 = 2;
const FOREIGN: u64 = 4;

struct Calls<'a> {
    linearised: &'a Linearised,
    made: Vec<Value>,
}

impl Calls<'_> {
    /// Calls the runtime with the tape and a new site.
    fn add(&mut self, builder: &Builder, body: BodyId, name: &str, arguments: &[Value]) -> Value {
        let site = builder.module.word(self.made.len() as u64 % runtime::WINDOWS);
        let first = [self.linearised.bodies[body].tape(), site];
        *self.made.push_mut(runtime::call(builder, name, &[&first, arguments].concat()))
    }

    /// For elements of `bytes` that are `stride` apart. Without a stride, the two ends are those of one small value.
    fn touch(&mut self, builder: &Builder, like: &Touch, [low, high]: [Value; 2], stride: Option<Value>, bytes: Value) {
        let flags = match like.keeping {
            Keeping::Protected => {
                self.add(builder, like.body, "protect", &[low, high]);
                return;
            }
            Keeping::Written => 0,
            Keeping::Shadow => SHADOW,
            Keeping::Read => ONLY_READ,
        };
        let flags = builder.module.word(if like.is_foreign { flags | FOREIGN } else { flags });
        match stride {
            Some(stride) => self.add(builder, like.body, "touch_elements", &[low, high, stride, bytes, flags]),
            None => self.add(builder, like.body, "touch_value", &[low, bytes, flags]),
        };
    }
}

fn is_value(bytes: Value) -> bool {
    bytes.as_integer().is_some_and(|bytes| (1..=LARGEST_VALUE).contains(&bytes))
}

/// The next instruction that may not go on to the one after it.
fn end_of_run(at: Value) -> Value {
    let mut later = std::iter::successors(Some(at), |at| at.next());
    later.find(|at| at.is_call() && Rule::of(*at).is_none()).unwrap_or(at.block().terminator())
}

fn touch_all(program: &Program, touches: &[Touch], calls: &mut Calls) {
    let (module, mut by_loop) = (program.module, IndexMap::<_, Vec<&Touch>>::new());
    let mut by_run = IndexMap::<_, Vec<&Touch>>::new();
    for touch in touches {
        match touch.addresses {
            Addresses::One(_)
                if !touch.at.is_call() && touch.before == touch.at && is_value(touch.bytes) && !touch.is_foreign =>
            {
                by_run.entry((touch.body, end_of_run(touch.at), touch.keeping)).or_default().push(touch)
            }
            Addresses::Across(id) => {
                by_loop.entry((touch.body, id, touch.keeping, touch.is_foreign)).or_default().push(touch)
            }
            Addresses::One(address) => {
                let builder = Builder::before(touch.before);
                let bytes = builder.resize_unsigned(touch.bytes, module.integer(64));
                let ends = [address, builder.offset(address, bytes)];
                calls.touch(&builder, touch, ends, (!is_value(bytes)).then(|| module.word(0)), bytes);
            }
        }
    }
    // The fields of a struct are touched together, which also leaves their stores side by side for the vectoriser.
    for ((body, ..), alike) in by_run {
        let member = |touch: &&Touch| match (touch.addresses, touch.bytes.as_integer()) {
            (Addresses::One(pointer), Some(bytes)) => Member { at: touch.at, pointer, bytes: bytes as u64 },
            _ => unreachable!("it is one value"),
        };
        for stream in program.bodies[body].cfg.analyses.streams(alike.iter().map(member)) {
            let builder = Builder::before(stream.members[0].0.at);
            for part in stream.without_gaps() {
                let (ends, span) = (part.bounds(&builder, [part.leader; 2]), part.span());
                let bytes = module.word((span.end - span.start) as u64);
                calls.touch(&builder, alike[0], ends, (!is_value(bytes)).then(|| module.word(0)), bytes);
            }
        }
    }
    for ((body, id, ..), alike) in by_loop {
        let cfg = &program.bodies[body].cfg;
        let (shape, analyses) = (&cfg.loops[id], &cfg.analyses);
        let streams = analyses.streams(alike.iter().map(|touch| Member::of(touch.at)));
        for stream in streams.into_iter().flat_map(|stream| stream.without_gaps()) {
            let (ends, span) = (stream.expand_bounds(analyses, shape), stream.span());
            let stride = analyses.expand_stride(stream.leader, shape.header);
            let bytes = module.word((span.end - span.start) as u64);
            calls.touch(&Builder::before(shape.preheader.terminator()), alike[0], ends, Some(stride), bytes);
        }
    }
}

/// Each access gets one relocation, however many loops it is in.
fn relocate<'a>(program: &Program, touches: impl Iterator<Item = &'a Touch>, calls: &mut Calls) -> Vec<Relocation> {
    let (mut distances, mut foreign) = (IndexMap::new(), Vec::from_iter(touches.filter(|touch| touch.is_foreign)));
    // What is computed before a loop is not computed again in a replay of that loop.
    foreign.sort_by_key(|touch| matches!(touch.addresses, Addresses::Across(_)));
    for touch in foreign {
        let (at, cfg) = (touch.at, &program.bodies[touch.body].cfg);
        let address = if let Addresses::One(address) = touch.addresses { address } else { at.accessed_address() };
        distances.entry((at, address)).or_insert_with(|| {
            let (builder, start) = match touch.addresses {
                Addresses::One(_) => (Builder::before(at), address),
                Addresses::Across(id) => {
                    let builder = Builder::before(cfg.loops[id].preheader.terminator());
                    let [low, _] = ordered_range(&cfg.analyses, &builder, address, cfg.loops[id].header);
                    (builder, low)
                }
            };
            calls.add(&builder, touch.body, "relocation", &[start, touch.bytes])
        });
    }
    let mut relocations = Vec::new();
    for ((at, address), distance) in distances {
        let places = if at.op() == Op::Store { 1..2 } else { 0..at.operand_count().min(2) };
        let operands = places.filter(|&operand| at.operand(operand) == address);
        relocations.extend(operands.map(|operand| Relocation { at, operand, distance }));
    }
    relocations
}

pub fn add(program: &Program, linearised: &Linearised, replays: &mut [Replay]) -> Vec<Relocation> {
    for Replay { checkpoint, touches, .. } in replays.iter_mut() {
        let mut calls = Calls { linearised, made: Vec::new() };
        touch_all(program, &checkpoint.touches, &mut calls);
        *touches = calls.made;
    }
    let touches = replays.iter().flat_map(|replay| &replay.checkpoint.touches);
    relocate(program, touches, &mut Calls { linearised, made: Vec::new() })
}
