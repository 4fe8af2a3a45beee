//! Tells the runtime which memory each checkpointed loop reaches.

use indexmap::IndexMap;

use crate::ir::{Builder, Member, Value};
use crate::linear::Linearised;
use crate::plan::{Addresses, Replay};
use crate::prepare::{BodyId, Program};
use crate::runtime;

/// The most that the runtime tests in line.
const LARGEST_VALUE: i64 = 8;

pub fn add(program: &Program, linearised: &Linearised, replays: &mut [Replay]) {
    let module = program.module;
    for Replay { checkpoint, touches, .. } in replays {
        let mut call = |builder: &Builder, body: BodyId, name, arguments: &[Value]| {
            let first = [linearised.bodies[body].tape(), module.word(touches.len() as u64 % runtime::WINDOWS)];
            touches.push(runtime::call(builder, name, &[&first, arguments].concat()));
        };
        let mut by_loop = IndexMap::<_, Vec<Member>>::new();
        for touch in &checkpoint.touches {
            let (builder, is_shadow) = (Builder::before(touch.before), module.word(touch.is_shadow.into()));
            match touch.addresses {
                Addresses::Across(id) => by_loop.entry((touch.body, id)).or_default().push(Member::of(touch.before)),
                Addresses::One(address)
                    if touch.bytes.as_integer().is_some_and(|bytes| (1..=LARGEST_VALUE).contains(&bytes)) =>
                {
                    call(&builder, touch.body, "touch_value", &[address, touch.bytes, is_shadow])
                }
                Addresses::One(address) => {
                    let bytes = builder.resize_unsigned(touch.bytes, module.integer(64));
                    let arguments = [address, builder.offset(address, bytes), module.word(0), bytes, is_shadow];
                    call(&builder, touch.body, "touch_elements", &arguments);
                }
            }
        }
        for ((body, id), members) in by_loop {
            let cfg = &program.bodies[body].cfg;
            let (shape, analyses) = (&cfg.loops[id], &cfg.analyses);
            for stream in analyses.streams(members).into_iter().flat_map(|stream| stream.without_gaps()) {
                let ([low, high], span) = (stream.expand_bounds(analyses, shape), stream.span());
                let stride = analyses.expand_stride(stream.leader, shape.header);
                let arguments = [low, high, stride, module.word((span.end - span.start) as u64), module.word(0)];
                call(&Builder::before(shape.preheader.terminator()), body, "touch_elements", &arguments);
            }
        }
    }
}
