//! x86 vector intrinsics, as the plain operations that they stand for.

use crate::ir::{Builder, FloatKind, FloatTest, IntTest, Op, Type, Value};
use crate::known::math::Expression;
use crate::runtime;

/// The bytes within which horizontal operations work.
const GROUP_BYTES: u64 = 16;
const CURRENT_ROUNDING: i64 = 4;

fn has_sign(builder: &Builder, mask: Value) -> Value {
    let bits = builder.cast(Op::BitCast, mask, builder.module.bits_of(mask.ty()));
    builder.compare(IntTest::LLVMIntSLT, bits, bits.ty().zero())
}

fn horizontal(builder: &Builder, op: Op, first: Value, second: Value) -> Value {
    let (lanes, group) = (first.ty().lanes(), (GROUP_BYTES / builder.module.size(first.ty().scalar())) as u32);
    let pick = |odd| {
        let source = |lane: u32| {
            lane / group * group + 2 * lane % group + odd + if lane % group < group / 2 { 0 } else { lanes }
        };
        builder.shuffle(first, second, &(0..lanes).map(source).collect::<Vec<_>>())
    };
    builder.binary(op, pick(0), pick(1))
}

fn dot_product(builder: &Builder, first: Value, second: Value, control: i64) -> Value {
    let (ty, products) = (first.ty(), builder.binary(Op::FMul, first, second));
    let group = (GROUP_BYTES / builder.module.size(ty.scalar())) as u32;
    (0..ty.lanes()).filter(|lane| control >> (lane % group) & 1 == 1).fold(ty.zero(), |result, lane| {
        let terms = (0..group).filter(|term| control >> (4 + term) & 1 == 1);
        let terms = terms.map(|term| builder.lane(products, lane / group * group + term));
        builder.with_lane(result, lane, terms.fold(ty.scalar().zero(), |sum, term| builder.binary(Op::FAdd, sum, term)))
    })
}

/// Each lane whose mask has its sign set is loaded, and the rest come from `otherwise`.
fn masked_lanes(builder: &Builder, mask: Value, otherwise: Value, address: impl Fn(u32) -> Value) -> Value {
    let (wanted, ty) = (has_sign(builder, mask), otherwise.ty());
    let spare = builder.variable(ty.scalar());
    (0..ty.lanes().min(mask.ty().lanes())).fold(ty.zero(), |result, lane| {
        builder.store(builder.lane(otherwise, lane), spare);
        let at = builder.select(builder.lane(wanted, lane), address(lane), spare);
        builder.with_lane(result, lane, builder.load_aligned(ty.scalar(), at, 1))
    })
}

/// Stores each lane whose mask has its sign set.
fn store_lanes(builder: &Builder, mask: Value, vector: Value, start: Value) -> Option<Value> {
    let (wanted, element) = (has_sign(builder, mask), vector.ty().scalar());
    let spare = builder.variable(element);
    (0..vector.ty().lanes()).fold(None, |_, lane| {
        let at = builder.offset_by(start, u64::from(lane) * builder.module.size(element));
        Some(builder.store_aligned(
            builder.lane(vector, lane),
            builder.select(builder.lane(wanted, lane), at, spare),
            1,
        ))
    })
}

/// A load or a store of some lanes. See `runtime/models/jumps.c`.
fn lower_jump(call: Value) -> Option<Value> {
    let (builder, x) = (Builder::before(call), call.arguments());
    let (module, stored) = (builder.module, x.get(2).copied());
    let place = (0..call.ty().member_count()).find(|&index| call.ty().member(index).is_vector() && index > 0);
    let ty = stored.map(Value::ty).or(place.map(|index| call.ty().member(index)))?;
    let (lanes, number) = (module.size(ty) as u32 / 4, module.integer(32));
    if !(2..=3).contains(&x.len())
        || !x[..2].iter().all(|operand| operand.ty().is_pointer())
        || ![8, 16].contains(&lanes)
    {
        return None;
    }
    let asked = [x[0], module.integer(1).integer(stored.is_some().into()), number.integer(lanes.into())];
    let bits = builder.call(runtime::rule_part(module, "ruled_lanes_of_jump"), &asked);
    bits.copy_convention(Some(1), bits.callee()?, Some(1));
    let flags = builder.cast(
        Op::BitCast,
        builder.resize_unsigned(bits, module.integer(lanes)),
        module.integer(1).vector(lanes),
    );
    let mask = builder.resize_signed(flags, number.vector(lanes));
    if let Some(vector) = stored {
        store_lanes(&builder, mask, builder.cast(Op::BitCast, vector, mask.ty()), x[1]);
        return Some(call.ty().poison());
    }
    let loaded = masked_lanes(&builder, mask, mask.ty().zero(), |lane| builder.offset_by(x[1], 4 * u64::from(lane)));
    Some(builder.with_member(call.ty().poison(), place?, builder.cast(Op::BitCast, loaded, ty)))
}

