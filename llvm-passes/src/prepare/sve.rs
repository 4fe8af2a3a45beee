//! SVE's vectors, whose length the processor decides, as the longest that any processor has.
//!
//! Lanes past the real length may hold anything. They are masked wherever memory or another lane would see them.

use super::neon::{across, combine, estimate};
use crate::ir::{Builder, FloatTest, Function, IntTest, Op, Optimiser, Target, Type, Value};
use crate::model::Diagnostic;
use crate::model::limits::{INLINING_ROUNDS, MOST_VECTOR_GRANULES};
use crate::runtime;

const ALL_LANES: i64 = 31;

fn is_scalable(at: &Value) -> bool {
    at.ty().is_scalable()
        || at.operands().any(|operand| operand.ty().is_scalable())
        || (at.op() == Op::Gep && at.indexed_type().is_scalable())
}

/// `name` is the function's, for a refusal.
pub fn lower(function: Function, name: &str, optimiser: &Optimiser) -> Result<(), Diagnostic> {
    let module = function.module();
    let scalable = || function.instructions().into_iter().filter(is_scalable).collect::<Vec<_>>();
    if module.target() != Target::AArch64 || scalable().is_empty() {
        return Ok(());
    }
    // No such vector may cross a call.
    for _ in 0..INLINING_ROUNDS {
        if scalable().into_iter().filter(|at| at.callee().is_some_and(Function::has_body) && at.inline()).count() == 0 {
            break;
        }
    }
    optimiser.run(function, "sroa<modify-cfg>,early-cse");
    let (changed, start) = (scalable(), function.entry().terminator());
    function.fix_vector_length(MOST_VECTOR_GRANULES);
    let word = module.integer(64);
    let granules = Builder::before(function.entry().start()).call(module.intrinsic("llvm.vscale", &[word]), &[]);
    for at in changed {
        let lowering = Lowering { builder: Builder::before(at), granules };
        let value = match at.op() {
            Op::Load if at.ty().is_vector() && at.ty().integer_bits() != Some(1) => lowering.load_all(at),
            Op::Store if at.operand(0).ty().is_vector() && at.operand(0).ty().integer_bits() != Some(1) => {
                lowering.store_all(at)
            }
            Op::Gep if at.indexed_type().is_vector() => lowering.step_over_vectors(at),
            Op::Call | Op::Invoke => lowering.call(at),
            _ => continue,
        };
        let Some(value) = value else {
            let what = if at.is_call() { format!("`{}`", at.called().name()) } else { "this address".to_owned() };
            let fix = "compute that step without SVE, or give the function that has it a rule";
            return Err(
                Diagnostic::unsupported(format!("{what} has no rule for scalable vectors"), fix).through(at, name)
            );
        };
        at.replace_with(value);
    }
    let is_longer =
        Builder::before(start).compare(IntTest::LLVMIntUGT, granules, module.word(MOST_VECTOR_GRANULES.into()));
    let message = format!("SVE's vectors are longer than {} bits on this processor", 128 * MOST_VECTOR_GRANULES);
    runtime::stop(&Builder::before(start.insert_if(is_longer)), &message);
    Ok(())
}

struct Lowering {
    builder: Builder,
    /// The real length, in units of 128 bits.
    granules: Value,
}

impl Lowering {
    fn splat(&self, scalar: Value, ty: Type) -> Value {
        let first = self.builder.with_lane(scalar.ty().vector(ty.lanes()).poison(), 0, scalar);
        self.builder.shuffle(first, first, &vec![0; ty.lanes() as usize])
    }

    fn lane_numbers(&self, ty: Type) -> Value {
        Value::constant_vector(&(0..ty.lanes()).map(|lane| ty.scalar().integer(lane.into())).collect::<Vec<_>>())
    }

    fn real_count(&self, ty: Type) -> Value {
        self.builder.binary(
            Op::Mul,
            self.granules,
            self.builder.module.word((ty.lanes() / MOST_VECTOR_GRANULES).into()),
        )
    }

    fn first_lanes(&self, count: Value, ty: Type) -> Value {
        let limit = self.splat(count, ty);
        self.builder.compare(IntTest::LLVMIntULT, self.lane_numbers(limit.ty()), limit)
    }

    fn real(&self, predicate: Value) -> Value {
        self.builder.binary(Op::And, predicate, self.first_lanes(self.real_count(predicate.ty()), predicate.ty()))
    }

