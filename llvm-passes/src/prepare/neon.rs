//! NEON's intrinsics, as the plain operations that they stand for.

use crate::ir::{Builder, FloatTest, Op, Type, Value};

/// An operation on two floats or vectors, by the name that NEON and SVE both give it.
pub fn combine(builder: &Builder, name: &str, a: Value, b: Value) -> Option<Value> {
    let (ty, binary) = (a.ty(), |op| builder.binary(op, a, b));
    let less_product = |from| builder.apply("fma", &[builder.negate(a), b, ty.float(from)]);
    Some(match name {
        "fadd" => binary(Op::FAdd),
        "fsub" => binary(Op::FSub),
        "fmul" | "fmulx" => binary(Op::FMul),
        "fdiv" => binary(Op::FDiv),
        "fabd" => builder.apply("fabs", &[binary(Op::FSub)]),
        "fmax" => builder.apply("maximum", &[a, b]),
        "fmin" => builder.apply("minimum", &[a, b]),
        "fmaxnm" => builder.apply("maxnum", &[a, b]),
        "fminnm" => builder.apply("minnum", &[a, b]),
        "frecps" => less_product(2.0),
        "frsqrts" => builder.binary(Op::FMul, less_product(3.0), ty.float(0.5)),
        _ => return None,
    })
}

/// Estimates become the exact operation.
pub fn estimate(builder: &Builder, name: &str, x: Value) -> Option<Value> {
    let divisor = match name {
        "frecpe" => x,
        "frsqrte" => builder.apply("sqrt", &[x]),
        _ => return None,
    };
    Some(builder.binary(Op::FDiv, x.ty().float(1.0), divisor))
}

/// Combines each lane at an even place, in the two vectors one after the other, with the next.
fn pairwise(builder: &Builder, name: &str, a: Value, b: Value) -> Option<Value> {
    let pick = |odd| builder.shuffle(a, b, &(0..a.ty().lanes()).map(|lane| 2 * lane + odd).collect::<Vec<_>>());
    combine(builder, name, pick(0), pick(1))
}

/// Combines all the lanes, in pairs as the processor does.
pub fn across(builder: &Builder, name: &str, vector: Value) -> Option<Value> {
    let mut terms: Vec<_> = (0..vector.ty().lanes()).map(|lane| builder.lane(vector, lane)).collect();
    while terms.len() > 1 {
        terms = terms.chunks(2).map(|pair| combine(builder, name, pair[0], pair[1])).collect::<Option<_>>()?;
    }
    terms.pop()
}

/// `sum + a * b` for complex numbers, with one part of `a` and with `b` turned by some quarters.
fn complex_product(builder: &Builder, quarters: u32, [sum, a, b]: [Value; 3]) -> Value {
    let lanes = 0..a.ty().lanes();
    let part = builder.shuffle(a, a, &lanes.map(|lane| lane / 2 * 2 + quarters % 2).collect::<Vec<_>>());
    builder.apply("fma", &[part, turned(builder, b, quarters), sum])
}

fn turned(builder: &Builder, z: Value, quarters: u32) -> Value {
    let count = z.ty().lanes();
    let picks: Vec<_> = (0..count).map(|lane| if lane % 2 == 0 { count + lane + 1 } else { lane - 1 }).collect();
    (0..quarters).fold(z, |z, _| builder.shuffle(z, builder.negate(z), &picks))
}

/// Which element of memory a load or store of several vectors gives to a lane of one of them.
#[derive(Clone, Copy)]
enum Layout {
    Adjacent,
    Interleaved,
    Repeated,
    OneLane(u32),
}

impl Layout {
    /// `name` is the part after `ld` or `st`.
    fn named(name: &str, arguments: &[Value]) -> Option<Self> {
        Some(match name.trim_start_matches(['2', '3', '4']) {
            "1x2" | "1x3" | "1x4" => Self::Adjacent,
            "" => Self::Interleaved,
            "r" => Self::Repeated,
            "lane" => Self::OneLane(arguments[arguments.len() - 2].as_integer()? as u32),
            _ => return None,
        })
    }