/// Single instructions that Eigen writes as inline assembly, to steer the register allocator.
pub fn lower_assembly(call: Value, text: &str) -> Option<Value> {
    if text.starts_with("lea rcx, [rip + 2f]\njmp $") && text.ends_with("\n2:") {
        return lower_jump(call);
    }
    let (mnemonic, operands) = text.trim().split_once(' ')?;
    let operation = mnemonic.strip_suffix("ps").or(mnemonic.strip_suffix("pd"))?;
    let (builder, x) = (Builder::before(call), call.arguments());
    if x.iter().any(|operand| operand.ty() != call.ty()) {
        return None;
    }
    // A tied result is the last argument.
    let pick = |test, first, second| builder.select(builder.compare_floats(test, first, second), first, second);
    Some(match (operation, operands, &x[..]) {
        ("vfmadd231", "$1, $2, $0", [_, _, _]) => builder.apply("fma", &x),
        ("vmin", "$1, $2, $0", &[a, b]) | ("min", "$1, $0", &[a, b]) => pick(FloatTest::LLVMRealOLT, b, a),
        ("vmax", "$1, $2, $0", &[a, b]) | ("max", "$1, $0", &[a, b]) => pick(FloatTest::LLVMRealOGT, b, a),
        _ => return None,
    })
}

/// With AVX-512, two operands say what unwanted lanes hold and which those are.
fn masked(builder: &Builder, computed: Value, [otherwise, mask]: [Value; 2]) -> Value {
    let flags = builder.module.integer(1).vector(mask.ty().integer_bits().unwrap_or(8));
    let wanted = if mask.ty().is_vector() { mask } else { builder.cast(Op::BitCast, mask, flags) };
    let lanes: Vec<_> = (0..computed.ty().lanes()).collect();
    builder.select(builder.shuffle(wanted, wanted, &lanes), computed, otherwise)
}

/// A vector of type `ty` that starts with the given lanes, and has zeros after them.
fn padded(builder: &Builder, lanes: Value, ty: Type) -> Value {
    let picks: Vec<_> = (0..ty.lanes()).map(|lane| (lane < lanes.ty().lanes()).then_some(lane)).collect();
    builder.pick_lanes(lanes, &picks, ty)
}

/// Rounds floats to a narrower format. For halves, a control of 1, 2 or 3 rounds down, up or toward zero.
fn narrowed(builder: &Builder, wide: Value, kind: FloatKind, control: i64) -> Value {
    let (module, ty) = (builder.module, wide.ty().with_scalar(kind.ty(builder.module)));
    let nearest = builder.cast(Op::FPTrunc, wide, ty);
    if control & CURRENT_ROUNDING != 0 || control & 3 == 0 {
        return nearest;
    }
    let x = Expression { builder, value: wide };
    let widened = |narrow| x.with(builder.cast(Op::FPExt, narrow, wide.ty()));
    let (near, bits) = (widened(nearest), builder.cast(Op::BitCast, nearest, module.bits_of(ty)));
    let is_outside = near.apply("fabs").test(FloatTest::LLVMRealOGT, x.apply("fabs"));
    let has_passed = match control & 3 {
        1 => near.test(FloatTest::LLVMRealOGT, x),
        2 => near.test(FloatTest::LLVMRealOLT, x),
        _ => is_outside,
    };
    let step = builder.select(is_outside, bits.ty().integer(-1), bits.ty().integer(1));
    let neighbour = widened(builder.cast(Op::BitCast, builder.binary(Op::Add, bits, step), ty));
    // Every half is a multiple of the least one, so this rounding keeps a value and drops its derivative.
    let constant = |half: Expression<'_>| ((half * 2f64.powi(24)).apply("rint") * 2f64.powi(-24)).value;
    let [from, to] = [near, neighbour].map(|half| x.with(constant(half)));
    let moved = (near + (to - from)).unless(near.apply("fabs").is(f64::INFINITY), to);
    builder.select(has_passed, builder.cast(Op::FPTrunc, moved.value, ty), nearest)
}

