//! Saves the old values of logged writes, and protects what the reverse sweep loads again.

use indexmap::IndexMap;

use crate::ir::{Builder, Member, Op, Value};
use crate::linear::{Entry, Linearised, Operation};
use crate::plan::{LoggedWrite, Protection, Saving};
use crate::prepare::{BodyId, LoopId, Program};
use crate::runtime;

pub struct Log<'a> {
    program: &'a Program,
    linearised: &'a Linearised,
    sites: u64,
    /// The calls that save before a loop.
    before_loops: Vec<Value>,
}

impl<'a> Log<'a> {
    pub fn new(program: &'a Program, linearised: &'a Linearised) -> Self {
        Self { program, linearised, sites: 0, before_loops: Vec::new() }
    }

    /// Calls the runtime with the tape and a new site.
    fn call(&mut self, builder: &Builder, body: BodyId, name: &str, arguments: &[Value]) -> Value {
        self.sites += 1;
        let first = [self.linearised.bodies[body].tape(), builder.module.word(self.sites % runtime::SITES)];
        runtime::call(builder, name, &[&first, arguments].concat())
    }

    /// Returns the operations that put them back.
    pub fn save(&mut self, writes: Vec<LoggedWrite>) -> Vec<Entry> {
        let (mut entries, mut by_loop) = (Vec::new(), IndexMap::<_, Vec<_>>::new());
        for write in writes {
            let at = write.step.instruction;
            let builder = Builder::before(self.linearised.mirrors.get(&at).copied().unwrap_or(at));
            match write.saving {
                Saving::Always => entries.push(Entry { before: at, operation: self.save_always(&builder, &write) }),
                Saving::OnDemand => entries.push(Entry { before: at, operation: self.save_on_demand(&builder, write) }),
                Saving::BeforeLoop(id) => by_loop.entry((write.step.body, id)).or_default().push(write),
            }
        }
        entries.extend(by_loop.into_iter().map(|((body, id), writes)| self.save_before_loop(body, id, &writes)));
        entries
    }

    fn save_always(&self, builder: &Builder, write: &LoggedWrite) -> Operation {
        let (at, &LoggedWrite { address, is_seen_by_caller, .. }) = (write.step.instruction, write);
        let (old, bytes) = if at.op() == Op::Store {
            (builder.load_aligned(at.operand(0).ty(), address, at.alignment()), None)
        } else {
            let tape = self.linearised.bodies[write.step.body].tape();
            let saved = runtime::call(builder, "reserve_object", &[tape, at.operand(2), builder.module.word(8)]);
            builder.copy_bytes(saved, address, at.operand(2));
            (saved, Some(at.operand(2)))
        };
        Operation::Restore { write: at, address, old, bytes, is_seen_by_caller }
    }

    fn save_on_demand(&mut self, builder: &Builder, write: LoggedWrite) -> Operation {
        let LoggedWrite { step, address, objects, is_seen_by_caller, .. } = write;
        let (at, module) = (step.instruction, builder.module);
        let bytes = (at.op() == Op::Store).then(|| Member::of(at).bytes);
        let pushed = match bytes {
            Some(bytes) => self.call(builder, step.body, "save_value", &[address, module.word(bytes)]),
            None => {
                let (bytes, zero) = (builder.resize_unsigned(at.operand(2), module.integer(64)), module.word(0));
                self.call(
                    builder,
                    step.body,
                    "save_elements",
                    &[address, builder.offset(address, bytes), zero, bytes, zero],
                )
            }
        };
        Operation::Undo { write: at, pushed, bytes, objects, is_seen_by_caller }
    }

    fn save_before_loop(&mut self, body: BodyId, id: LoopId, writes: &[LoggedWrite]) -> Entry {
        let (cfg, module) = (&self.program.bodies[body].cfg, self.program.module);
        let (shape, mut pushed) = (&cfg.loops[id], module.word(0));
        let streams = cfg.analyses.streams(writes.iter().map(|write| Member::of(write.step.instruction)));
        for stream in streams.into_iter().flat_map(|stream| stream.without_gaps()) {
            let [low, high] = stream.expand_bounds(&cfg.analyses, shape);
            let (stride, span) = (cfg.analyses.expand_stride(stream.leader, shape.header), stream.span());
            let arguments = [low, high, stride, module.word((span.end - span.start) as u64), pushed];
            pushed = self.call(&Builder::before(shape.preheader.terminator()), body, "save_elements", &arguments);
            self.before_loops.push(pushed);
        }
        let operation = Operation::Undo {
            write: writes[0].step.instruction,
            pushed,
            bytes: None,
            objects: writes.iter().flat_map(|write| write.objects.clone()).collect(),
            is_seen_by_caller: writes.iter().any(|write| write.is_seen_by_caller),
        };
        Entry { before: shape.exits[0].1.start(), operation }
    }

    /// Returns the calls.
    pub fn protect(mut self, protections: &[Protection]) -> Vec<Value> {
        let mut calls = Vec::new();
        for Protection { body, around, stream } in protections {
            let (cfg, first) = (&self.program.bodies[*body].cfg, stream.members[0].0.at);
            let builder = Builder::before(around.map_or(first, |id| cfg.loops[id].preheader.terminator()));
            let bounds = match *around {
                None => stream.bounds(&builder, [stream.leader; 2]),
                Some(id) if cfg.scope_of(first) == Some(id) => stream.expand_bounds(&cfg.analyses, &cfg.loops[id]),
                Some(id) => {
                    let hull = cfg.analyses.expand_hull(stream.leader, cfg.loops[id].header);
                    stream.bounds(&builder, hull.expect("the plan found that it has one"))
                }
            };
            // The addresses of loads that do not run may be poison.
            calls.push(self.call(&builder, *body, "protect", &bounds.map(|end| builder.freeze(end))));
        }
        // A loop may write over what it has loaded itself.
        for call in self.before_loops {
            call.move_before(call.block().terminator());
        }
        calls
    }
}