    /// Each vector, lane and offset in bytes.
    fn places(self, builder: &Builder, count: u32, ty: Type) -> Vec<(usize, u32, u64)> {
        let element = |vector, lane| match self {
            Self::Adjacent => Some(vector * ty.lanes() + lane),
            Self::Interleaved => Some(lane * count + vector),
            Self::Repeated => Some(vector),
            Self::OneLane(only) => (lane == only).then_some(vector),
        };
        let all = (0..count).flat_map(|vector| (0..ty.lanes()).map(move |lane| (vector, lane)));
        let size = builder.module.size(ty.scalar());
        all.filter_map(|(vector, lane)| Some((vector as usize, lane, u64::from(element(vector, lane)?) * size)))
            .collect()
    }
}

fn load(builder: &Builder, call: Value, layout: Layout) -> Value {
    let (x, count, ty) = (call.arguments(), call.ty().member_count(), call.ty().member(0));
    let mut vectors: Vec<_> = (0..count as usize).map(|index| if x.len() > 1 { x[index] } else { ty.zero() }).collect();
    for (vector, lane, offset) in layout.places(builder, count, ty) {
        let element = builder.load_aligned(ty.scalar(), builder.offset_by(x[x.len() - 1], offset), 1);
        vectors[vector] = builder.with_lane(vectors[vector], lane, element);
    }
    builder.with_members(call.ty().poison(), vectors)
}

fn store(builder: &Builder, x: &[Value], layout: Layout) -> Option<Value> {
    let count = x.iter().filter(|operand| operand.ty().is_vector()).count() as u32;
    layout.places(builder, count, x[0].ty()).into_iter().fold(None, |_, (vector, lane, offset)| {
        Some(builder.store_aligned(builder.lane(x[vector], lane), builder.offset_by(x[x.len() - 1], offset), 1))
    })
}

/// `name` is the part after `llvm.aarch64.`.
pub fn lower(builder: &Builder, call: Value, name: &str) -> Option<Value> {
    let (x, ty) = (call.arguments(), call.ty());
    let mut parts = name.strip_prefix("neon.").or(name.strip_prefix("sisd."))?.split('.');
    let operation = parts.next()?;
    let quarters = parts.next().and_then(|part| part.strip_prefix("rot")?.parse::<u32>().ok()).map(|angle| angle / 90);
    let is_beyond = |test, a, b| {
        let [a, b] = [a, b].map(|side| builder.apply("fabs", &[side]));
        builder.resize_signed(builder.compare_floats(test, a, b), ty)
    };
    match (operation, &x[..]) {
        _ if let Some(name) = operation.strip_prefix("ld") => Some(load(builder, call, Layout::named(name, &x)?)),
        _ if let Some(name) = operation.strip_prefix("st") => store(builder, &x, Layout::named(name, &x)?),
        ("facge", &[a, b]) => Some(is_beyond(FloatTest::LLVMRealOGE, a, b)),
        ("facgt", &[a, b]) => Some(is_beyond(FloatTest::LLVMRealOGT, a, b)),
        ("vcadd", &[a, b]) => Some(builder.binary(Op::FAdd, a, turned(builder, b, quarters?))),
        ("vcmla", &[sum, a, b]) => Some(complex_product(builder, quarters?, [sum, a, b])),
        ("tbl1", &[table, indices]) if indices.is_constant() => {
            let index = |lane| builder.lane(indices, lane).as_integer().map(|index| (index as u8).min(16).into());
            Some(builder.shuffle(table, table.ty().zero(), &(0..ty.lanes()).map(index).collect::<Option<Vec<_>>>()?))
        }
        (_, &[a]) if let Some(name) = operation.strip_suffix('v') => across(builder, name, a),
        (_, &[a]) => estimate(builder, operation, a),
        (_, &[a, b]) if let Some(name) = operation.strip_suffix('p') => pairwise(builder, name, a, b),
        (_, &[a, b]) => combine(builder, operation, a, b),
        _ => None,
    }
}