fn convert(builder: &Builder, call: Value, name: &str) -> Option<Value> {
    let (module, x, ty) = (builder.module, call.arguments(), call.ty());
    let to = |kind, wide| narrowed(builder, wide, kind, CURRENT_ROUNDING);
    let is_current = |control: Value| control.as_integer().is_some_and(|control| control & 3 == 0);
    let half_bits = || {
        let halves = narrowed(builder, x[0], FloatKind::Half, x[1].as_integer()?);
        Some(builder.cast(Op::BitCast, halves, module.bits_of(halves.ty())))
    };
    // Lanes past the result's are zero, whatever the mask says.
    let masked_start = |start: Value, [otherwise, mask]: [Value; 2]| {
        padded(builder, masked(builder, start, [padded(builder, otherwise, start.ty()), mask]), ty)
    };
    Some(match name {
        "sse2.cvtpd2ps" | "avx.cvt.pd2.ps.256" => padded(builder, to(FloatKind::Float, x[0]), ty),
        "sse2.cvtsd2ss" => builder.with_lane(x[0], 0, builder.resize_float(builder.lane(x[1], 0), ty.scalar())),
        "avx512.mask.cvtpd2ps" => masked_start(to(FloatKind::Float, x[0]), [x[1], x[2]]),
        "avx512.mask.cvtpd2ps.512" if is_current(x[3]) => masked_start(to(FloatKind::Float, x[0]), [x[1], x[2]]),
        "avx512.mask.cvtps2pd.512" => masked_start(builder.cast(Op::FPExt, x[0], ty), [x[1], x[2]]),
        "vcvtps2ph.128" | "vcvtps2ph.256" => padded(builder, half_bits()?, ty),
        "avx512.mask.vcvtps2ph.128" | "avx512.mask.vcvtps2ph.256" | "avx512.mask.vcvtps2ph.512" => {
            masked_start(half_bits()?, [x[2], x[3]])
        }
        "avx512.mask.vcvtph2ps.512" => {
            let halves = builder.cast(Op::BitCast, x[0], ty.with_scalar(FloatKind::Half.ty(module)));
            masked_start(builder.cast(Op::FPExt, halves, ty), [x[1], x[2]])
        }
        "vcvtneps2bf16128" | "vcvtneps2bf16256" | "avx512bf16.cvtneps2bf16.256" | "avx512bf16.cvtneps2bf16.512" => {
            padded(builder, to(FloatKind::BFloat, x[0]), ty)
        }
        "avx512bf16.mask.cvtneps2bf16.128" => masked_start(to(FloatKind::BFloat, x[0]), [x[1], x[2]]),
        "avx512bf16.cvtne2ps2bf16.128" | "avx512bf16.cvtne2ps2bf16.256" | "avx512bf16.cvtne2ps2bf16.512" => {
            to(FloatKind::BFloat, builder.shuffle(x[1], x[0], &(0..ty.lanes()).collect::<Vec<_>>()))
        }
        _ => return None,
    })
}

/// The shuffles that cross a whole register by indices or by a mask, whatever their lanes hold.
fn shuffle_across(builder: &Builder, call: Value, name: &str) -> Option<Value> {
    let (x, ty) = (call.arguments(), call.ty());
    let gather = |table: Value, indices: Value| {
        let last = indices.ty().scalar().integer(i64::from(table.ty().lanes()) - 1);
        (0..ty.lanes()).fold(ty.zero(), |result, lane| {
            builder.with_lane(
                result,
                lane,
                builder.lane_at(table, builder.binary(Op::And, builder.lane(indices, lane), last)),
            )
        })
    };
    let is = |family: &str| name.starts_with(family);
    if is("avx2.permps") || is("avx2.permd") || is("avx512.permvar.") {
        return Some(gather(x[0], x[1]));
    }
    if is("avx512.vpermi2var.") {
        return Some(gather(builder.shuffle(x[0], x[2], &(0..2 * ty.lanes()).collect::<Vec<_>>()), x[1]));
    }
    let compresses = is("avx512.mask.compress");
    if !compresses && !is("avx512.mask.expand") {
        return None;
    }
    let (mut result, mut taken) = (x[1], builder.module.word(0));
    for lane in 0..ty.lanes() {
        let (is_chosen, own) = (builder.lane(x[2], lane), builder.module.word(lane.into()));
        let (from, to) = if compresses { (own, taken) } else { (taken, own) };
        let value = builder.select(is_chosen, builder.lane_at(x[0], from), builder.lane_at(result, to));
        // Only a constant lane can be replaced.
        for place in if compresses { 0..=lane } else { lane..=lane } {
            let is_here = builder.compare(IntTest::LLVMIntEQ, to, builder.module.word(place.into()));
            result = builder.with_lane(result, place, builder.select(is_here, value, builder.lane(result, place)));
        }
        taken = builder.binary(Op::Add, taken, builder.resize_unsigned(is_chosen, taken.ty()));
    }
    Some(result)
}