    fn everywhere(&self, ty: Type) -> Value {
        ty.with_scalar(self.builder.module.integer(1)).integer(1)
    }

    /// Where each lane is in memory. One that is not wanted is sent to `spare`.
    fn addresses(&self, predicate: Value, start: Value, indices: Option<Value>, spare: Value) -> Vec<Value> {
        let (builder, wanted, element) = (&self.builder, self.real(predicate), spare.allocated_type());
        let address = |lane: u32| {
            let index = indices.map_or(builder.module.word(lane.into()), |indices| builder.lane(indices, lane));
            let at = builder
                .offset(start, builder.binary(Op::Mul, index, builder.module.word(builder.module.size(element))));
            builder.select(builder.lane(wanted, lane), at, spare)
        };
        (0..predicate.ty().lanes()).map(address).collect()
    }

    fn load(&self, predicate: Value, start: Value, indices: Option<Value>, otherwise: Value) -> Value {
        let (builder, ty) = (&self.builder, otherwise.ty());
        let spare = builder.variable(ty.scalar());
        builder.store(ty.scalar().zero(), spare);
        let loaded =
            (0..).zip(self.addresses(predicate, start, indices, spare)).fold(ty.zero(), |vector, (lane, at)| {
                builder.with_lane(vector, lane, builder.load_aligned(ty.scalar(), at, 1))
            });
        if otherwise.is_undefined() { loaded } else { builder.select(predicate, loaded, otherwise) }
    }

    fn store(&self, vector: Value, predicate: Value, start: Value, indices: Option<Value>) -> Option<Value> {
        let (builder, spare) = (&self.builder, self.builder.variable(vector.ty().scalar()));
        (0..)
            .zip(self.addresses(predicate, start, indices, spare))
            .fold(None, |_, (lane, at)| Some(builder.store_aligned(builder.lane(vector, lane), at, 1)))
    }

    fn load_all(&self, at: Value) -> Option<Value> {
        Some(self.load(self.everywhere(at.ty()), at.operand(0), None, at.ty().poison()))
    }

    fn store_all(&self, at: Value) -> Option<Value> {
        self.store(at.operand(0), self.everywhere(at.operand(0).ty()), at.operand(1), None)
    }

    fn step_over_vectors(&self, at: Value) -> Option<Value> {
        let (builder, ty) = (&self.builder, at.indexed_type());
        let bytes = builder.binary(Op::Mul, self.real_count(ty), builder.module.word(builder.module.size(ty.scalar())));
        let bytes = builder.binary(Op::Mul, bytes, builder.resize_signed(at.operand(1), bytes.ty()));
        (at.operand_count() == 2).then(|| builder.offset(at.operand(0), bytes))
    }

    fn call(&self, call: Value) -> Option<Value> {
        let (symbol, x, ty) = (call.called().name(), call.arguments(), call.ty());
        let is_type = |part: &&str| {
            part.starts_with("nxv") || part.strip_prefix(['i', 'p']).is_some_and(|rest| rest.parse::<u32>().is_ok())
        };
        let parts: Vec<_> = symbol.strip_prefix("llvm.")?.split('.').take_while(|part| !is_type(part)).collect();
        let last = x.len().saturating_sub(1);
        match parts[..] {
            ["masked", "load"] => Some(self.load(x[last - 1], x[0], None, x[last])),
            ["masked", "store"] => self.store(x[0], x[last], x[1], None),
            ["stepvector"] | ["experimental", "stepvector"] => Some(self.lane_numbers(ty)),
            ["get", "active", "lane", "mask"] => self.while_below("lo", x[0], x[1], ty),
            ["aarch64", "sve", ..] => {
                self.of_predicates(&parts[2..], &x, ty).or_else(|| self.of_data(&parts[2..], &x, ty))
            }
            [name] if x.iter().all(|operand| operand.ty() == ty) => Some(self.builder.apply(name, &x)),
            _ => None,
        }
    }

