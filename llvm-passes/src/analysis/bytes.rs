//! Instructions that only rearrange bytes, described byte by byte.

use crate::ir::{FloatKind, Module, Op, Value};
use crate::known::math::intrinsic_name;

/// When a source is the one that is used.
#[derive(Clone, Copy)]
pub enum When {
    Always,
    /// A select's condition has this value.
    Condition(Value, bool),
    /// A lane index has this value, or for `false` any other.
    Index(Value, u32, bool),
}

pub struct Source {
    pub value: Value,
    /// For each byte of the result, the byte of `value` that it comes from.
    pub bytes: Vec<Option<u32>>,
    pub when: When,
}

/// The offset of the byte that holds a float's sign, which its derivative travels with.
pub fn last_byte(kind: FloatKind) -> u64 {
    if kind == FloatKind::Extended { 9 } else { kind.width() - 1 }
}

/// Whether a value of this size can be whole floats and nothing else.
pub fn holds_whole_floats(bytes: u64, kind: FloatKind) -> bool {
    bytes.is_multiple_of(kind.width()) || bytes == last_byte(kind) + 1
}

impl Source {
    fn signs(&self, kind: FloatKind) -> impl Iterator<Item = u64> {
        let is_sign =
            move |byte: &Option<u32>| byte.is_some_and(|byte| u64::from(byte) % kind.width() == last_byte(kind));
        (0..).zip(&self.bytes).filter(move |(_, byte)| is_sign(byte)).map(|(at, _)| at)
    }

    /// Whether the derivative of any whole float in the source reaches the result.
    pub fn passes(&self, kind: FloatKind) -> bool {
        self.signs(kind).next().is_some()
    }

    /// Whether whole floats in the source become pieces, or land between the result's own floats.
    pub fn splits(&self, kind: FloatKind) -> bool {
        !holds_whole_floats(self.bytes.len() as u64, kind)
            || self.signs(kind).any(|at| at % kind.width() != last_byte(kind))
    }
}

pub fn same_bytes(module: Module, value: Value) -> Source {
    Source { value, bytes: (0..module.stored_size(value.ty()) as u32).map(Some).collect(), when: When::Always }
}

/// `None` unless the instruction only moves whole bytes. A phi is left to the caller.
pub fn sources(module: Module, instruction: Value) -> Option<Vec<Source>> {
    let ty = instruction.ty();
    if ty.is_aggregate() || ty.is_void() || ty.integer_bits().is_some_and(|bits| bits % 8 != 0) {
        return None;
    }
    let (size, width) = (module.stored_size(ty) as u32, module.stored_size(ty.scalar()) as u32);
    let operand = |index| instruction.operand(index);
    // Takes a lane of the result and a byte of that lane.
    let source = |value, when, map: &dyn Fn(u32, u32) -> Option<u32>| Source {
        value,
        bytes: (0..size).map(|at| map(at / width, at % width)).collect(),
        when,
    };
    let in_place = |lane: u32, byte: u32| Some(lane * width + byte);
    let shifted = |value, by: i64| {
        let within = |byte: u32| u32::try_from(i64::from(byte) + by).ok().filter(|&from| from < width);
        source(value, When::Always, &|lane, byte| Some(lane * width + within(byte)?))
    };
    let whole_bytes = |index| operand(index).as_integer().filter(|bits| bits % 8 == 0).map(|bits| bits / 8);
    let lanes_at = |index: Value, lanes: u32| match index.as_integer() {
        Some(lane) => vec![(lane as u32, When::Always)],
        None => (0..lanes).map(|lane| (lane, When::Index(index, lane, true))).collect(),
    };
    Some(match instruction.op() {
        Op::Freeze | Op::AddrSpaceCast => vec![source(operand(0), When::Always, &in_place)],
        Op::BitCast if operand(0).ty().integer_bits().is_none_or(|bits| bits % 8 == 0) => {
            vec![source(operand(0), When::Always, &in_place)]
        }
        Op::Trunc | Op::ZExt | Op::SExt | Op::PtrToInt | Op::PtrToAddr | Op::IntToPtr => {
            let old = operand(0).ty().integer_bits().unwrap_or(64) / 8;
            let stride = module.stored_size(operand(0).ty().scalar()) as u32;
            vec![source(operand(0), When::Always, &|lane, byte| (byte < old).then_some(lane * stride + byte))]
        }
        Op::Select => [1, 2].map(|arm| source(operand(arm), When::Condition(operand(0), arm == 1), &in_place)).into(),
        Op::Shl => vec![shifted(operand(0), -whole_bytes(1)?)],
        Op::LShr | Op::AShr => vec![shifted(operand(0), whole_bytes(1)?)],
        Op::ExtractElement => {
            let one = |(lane, when): (u32, When)| source(operand(0), when, &|_, byte| in_place(lane, byte));
            lanes_at(operand(1), operand(0).ty().lanes()).into_iter().map(one).collect()
        }
        Op::InsertElement => {
            let mut sources = Vec::new();
            for (at, when) in lanes_at(operand(2), ty.lanes()) {
                sources.push(source(operand(1), when, &|lane, byte| (lane == at).then_some(byte)));
                sources.push(match when {
                    When::Always => source(operand(0), when, &|lane, byte| in_place(lane, byte).filter(|_| lane != at)),
                    _ => source(operand(0), When::Index(operand(2), at, false), &|lane, byte| {
                        in_place(lane, byte).filter(|_| lane == at)
                    }),
                });
            }
            sources
        }
        Op::Shuffle => {
            let (mask, lanes) = (instruction.shuffle_mask(), operand(0).ty().lanes());
            let pick =
                |side: u32, lane: u32| mask[lane as usize].filter(|from| from / lanes == side).map(|from| from % lanes);
            [0, 1]
                .map(|side| source(operand(side), When::Always, &|lane, byte| in_place(pick(side, lane)?, byte)))
                .into()
        }
        Op::Call => match intrinsic_name(&instruction.callee()?.name())? {
            "bswap" => vec![source(operand(0), When::Always, &|lane, byte| in_place(lane, width - 1 - byte))],
            name @ ("fshl" | "fshr") => {
                let by = whole_bytes(2)? % i64::from(width);
                let left = if name == "fshl" { by } else { i64::from(width) - by };
                vec![shifted(operand(0), -left), shifted(operand(1), i64::from(width) - left)]
            }
            _ => return None,
        },
        _ => return None,
    })
}