/// `name` is the part after `llvm.x86.`. Estimates such as `rcp` become the exact operation.
pub fn lower(builder: &Builder, call: Value, name: &str) -> Option<Value> {
    let (module, x, ty) = (builder.module, call.arguments(), call.ty());
    if let Some(converted) = convert(builder, call, name) {
        return Some(converted);
    }
    if let Some(shuffled) = shuffle_across(builder, call, name) {
        return Some(shuffled);
    }
    let name = name.replace("blendvp", "blendv.p").replace("dpp", "dp.p");
    let parts: Vec<_> = name.split('.').skip(1).collect();
    let format = *parts.iter().find(|part| ["ps", "pd", "ss", "sd"].contains(part))?;

    let alternate = |even, odd| {
        builder.shuffle(even, odd, &(0..ty.lanes()).map(|lane| lane + lane % 2 * ty.lanes()).collect::<Vec<_>>())
    };
    let masked = |computed, by| masked(builder, computed, by);
    let round = |value, control: i64| {
        let mode = ["roundeven", "floor", "ceil", "trunc", "nearbyint"][(control & 7).min(4) as usize];
        builder.apply(mode, &[value])
    };
    let whole = match parts[0] {
        "max" => builder.select(builder.compare_floats(FloatTest::LLVMRealOGT, x[0], x[1]), x[0], x[1]),
        "min" => builder.select(builder.compare_floats(FloatTest::LLVMRealOLT, x[0], x[1]), x[0], x[1]),
        "hadd" => horizontal(builder, Op::FAdd, x[0], x[1]),
        "hsub" => horizontal(builder, Op::FSub, x[0], x[1]),
        "addsub" => alternate(builder.binary(Op::FSub, x[0], x[1]), builder.binary(Op::FAdd, x[0], x[1])),
        "vfmaddsub" => {
            alternate(builder.apply("fma", &[x[0], x[1], builder.negate(x[2])]), builder.apply("fma", &x[..3]))
        }
        "sqrt" if x.len() == 2 && x[1].as_integer() == Some(CURRENT_ROUNDING) => builder.apply("sqrt", &x[..1]),
        "vpermilvar" => {
            let group = (GROUP_BYTES / module.size(ty.scalar())) as u32;
            (0..ty.lanes()).fold(ty.zero(), |result, lane| {
                let index = builder.lane(x[1], lane);
                let apply = |op, value, by: u32| builder.binary(op, value, index.ty().integer(by.into()));
                let within = apply(Op::And, apply(Op::LShr, index, u32::from(group == 2)), group - 1);
                builder.with_lane(result, lane, builder.lane_at(x[0], apply(Op::Or, within, lane / group * group)))
            })
        }
        "rcp14" if !format.starts_with('s') => masked(builder.binary(Op::FDiv, ty.float(1.0), x[0]), [x[1], x[2]]),
        "rsqrt14" if !format.starts_with('s') => {
            masked(builder.binary(Op::FDiv, ty.float(1.0), builder.apply("sqrt", &x[..1])), [x[1], x[2]])
        }
        "rcp" => builder.binary(Op::FDiv, ty.float(1.0), x[0]),
        "rsqrt" => builder.binary(Op::FDiv, ty.float(1.0), builder.apply("sqrt", &x[..1])),
        "blendv" => builder.select(has_sign(builder, x[2]), x[1], x[0]),
        "dp" => dot_product(builder, x[0], x[1], x[2].as_integer()?),
        "round" => round(x[x.len() - 2], x[x.len() - 1].as_integer()?),
        "mask" if parts[1] == "rndscale" && format.starts_with('p') => {
            let to_whole_number = x[1].as_integer().filter(|control| (0..16).contains(control))?;
            masked(round(x[0], to_whole_number), [x[2], x[3]])
        }
        "maskload" => masked_lanes(builder, x[1], ty.zero(), |lane| {
            builder.offset_by(x[0], u64::from(lane) * module.size(ty.scalar()))
        }),
        "maskstore" => return store_lanes(builder, x[1], x[2], x[0]),
        "gather" if x[2].ty().lanes() >= ty.lanes() => masked_lanes(builder, x[3], x[0], |lane| {
            let index = builder.resize_signed(builder.lane(x[2], lane), module.integer(64));
            builder.offset(x[1], builder.binary(Op::Mul, index, builder.resize_unsigned(x[4], index.ty())))
        }),
        _ => return None,
    };
    Some(if format.starts_with('s') { builder.with_lane(x[0], 0, builder.lane(whole, 0)) } else { whole })
}