    fn while_below(&self, test: &str, from: Value, to: Value, ty: Type) -> Option<Value> {
        let (builder, wide) = (&self.builder, self.builder.module.integer(128));
        let is_signed = ["lt", "le"].contains(&test);
        let [from, to] = [from, to]
            .map(|end| if is_signed { builder.resize_signed(end, wide) } else { builder.resize_unsigned(end, wide) });
        let inclusive = ["lt", "lo", "le", "ls"].iter().position(|&known| known == test)? / 2;
        let count = builder.binary(Op::Add, builder.binary(Op::Sub, to, from), wide.integer(inclusive as i64));
        let count =
            builder.apply("smin", &[builder.apply("smax", &[count, wide.zero()]), wide.integer(ty.lanes().into())]);
        Some(self.first_lanes(builder.resize_unsigned(count, self.granules.ty()), ty))
    }

    /// What makes a predicate, or asks about one.
    fn of_predicates(&self, name: &[&str], x: &[Value], ty: Type) -> Option<Value> {
        let (builder, module) = (&self.builder, self.builder.module);
        let and = |a, b| builder.binary(Op::And, a, b);
        let bits =
            |predicate: Value| builder.cast(Op::BitCast, self.real(predicate), module.integer(predicate.ty().lanes()));
        Some(match (name, x) {
            (["ptrue"], &[pattern]) => match pattern.as_integer()? {
                ALL_LANES => ty.integer(1),
                count @ 1..=8 => {
                    let count = module.word(count as u64);
                    let fits = builder.compare(IntTest::LLVMIntULE, count, self.real_count(ty));
                    self.first_lanes(builder.select(fits, count, module.word(0)), ty)
                }
                _ => return None,
            },
            ([name], &[from, to]) if let Some(test) = name.strip_prefix("while") => {
                self.while_below(test, from, to, ty)?
            }
            (["convert", "from", "svbool"], &[all]) => builder.shuffle(
                all,
                all,
                &(0..ty.lanes()).map(|lane| lane * all.ty().lanes() / ty.lanes()).collect::<Vec<_>>(),
            ),
            (["convert", "to", "svbool"], &[some]) => {
                let step = ty.lanes() / some.ty().lanes();
                builder.pick_lanes(
                    some,
                    &(0..ty.lanes()).map(|lane| (lane % step == 0).then_some(lane / step)).collect::<Vec<_>>(),
                    ty,
                )
            }
            (["ptest", "any"], &[among, tested]) => builder.is_nonzero(bits(and(among, tested))),
            (["ptest", "first"], &[among, tested]) => {
                let lowest = and(bits(among), builder.binary(Op::Sub, bits(among).ty().zero(), bits(among)));
                builder.is_nonzero(and(lowest, bits(tested)))
            }
            (["cntp"], &[among, tested]) => {
                builder.resize_unsigned(builder.apply("ctpop", &[bits(and(among, tested))]), ty)
            }
            (["and", "z"], &[among, a, b]) => and(among, and(a, b)),
            (["orr", "z"], &[among, a, b]) => and(among, builder.binary(Op::Or, a, b)),
            (["eor", "z"], &[among, a, b]) => and(among, builder.binary(Op::Xor, a, b)),
            (["bic", "z"], &[among, a, b]) => and(among, and(a, builder.not(b))),
            ([name], &[among, a, b]) if let Some(test) = name.strip_prefix("fcmp") => {
                use FloatTest::{LLVMRealOEQ, LLVMRealOGE, LLVMRealOGT, LLVMRealUNE, LLVMRealUNO};
                let tests = [
                    ("eq", LLVMRealOEQ),
                    ("ge", LLVMRealOGE),
                    ("gt", LLVMRealOGT),
                    ("ne", LLVMRealUNE),
                    ("uo", LLVMRealUNO),
                ];
                and(among, builder.compare_floats(tests.iter().find(|known| known.0 == test)?.1, a, b))
            }
            _ => return None,
        })
    }

