//! How dependence passes through calls: of the program's bodies, of rules, and of code that is not watched.

use super::claims::{ALL_FORMATS, format};
use super::script::Order;
use super::{Labels, Watcher, last_byte};
use crate::analysis::Offsets;
use crate::analysis::ruled::{Outline, Region};
use crate::ir::{Builder, FloatKind, Value};
use crate::known::declared::{Registered, is_inactive};

/// Functions and intrinsics whose float result is constant between its steps.
const STEPS: [&str; 8] = ["floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint", "logb"];

/// Intrinsics that return their first argument, or an address that is made from it.
const PASSERS: [&str; 8] = ["expect", "launder", "strip", "ssa", "ptr", "annotation", "threadlocal", "ptrmask"];

/// The format in which all the inputs of a call are gathered. Any would do.
const GATHERED: FloatKind = FloatKind::Double;

fn is_step(symbol: &str) -> bool {
    let name = symbol.trim_start_matches('_').trim_end_matches("_finite");
    STEPS.iter().any(|step| name.strip_prefix(step).is_some_and(|suffix| ["", "f", "l", "f128"].contains(&suffix)))
}

fn frees(symbol: &str) -> bool {
    const NAMES: [&str; 5] = ["free", "_ZdlPv", "_ZdlPvm", "_ZdaPv", "_ZdaPvm"];
    NAMES.contains(&symbol) || symbol.ends_with("__rust_dealloc")
}

/// The format of the floats that a region has right where its argument points.
fn first_floats(region: &Region) -> Option<FloatKind> {
    region.element.float_kind().filter(|_| region.path.is_empty() && region.at.covers(Offsets::exactly(0)))
}

impl Watcher<'_, '_> {
    pub(super) fn watch_call(&mut self, call: Value) {
        let (symbol, outlines) = (call.callee_name(), self.checker.outlines);
        if self.checker.program.callee_of(call).is_some() {
            self.watch_body_call(call);
        } else if let Some(outline) = outlines.of(call) {
            self.watch_ruled_call(outline);
        } else if let Some(bytes) = self.checker.claims.allocated_bytes(call) {
            let builder = Builder::after(call);
            self.add_block(&builder, call, bytes(&builder));
        } else if let Some(name) = symbol.strip_prefix("llvm.") {
            self.watch_intrinsic(call, name);
        } else if frees(&symbol) {
            self.order(Order::Free, &[]);
            self.run(&Builder::before(call), &[call.operand(0)]);
        } else {
            let is_flat = match call.callee().and_then(Registered::of) {
                Some(Registered::Like(name)) => is_step(&name) || name.starts_with("constant"),
                _ => is_step(&symbol),
            };
            if !is_flat && !call.callee().is_some_and(is_inactive) {
                self.watch_unseen_call(call);
            }
        }
    }

    /// The callee finds its arguments side by side, and leaves its result after them.
    fn watch_body_call(&mut self, call: Value) {
        let arguments: Vec<_> = call.arguments().into_iter().map(|argument| self.labels(argument)).collect();
        let result = self.labels(call);
        self.order(Order::Pass, &[self.label_count]);
        for argument in arguments {
            let passed = self.reserve(argument.count);
            self.assign(passed, argument);
        }
        self.run(&Builder::before(call), &[]);
        let returned = self.reserve(result.count);
        self.assign(result, returned);
    }

    fn watch_intrinsic(&mut self, call: Value, name: &str) {
        let width = i64::from(self.lane_bytes(call));
        match name.split('.').next().unwrap_or(name) {
            "memcpy" | "memmove" if self.body.is_inactive => self.watch_fill(call),
            "memcpy" | "memmove" => self.watch_copy(call),
            "memset" => self.watch_fill(call),
            "bswap" => {
                let picks = self.picks(call, call.operand(0), |byte| Some(width - 1 - byte));
                self.gather(call, &picks);
            }
            side @ ("fshl" | "fshr") if width > 0 => {
                let Some(bits) = call.operand(2).as_integer().filter(|bits| bits % 8 == 0) else { return };
                // The result is a window on the two operands, of which the first is the upper half.
                let by = (bits / 8).rem_euclid(width);
                let start = if side == "fshl" { width - by } else { by };
                let upper = self.picks(call, call.operand(0), |byte| Some(start + byte - width));
                let lower = self.picks(call, call.operand(1), |byte| Some(start + byte));
                self.gather(call, &upper.into_iter().zip(lower).map(|(high, low)| high.or(low)).collect::<Vec<_>>());
            }
            word if PASSERS.contains(&word) => self.pass_on(call, call.operand(0)),
            // A machine's comparisons give masks that have a float's type.
            _ if name.split('.').any(|word| STEPS.contains(&word) || word == "cmp") => {}
            _ => self.compute_lanes(call, &call.arguments()),
        }
    }

