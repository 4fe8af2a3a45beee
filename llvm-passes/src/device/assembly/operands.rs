//! The operands of PTX: registers, literals, and lists of them in braces.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, FloatKind, Module, Op, Type, Value};

const SPECIAL_REGISTERS: [&str; 10] = [
    "tid",
    "ntid",
    "ctaid",
    "nctaid",
    "laneid",
    "lanemask_eq",
    "lanemask_lt",
    "lanemask_le",
    "lanemask_gt",
    "lanemask_ge",
];

pub struct Registers<'a> {
    pub builder: &'a Builder,
    outputs: &'a [Type],
    values: FxHashMap<String, Value>,
}

/// The type that a part of an instruction's name stands for.
pub fn named_type(module: Module, name: &str) -> Option<Type> {
    if let Some(lane) = name.strip_suffix("x2") {
        return Some(named_type(module, lane)?.vector(2));
    }
    Some(match name {
        "pred" => module.integer(1),
        "f16" => FloatKind::Half.ty(module),
        "bf16" => FloatKind::BFloat.ty(module),
        "f32" => FloatKind::Float.ty(module),
        "f64" => FloatKind::Double.ty(module),
        _ => {
            module.integer(name.strip_prefix(['b', 's', 'u'])?.parse().ok().filter(|bits| [16, 32, 64].contains(bits))?)
        }
    })
}

/// Cuts at each comma that is outside braces.
pub fn split_operands(text: &str) -> Vec<&str> {
    let mut is_inside = false;
    let is_separator = |c| {
        is_inside = (is_inside || c == '{') && c != '}';
        c == ',' && !is_inside
    };
    text.split(is_separator).map(str::trim).collect()
}

pub fn list_in(operand: &str) -> Option<Vec<&str>> {
    Some(split_operands(operand.strip_prefix('{')?.strip_suffix('}')?))
}

impl<'a> Registers<'a> {
    pub fn new(builder: &'a Builder, outputs: &'a [Type]) -> Self {
        Self { builder, outputs, values: FxHashMap::default() }
    }

    /// The type of one of the statement's outputs.
    pub fn declared_type(&self, operand: &str) -> Option<Type> {
        self.outputs.get(operand.strip_prefix('$')?.parse::<usize>().ok()?).copied()
    }

    /// A register, as it was written.
    pub fn held(&self, operand: &str) -> Option<Value> {
        self.values.get(operand).copied()
    }

    pub fn special(&self, name: &str) -> Option<Value> {
        let module = self.builder.module;
        let (stem, axis) = name.split_once('.').unwrap_or((name, ""));
        let is_known = SPECIAL_REGISTERS.contains(&stem) && stem.starts_with("lane") != ["x", "y", "z"].contains(&axis);
        let name = format!("llvm.nvvm.read.ptx.sreg.{}", name.replace('_', "."));
        is_known.then(|| self.builder.call(module.intrinsic(&name, &[]), &[]))
    }

    fn lanes_of(&self, ty: Type, count: usize) -> Option<Type> {
        let bits = 8 * self.builder.module.size(ty) as u32 / count as u32;
        (bits >= 16 && count.is_power_of_two()).then(|| self.builder.module.integer(bits).vector(count as u32))
    }

    fn literal(&self, text: &str, ty: Type) -> Option<Value> {
        let digits = if text == "WARP_SZ" { "32" } else { text.trim_end_matches('U') };
        let number = match ["0x", "0X", "0f", "0F", "0d", "0D"].iter().find_map(|start| digits.strip_prefix(start)) {
            Some(digits) => u64::from_str_radix(digits, 16).ok()? as i64,
            None if ty.float_kind().is_some() => return Some(ty.float(digits.parse().ok()?)),
            None => digits.parse().ok().filter(|_| digits == "0" || !digits.starts_with('0'))?,
        };
        let bits = ty.integer_bits().filter(|_| !ty.is_vector()).unwrap_or(8 * self.builder.module.size(ty) as u32);
        Some(self.builder.module.integer(bits).integer(number))
    }

    pub fn reinterpreted(&self, value: Value, ty: Type) -> Option<Value> {
        let (module, from) = (self.builder.module, value.ty());
        let op = match (from.is_pointer(), ty.is_pointer()) {
            (false, false) => Op::BitCast,
            (true, true) => Op::AddrSpaceCast,
            (true, false) => Op::PtrToInt,
            (false, true) => Op::IntToPtr,
        };
        let fits = module.size(from) == module.size(ty)
            && (op == Op::BitCast || from.float_kind().or(ty.float_kind()).is_none());
        fits.then(|| self.builder.cast(op, value, ty))
    }

    pub fn read(&self, operand: &str, ty: Type) -> Option<Value> {
        let value = if let Some(parts) = list_in(operand) {
            let lanes = self.lanes_of(ty, parts.len())?;
            (0..).zip(parts).try_fold(lanes.poison(), |whole, (lane, part)| {
                Some(self.builder.with_lane(whole, lane, self.read(part, lanes.scalar())?))
            })?
        } else if let Some(flag) = operand.strip_prefix('!') {
            self.builder.not(self.read(flag, ty)?)
        } else {
            let special = || self.special(operand.strip_prefix('%')?);
            self.held(operand).or_else(special).or_else(|| self.literal(operand, ty))?
        };
        self.reinterpreted(value, ty)
    }

    /// What stands between square brackets.
    pub fn address(&self, operand: &str) -> Option<Value> {
        let inside = operand.strip_prefix('[')?.strip_suffix(']')?;
        let (base, offset) = inside.split_once('+').unwrap_or((inside, "0"));
        let module = self.builder.module;
        Some(self.builder.offset(self.read(base.trim(), module.pointer())?, module.word(offset.trim().parse().ok()?)))
    }

    pub fn write(&mut self, operand: &str, value: Value) -> Option<()> {
        let Some(parts) = list_in(operand) else {
            self.values.insert(operand.to_owned(), value);
            return Some(());
        };
        let is_split = value.ty().lanes() as usize == parts.len();
        let lanes = if is_split { value } else { self.reinterpreted(value, self.lanes_of(value.ty(), parts.len())?)? };
        (0..).zip(parts).try_for_each(|(lane, part)| self.write(part, self.builder.lane(lanes, lane)))
    }
}
