//! One instruction of PTX, as IR.

use super::operands::{Registers, list_in, named_type, split_operands};
use crate::device::stand_ins::SHUFFLES;
use crate::ir::{FloatKind, FloatTest, IntTest, Op, Type, Value};

/// Hints to the caches, which change no value.
const CACHE_HINTS: [&str; 9] = ["global", "nc", "ca", "cg", "cs", "lu", "wb", "wt", "noftz"];

struct Statement<'a> {
    name: &'a str,
    /// The parts of its name that are no types.
    options: Vec<&'a str>,
    /// Each with whether it is signed.
    types: Vec<(Type, bool)>,
    operands: Vec<&'a str>,
}

pub fn translate(registers: &mut Registers, text: &str) -> Option<()> {
    let (builder, module) = (registers.builder, registers.builder.module);
    let (guard, text) = match text.strip_prefix('@') {
        Some(rest) => rest.split_once(char::is_whitespace).map(|(guard, rest)| (Some(guard), rest.trim_start()))?,
        None => (None, text),
    };
    let (opcode, operands) = text.split_once(char::is_whitespace)?;
    let mut parts = opcode.split('.');
    let name = parts.next()?;
    let typed = |part: &str| Some((named_type(module, part)?, part.starts_with('s')));
    let (types, options) =
        (parts.clone().filter_map(typed).collect(), parts.filter(|part| typed(part).is_none()).collect());
    let statement = Statement { name, options, types, operands: split_operands(operands) };
    let (target, ty) = (statement.operands[0], statement.types.first()?.0);
    match name {
        "shfl" | "ld" | "st" | "atom" | "red" if guard.is_some() => None,
        "shfl" => statement.shuffle(registers),
        "ld" | "st" | "atom" | "red" => statement.access(registers, ty),
        _ => {
            let mut value = statement.value(registers, ty)?;
            if let Some(guard) = guard {
                let (holds, before) = (registers.read(guard, module.integer(1))?, registers.read(target, value.ty())?);
                value = builder.select(holds, value, before);
            }
            registers.write(target, value)
        }
    }
}