    fn of_data(&self, name: &[&str], x: &[Value], ty: Type) -> Option<Value> {
        let builder = &self.builder;
        let indices = |widening: &[&str], indices: Value| {
            let words = indices.ty().with_scalar(self.granules.ty());
            Some(if widening == ["uxtw"] {
                builder.resize_unsigned(indices, words)
            } else {
                builder.resize_signed(indices, words)
            })
        };
        Some(match (name, x) {
            (["ld1" | "ldnt1"], &[wanted, start]) => self.load(wanted, start, None, ty.zero()),
            (["st1" | "stnt1"], &[vector, wanted, start]) => self.store(vector, wanted, start, None)?,
            (["ld1", "gather", how @ .., "index"], &[wanted, start, at]) => {
                self.load(wanted, start, indices(how, at), ty.zero())
            }
            (["st1", "scatter", how @ .., "index"], &[vector, wanted, start, at]) => {
                self.store(vector, wanted, start, indices(how, at))?
            }
            (["dup", "x"], &[scalar]) => self.splat(scalar, ty),
            (["dup"], &[otherwise, wanted, scalar]) => builder.select(wanted, self.splat(scalar, ty), otherwise),
            (["index"], &[first, step]) => builder.binary(
                Op::Add,
                self.splat(first, ty),
                builder.binary(Op::Mul, self.splat(step, ty), self.lane_numbers(ty)),
            ),
            (["sel"], &[wanted, a, b]) => builder.select(wanted, a, b),
            (["fadda"], &[wanted, start, terms]) => {
                let terms = builder.select(self.real(wanted), terms, terms.ty().float(-0.0));
                (0..terms.ty().lanes())
                    .fold(start, |sum, lane| builder.binary(Op::FAdd, sum, builder.lane(terms, lane)))
            }
            ([name], &[wanted, terms]) if let Some(name) = name.strip_suffix('v') => {
                let neutrals = [
                    ("fadd", 0.0),
                    ("fmax", f64::NEG_INFINITY),
                    ("fmin", f64::INFINITY),
                    ("fmaxnm", f64::NAN),
                    ("fminnm", f64::NAN),
                ];
                let neutral = terms.ty().float(neutrals.iter().find(|known| known.0 == name)?.1);
                across(builder, name, builder.select(self.real(wanted), terms, neutral))?
            }
            ([name, "x"], &[a]) => estimate(builder, name, a)?,
            ([name, "x"], &[a, b]) => combine(builder, name, a, b)?,
            ([name], &[otherwise, wanted, a]) if a.ty() == ty && wanted.ty().integer_bits() == Some(1) => {
                builder.select(wanted, self.unary(name, a)?, otherwise)
            }
            ([name] | [name, "u"], &[wanted, a, b]) if a.ty() == ty && b.ty() == ty => {
                builder.select(wanted, self.binary(name, a, b)?, a)
            }
            ([name] | [name, "u"], &[wanted, a, b, c]) if c.ty() == ty => {
                builder.select(wanted, self.product(name, a, b, c)?, a)
            }
            _ => return None,
        })
    }

    fn unary(&self, name: &str, a: Value) -> Option<Value> {
        const INTRINSICS: [(&str, &str); 7] = [
            ("fabs", "fabs"),
            ("fsqrt", "sqrt"),
            ("frinta", "round"),
            ("frintm", "floor"),
            ("frintn", "roundeven"),
            ("frintp", "ceil"),
            ("frintz", "trunc"),
        ];
        match name {
            "fneg" => Some(self.builder.negate(a)),
            _ => Some(self.builder.apply(INTRINSICS.iter().find(|known| known.0 == name)?.1, &[a])),
        }
    }

    fn binary(&self, name: &str, a: Value, b: Value) -> Option<Value> {
        match name {
            "add" => Some(self.builder.binary(Op::Add, a, b)),
            "sub" => Some(self.builder.binary(Op::Sub, a, b)),
            "mul" => Some(self.builder.binary(Op::Mul, a, b)),
            "fsubr" | "fdivr" => combine(&self.builder, &name[..4], b, a),
            _ => combine(&self.builder, name, a, b),
        }
    }

    fn product(&self, name: &str, a: Value, b: Value, c: Value) -> Option<Value> {
        // Each with whether it negates the product, and the term.
        let ((factor, other, term), (negates_product, negates_term)) = match name {
            "fmla" => ((b, c, a), (false, false)),
            "fmls" => ((b, c, a), (true, false)),
            "fnmla" => ((b, c, a), (true, true)),
            "fnmls" => ((b, c, a), (false, true)),
            "fmad" => ((a, b, c), (false, false)),
            "fmsb" => ((a, b, c), (true, false)),
            "fnmad" => ((a, b, c), (true, true)),
            "fnmsb" => ((a, b, c), (false, true)),
            _ => return None,
        };
        let signed = |value, negates| if negates { self.builder.negate(value) } else { value };
        Some(self.builder.apply("fma", &[signed(factor, negates_product), other, signed(term, negates_term)]))
    }
}