    /// One label that depends on each float that a call takes by value, whatever type it travels as.
    fn gather_arguments(&mut self, call: Value, takes_integers: bool) -> Labels {
        let gathered = self.reserve(1);
        self.clear(gathered);
        for argument in call.arguments().into_iter().filter(|argument| argument.is_local()) {
            let Labels { start, count } = self.labels(argument);
            let (bytes, formats) = match argument.ty().float_kind() {
                Some(kind) => (self.last_bytes(argument, kind), format(kind)),
                None if takes_integers && !argument.ty().is_pointer() => {
                    ((start..start + count).collect(), ALL_FORMATS)
                }
                None => continue,
            };
            for byte in bytes {
                self.order(Order::Compute, &[gathered.start, format(GATHERED), byte, formats]);
            }
        }
        gathered
    }

    fn gather_pointee(&mut self, gathered: Labels, call: Value, pointer: Value, kind: FloatKind, formats: u32) {
        let (found, labels) = (self.reserve(1), self.labels(pointer));
        self.order(Order::Peek, &[found.start, labels.start, last_byte(kind)]);
        self.order(Order::Compute, &[gathered.start, format(GATHERED), found.start, formats]);
        self.run(&Builder::before(call), &[pointer]);
    }

    fn scatter_result(&mut self, gathered: Labels, call: Value) {
        let Some(kind) = call.ty().float_kind() else { return };
        let result = self.labels(call);
        self.clear(result);
        for end in self.last_bytes(call, kind) {
            self.order(Order::Compute, &[end, format(kind), gathered.start, format(GATHERED)]);
        }
    }

    /// A float that such code returns may depend on all that it is given.
    fn watch_unseen_call(&mut self, call: Value) {
        let Some(kind) = call.ty().float_kind() else { return };
        let gathered = self.gather_arguments(call, true);
        for pointer in call.arguments().into_iter().filter(|argument| argument.ty().is_pointer()) {
            self.gather_pointee(gathered, call, pointer, kind, ALL_FORMATS);
        }
        self.scatter_result(gathered, call);
    }

    /// All the outputs depend on all the inputs. Of a region whose length is not given, the first float stands for all.
    fn watch_ruled_call(&mut self, outline: &Outline) {
        let (call, regions) = (outline.call, &outline.rule.regions);
        let gathered = self.gather_arguments(call, false);
        if outline.rule.is_remote {
            self.order(Order::Seed, &[gathered.start, 1, format(GATHERED)]);
        }
        for region in regions.iter().filter(|region| region.reads && !outline.rule.is_constant) {
            if let Some(kind) = first_floats(region) {
                self.gather_pointee(gathered, call, outline.argument(region.parameter), kind, format(kind));
            }
        }
        self.scatter_result(gathered, call);
        self.run(&Builder::before(call), &[]);
        let after = Builder::after(call);
        for region in regions.iter().filter(|region| region.writes && !region.is_guess) {
            let Some(kind) = first_floats(region).filter(|&kind| kind != FloatKind::Extended) else { continue };
            let written = self.reserve(1);
            self.clear(written);
            self.order(Order::Compute, &[written.start, format(kind), gathered.start, format(GATHERED)]);
            self.order(Order::Mark, &[written.start, kind.width() as u32]);
            let bytes = region.bytes.map_or(after.module.word(kind.width()), |parameter| outline.argument(parameter));
            self.run(&after, &[outline.argument(region.parameter), bytes]);
        }
    }
}