impl Statement<'_> {
    fn has_only(&self, options: &[&str]) -> Option<()> {
        self.options.iter().all(|option| options.contains(option)).then_some(())
    }

    fn source(&self, registers: &Registers, index: usize, ty: Type) -> Option<Value> {
        registers.read(self.operands.get(index)?, ty)
    }

    fn value(&self, registers: &Registers, ty: Type) -> Option<Value> {
        let (builder, module) = (registers.builder, registers.builder.module);
        let source = |index| self.source(registers, index, ty);
        match self.name {
            // This is how a bfloat is widened where no instruction does it.
            "mov"
                if let Some(["0", high]) = list_in(self.operands.get(1)?).as_deref()
                    && let Some(wide) = registers.declared_type(self.operands[0])
                    && wide.float_kind() == Some(FloatKind::Float) =>
            {
                Some(builder.resize_float(registers.read(high, FloatKind::BFloat.ty(module))?, wide))
            }
            "mov" => registers.held(self.operands.get(1)?).or_else(|| source(1)),
            "cvt" => self.conversion(registers, ty),
            "selp" => Some(builder.select(self.source(registers, 3, module.integer(1))?, source(1)?, source(2)?)),
            "setp" => self.comparison(registers, ty).filter(|test| !test.ty().is_vector()),
            "set" => {
                let test = self.comparison(registers, self.types.get(1)?.0)?;
                let truth = if ty.float_kind().is_some() { ty.float(1.0) } else { ty.integer(-1) };
                (test.ty().lanes() == ty.lanes()).then(|| builder.select(test, truth, ty.zero()))
            }
            _ => {
                let sources: Vec<_> = (1..self.operands.len()).map(source).collect::<Option<_>>()?;
                if ty.float_kind().is_some() {
                    self.of_floats(registers, &sources)
                } else {
                    self.of_integers(registers, &sources)
                }
            }
        }
    }

    /// What PTX only approximates is computed precisely, which is within its bounds.
    fn of_floats(&self, registers: &Registers, sources: &[Value]) -> Option<Value> {
        let builder = registers.builder;
        self.has_only(if self.options.contains(&"approx") { &["approx", "ftz"] } else { &["rn"] })?;
        let reciprocal = |x: Value| builder.binary(Op::FDiv, x.ty().float(1.0), x);
        let in_single = |name: &str, x: Value| {
            let wide = x.ty().with_scalar(x.ty().float_kind()?.max(FloatKind::Float).ty(builder.module));
            Some(builder.resize_float(builder.apply(name, &[builder.resize_float(x, wide)]), x.ty()))
        };
        Some(match (self.name, sources) {
            ("add", &[x, y]) => builder.binary(Op::FAdd, x, y),
            ("sub", &[x, y]) => builder.binary(Op::FSub, x, y),
            ("mul", &[x, y]) => builder.binary(Op::FMul, x, y),
            ("div", &[x, y]) => builder.binary(Op::FDiv, x, y),
            ("fma", [_, _, _]) => builder.apply("fma", sources),
            ("min" | "max", [_, _]) => builder.apply(&format!("{}num", self.name), sources),
            ("neg", &[x]) => builder.negate(x),
            ("abs", [_]) => builder.apply("fabs", sources),
            ("rcp", &[x]) => reciprocal(x),
            ("rsqrt", &[x]) => reciprocal(in_single("sqrt", x)?),
            ("ex2", &[x]) => in_single("exp2", x)?,
            ("lg2", &[x]) => in_single("log2", x)?,
            ("sqrt" | "sin" | "cos" | "tanh", &[x]) => in_single(self.name, x)?,
            _ => return None,
        })
    }

    fn of_integers(&self, registers: &Registers, sources: &[Value]) -> Option<Value> {
        let (builder, sign) = (registers.builder, if self.types[0].1 { 's' } else { 'u' });
        self.has_only(&["lo"])?;
        Some(match (self.name, sources) {
            ("add", &[x, y]) => builder.binary(Op::Add, x, y),
            ("sub", &[x, y]) => builder.binary(Op::Sub, x, y),
            ("mul", &[x, y]) => builder.binary(Op::Mul, x, y),
            ("and", &[x, y]) => builder.binary(Op::And, x, y),
            ("or", &[x, y]) => builder.binary(Op::Or, x, y),
            ("xor", &[x, y]) => builder.binary(Op::Xor, x, y),
            ("not", &[x]) => builder.not(x),
            ("min" | "max", [_, _]) => builder.apply(&format!("{sign}{}", self.name), sources),
            _ => return None,
        })
    }

    fn comparison(&self, registers: &Registers, ty: Type) -> Option<Value> {
        use FloatTest::*;
        use IntTest::*;
        let tests = [
            ("eq", [LLVMRealOEQ, LLVMRealUEQ], [LLVMIntEQ, LLVMIntEQ]),
            ("ne", [LLVMRealONE, LLVMRealUNE], [LLVMIntNE, LLVMIntNE]),
            ("lt", [LLVMRealOLT, LLVMRealULT], [LLVMIntULT, LLVMIntSLT]),
            ("le", [LLVMRealOLE, LLVMRealULE], [LLVMIntULE, LLVMIntSLE]),
            ("gt", [LLVMRealOGT, LLVMRealUGT], [LLVMIntUGT, LLVMIntSGT]),
            ("ge", [LLVMRealOGE, LLVMRealUGE], [LLVMIntUGE, LLVMIntSGE]),
        ];
        let ([option], [target, _, _]) = (&self.options[..], &self.operands[..]) else { return None };
        let (_, of_floats, of_integers) = tests.into_iter().find(|test| test.0 == option.trim_end_matches('u'))?;
        let (x, y) = (self.source(registers, 1, ty)?, self.source(registers, 2, ty)?);
        (!target.contains('|')).then(|| match ty.float_kind() {
            Some(_) => registers.builder.compare_floats(of_floats[usize::from(option.ends_with('u'))], x, y),
            None => registers.builder.compare(of_integers[usize::from(self.types[self.types.len() - 1].1)], x, y),
        })
    }

    fn conversion(&self, registers: &Registers, ty: Type) -> Option<Value> {
        let (builder, &(from, is_signed)) = (registers.builder, self.types.get(1)?);
        let source = |index| self.source(registers, index, from);
        let roundings = [("rni", "roundeven"), ("rzi", "trunc"), ("rmi", "floor"), ("rpi", "ceil")];
        let to_whole = roundings.into_iter().find(|rounding| self.options == [rounding.0]);
        to_whole.map(drop).or(self.has_only(&["rn"]))?;
        if ty.is_vector() {
            // The first source becomes the upper half.
            let [high, low] = [source(1)?, source(2)?].map(|lane| builder.resize_float(lane, ty.scalar()));
            return Some(builder.with_lane(builder.with_lane(ty.poison(), 0, low), 1, high));
        }
        let value = source(1)?;
        let value = to_whole.map_or(value, |(_, name)| builder.apply(name, &[value]));
        Some(match (from.float_kind(), ty.float_kind()) {
            (Some(first), Some(second)) if first != second && first.width() == second.width() => {
                builder.resize_float(builder.resize_float(value, FloatKind::Float.ty(builder.module)), ty)
            }
            (Some(_), Some(_)) => builder.resize_float(value, ty),
            (Some(_), None) => {
                let name = if self.types[0].1 { "llvm.fptosi.sat" } else { "llvm.fptoui.sat" };
                builder.call(builder.module.intrinsic(name, &[ty, from]), &[value])
            }
            (None, Some(_)) => builder.cast(if is_signed { Op::SIToFP } else { Op::UIToFP }, value, ty),
            (None, None) if is_signed => builder.resize_signed(value, ty),
            (None, None) => builder.resize_unsigned(value, ty),
        })
    }

    fn shuffle(&self, registers: &mut Registers) -> Option<()> {
        let (builder, module) = (registers.builder, registers.builder.module);
        let kind = SHUFFLES.into_iter().find(|&kind| self.options == ["sync", kind])?;
        let (word, single) = (module.integer(32), FloatKind::Float.ty(module));
        let is_float = registers.held(self.operands.get(1)?).is_some_and(|value| value.ty() == single);
        let value = self.source(registers, 1, if is_float { single } else { word })?;
        let [Some(by), Some(clamp), Some(mask)] = [2, 3, 4].map(|at| self.source(registers, at, word)) else {
            return None;
        };
        let name = format!("llvm.nvvm.shfl.sync.{kind}.{}", if is_float { "f32" } else { "i32" });
        let (target, flag) = self.operands[0].split_once('|').unwrap_or((self.operands[0], "_"));
        registers.write(target.trim(), builder.call(module.intrinsic(&name, &[]), &[mask, value, by, clamp]))?;

        // Whether the lane that is read is in range, as the PTX manual defines it.
        let low_bits = |bits| builder.binary(Op::And, bits, word.integer(31));
        let (lane, by) = (registers.special("laneid")?, low_bits(by));
        let segment = low_bits(builder.binary(Op::LShr, clamp, word.integer(8)));
        let in_segment = |place| {
            let within = builder.binary(Op::And, low_bits(place), builder.not(segment));
            builder.binary(Op::Or, builder.binary(Op::And, lane, segment), within)
        };
        let (test, source) = match kind {
            "up" => (IntTest::LLVMIntSGE, builder.binary(Op::Sub, lane, by)),
            "down" => (IntTest::LLVMIntSLE, builder.binary(Op::Add, lane, by)),
            "bfly" => (IntTest::LLVMIntSLE, builder.binary(Op::Xor, lane, by)),
            _ => (IntTest::LLVMIntSLE, in_segment(by)),
        };
        registers.write(flag.trim(), builder.compare(test, source, in_segment(clamp)))
    }

    fn access(&self, registers: &mut Registers, lane: Type) -> Option<()> {
        let builder = registers.builder;
        let lanes = [("v2", 2), ("v4", 4)].into_iter().find(|lanes| self.options.contains(&lanes.0));
        let is_sum = matches!(self.name, "atom" | "red");
        self.has_only(&[&CACHE_HINTS[..], if is_sum { &["add"] } else { &["v2", "v4"] }].concat())?;
        let ty = lanes.filter(|_| !lane.is_vector()).map_or(lane, |(_, count)| lane.vector(count));
        let place = usize::from(matches!(self.name, "ld" | "atom"));
        let address = registers.address(self.operands.get(place)?)?;
        let result = match self.name {
            "ld" => builder.load(ty, address),
            "st" => builder.store(self.source(registers, 1, ty)?, address),
            _ => builder
                .add_atomically(address, self.source(registers, place + 1, ty).filter(|_| ty.float_kind().is_some())?),
        };
        if place == 1 { registers.write(self.operands[0], result) } else { Some(()) }
    }
}
