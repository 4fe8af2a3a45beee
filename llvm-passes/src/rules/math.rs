//! Partial derivatives of arithmetic, libm and LLVM's math intrinsics. One row serves both modes.

use super::Partial::{self, MinusOne, One, Where};
use super::expression::Expression;
use crate::ir::{Builder, FloatTest, Op, Type, Value};
use crate::request::Registered;

const LN_2: &str = "0.693147180559945309417232121458176568";
const LN_10: &str = "2.302585092994045684017991454684364208";
const TWO_OVER_ROOT_PI: &str = "1.128379167095512573896158903121545172";

/// Takes the result and the operands. Operands past the end of the answer have no derivative.
type Partials = for<'a> fn(Expression<'a>, &[Expression<'a>]) -> Vec<Partial>;

pub struct Rule {
    names: &'static [&'static str],
    operands: usize,
    /// Roughly, cycles to compute the operation.
    pub cost: u32,
    partials: Option<Partials>,
}

const fn rule(names: &'static [&'static str], operands: usize, cost: u32, partials: Partials) -> Rule {
    Rule { names, operands, cost, partials: Some(partials) }
}

/// A function that is constant between its steps.
const fn steps(names: &'static [&'static str], operands: usize) -> Rule {
    Rule { names, operands, cost: 10, partials: None }
}

const CHEAP: u32 = 3;
pub const LIBRARY: u32 = 200;

static RULES: &[Rule] = &[
    rule(&["fadd"], 2, CHEAP, |_, x| if rounds_by_adding(x[0], x[1]) { vec![] } else { vec![One, One] }),
    rule(&["fsub"], 2, CHEAP, |_, _| vec![One, MinusOne]),
    rule(&["fneg"], 1, 1, |_, _| vec![MinusOne]),
    rule(&["fpcast", "canonicalize", "arithmetic.fence"], 1, CHEAP, |_, _| vec![One]),
    rule(&["fmul"], 2, CHEAP, |_, x| vec![x[1].times(), x[0].times()]),
    rule(&["fma", "fmuladd"], 3, 2 * CHEAP, |_, x| {
        if is_rounding_constant(x[2]) { vec![] } else { vec![x[1].times(), x[0].times(), One] }
    }),
    rule(&["fdiv"], 2, 18, |r, x| {
        let reciprocal = 1.0 / x[1];
        vec![reciprocal.times(), (-(r * reciprocal)).times()]
    }),
    rule(&["frem", "fmod", "remainder", "drem"], 2, LIBRARY, |r, x| {
        vec![One, ((r - x[0]) / x[1]).apply("round").times()]
    }),
    rule(&["sqrt"], 1, 22, |r, _| vec![(0.5 / r).zero_where(r.is(0.0)).times()]),
    rule(&["rsqrt"], 1, 22, |r, _| vec![(-0.5 * r * r * r).times()]),
    rule(&["cbrt"], 1, LIBRARY, |r, _| vec![(1.0 / (3.0 * r * r)).zero_where(r.is(0.0)).times()]),
    rule(&["hypot"], 2, LIBRARY, |r, x| x.iter().map(|&side| (side / r).zero_where(r.is(0.0)).times()).collect()),
    rule(&["fabs"], 1, 1, |_, x| vec![sign(x[0]).zero_where(x[0].is(0.0)).times()]),
    rule(&["copysign"], 2, CHEAP, |r, x| vec![(sign(r) * sign(x[0])).times()]),
    rule(&["fmax", "fmin", "maxnum", "minnum", "maximum", "minimum", "maximumnum", "minimumnum"], 2, CHEAP, chosen),
    rule(&["fmaximum", "fminimum", "fmaximum_num", "fminimum_num"], 2, CHEAP, chosen),
    rule(&["fdim"], 2, 20, |r, _| {
        let slope = r.constant(1.0).zero_where(r.is(0.0));
        vec![slope.times(), (-slope).times()]
    }),
    rule(&["nextafter", "nexttoward"], 2, LIBRARY, |_, _| vec![One]),
    rule(&["exp"], 1, LIBRARY, |r, _| vec![r.times()]),
    rule(&["exp2"], 1, LIBRARY, |r, _| vec![(r * r.digits(LN_2)).times()]),
    rule(&["exp10", "pow10"], 1, LIBRARY, |r, _| vec![(r * r.digits(LN_10)).times()]),
    rule(&["expm1"], 1, LIBRARY, |_, x| vec![x[0].apply("exp").times()]),
    rule(&["log"], 1, LIBRARY, |_, x| vec![(1.0 / x[0]).times()]),
    rule(&["log2"], 1, LIBRARY, |r, x| vec![(1.0 / (x[0] * r.digits(LN_2))).times()]),
    rule(&["log10"], 1, LIBRARY, |r, x| vec![(1.0 / (x[0] * r.digits(LN_10))).times()]),
    rule(&["log1p"], 1, LIBRARY, |_, x| vec![(1.0 / (x[0] + 1.0)).times()]),
    rule(&["pow"], 2, LIBRARY, |r, x| {
        // Where only the exponent is zero, this partial is zero too, but its own derivative is not.
        let lower = x[0].intrinsic("pow", &[x[1] - 1.0]);
        let by_base = match crate::plain::is_plain(r.builder.block().function()) {
            true => x[1] * lower.zero_where(r.builder.binary(Op::And, x[0].is(0.0), x[1].is(0.0))),
            false => (x[1] * lower).zero_where(x[1].is(0.0)),
        };
        vec![by_base.times(), (r * x[0].apply("log")).zero_where(x[0].is(0.0)).times()]
    }),
    rule(&["powi"], 2, 40, integer_power),
    rule(&["ldexp", "scalbn", "scalbln"], 2, 40, |r, x| {
        let exponent = r.builder.resize_signed(x[1].value, x[1].value.ty().with_scalar(r.builder.module.integer(32)));
        vec![r.constant(1.0).intrinsic("ldexp", &[r.with(exponent)]).times()]
    }),
    rule(&["significand"], 1, LIBRARY, |r, x| vec![(r / x[0]).zero_where(x[0].is(0.0)).times()]),
    rule(&["sin"], 1, LIBRARY, |_, x| vec![x[0].apply("cos").times()]),
    rule(&["cos"], 1, LIBRARY, |_, x| vec![(-x[0].apply("sin")).times()]),
    rule(&["tan"], 1, LIBRARY, |r, _| vec![(1.0 + r * r).times()]),
    rule(&["asin"], 1, LIBRARY, |_, x| vec![(1.0 / one_minus_square(x[0]).apply("sqrt")).times()]),
    rule(&["acos"], 1, LIBRARY, |_, x| vec![(-1.0 / one_minus_square(x[0]).apply("sqrt")).times()]),
    rule(&["atan"], 1, LIBRARY, |_, x| vec![(1.0 / (1.0 + x[0] * x[0])).times()]),
    rule(&["atan2"], 2, LIBRARY, |r, x| {
        // Scaled, since the squares would leave the range long before the result does.
        let size = x[0].apply("fabs") + x[1].apply("fabs");
        let scale = 1.0 / size;
        let (rise, run) = (x[0] * scale, x[1] * scale);
        let factor = scale / (rise * rise + run * run);
        let is_flat = r.builder.binary(Op::Or, size.is(0.0), scale.is(0.0));
        [run, -rise].map(|side| (side * factor).zero_where(is_flat).times()).to_vec()
    }),
    rule(&["sinh"], 1, LIBRARY, |_, x| vec![x[0].apply("cosh").times()]),
    rule(&["cosh"], 1, LIBRARY, |_, x| vec![x[0].apply("sinh").times()]),
    rule(&["tanh"], 1, LIBRARY, |r, _| vec![one_minus_square(r).times()]),
    rule(&["asinh"], 1, LIBRARY, |_, x| vec![(1.0 / root_near(x[0], x[0] * x[0] + 1.0)).times()]),
    rule(&["acosh"], 1, LIBRARY, |_, x| vec![(1.0 / root_near(x[0], -one_minus_square(x[0]))).times()]),
    rule(&["atanh"], 1, LIBRARY, |_, x| vec![(1.0 / one_minus_square(x[0])).times()]),
    rule(&["erf"], 1, LIBRARY, |_, x| vec![bell(x[0]).times()]),
    rule(&["erfc"], 1, LIBRARY, |_, x| vec![(-bell(x[0])).times()]),
    rule(&["lgamma", "gamma"], 1, LIBRARY, |_, x| vec![x[0].library("digamma", &[]).times()]),
    rule(&["tgamma"], 1, LIBRARY, |r, x| vec![(r * x[0].library("digamma", &[])).times()]),
    rule(&["j0"], 1, LIBRARY, |_, x| vec![(-x[0].library("j1", &[])).times()]),
    rule(&["y0"], 1, LIBRARY, |_, x| vec![(-x[0].library("y1", &[])).times()]),
    rule(&["j1"], 1, LIBRARY, |r, x| vec![bessel("jn", r.builder.module.integer(32).integer(1), x[0])]),
    rule(&["y1"], 1, LIBRARY, |r, x| vec![bessel("yn", r.builder.module.integer(32).integer(1), x[0])]),
    rule(&["jn"], 2, LIBRARY, |_, x| vec![Partial::Zero, bessel("jn", x[0].value, x[1])]),
    rule(&["yn"], 2, LIBRARY, |_, x| vec![Partial::Zero, bessel("yn", x[0].value, x[1])]),
    steps(&["floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint", "logb", "ilogb"], 1),
    steps(&["lround", "llround", "lrint", "llrint", "fptosi.sat", "fptoui.sat"], 1),
    steps(&["isnan", "isinf", "finite", "fpclassify", "signbit"], 1),
    steps(&["is.fpclass"], 2),
];

/// At a tie, the first operand counts as chosen.
fn chosen<'a>(result: Expression<'a>, operands: &[Expression<'a>]) -> Vec<Partial> {
    let first = result.test(FloatTest::LLVMRealOEQ, operands[0]);
    vec![Where(first, true), Where(first, false)]
}

fn sign(x: Expression) -> Expression {
    x.constant(1.0).intrinsic("copysign", &[x])
}

fn one_minus_square(x: Expression) -> Expression {
    (1.0 - x) * (1.0 + x)
}

/// The root of `square`, which is within 1 of the square of `x` and may have overflowed.
fn root_near<'a>(x: Expression<'a>, square: Expression<'a>) -> Expression<'a> {
    x.with(x.builder.select(square.is(f64::INFINITY), x.apply("fabs").value, square.apply("sqrt").value))
}

fn bell(x: Expression) -> Expression {
    (-(x * x)).apply("exp") * x.digits(TWO_OVER_ROOT_PI)
}

fn bessel(name: &str, order: Value, x: Expression) -> Partial {
    let neighbour = |step| x.library(name, &[x.builder.binary(Op::Add, order, order.ty().integer(step))]);
    ((neighbour(-1) - neighbour(1)) * 0.5).times()
}

fn integer_power<'a>(result: Expression<'a>, operands: &[Expression<'a>]) -> Vec<Partial> {
    let (builder, power, ty) = (result.builder, operands[1].value, result.value.ty());
    let lower = result.with(builder.binary(Op::Sub, power, power.ty().integer(1)));
    let factor =
        builder.pick_lanes(builder.cast(Op::SIToFP, power, ty.scalar()), &vec![Some(0); ty.lanes() as usize], ty);
    let is_flat = builder.is_zero(power);
    vec![(result.with(factor) * operands[0].intrinsic("powi", &[lower])).zero_where(is_flat).times()]
}

/// Adding 2^52 to a double leaves no fraction, which is how vector libraries round.
fn is_rounding_constant(term: Expression) -> bool {
    let unit = term.value.ty().float_kind().map_or(f64::NAN, |kind| f64::from(kind.fraction_bits()).exp2());
    term.value.as_float().is_some_and(|number| unit > 1e6 && (unit..2.0 * unit).contains(&number.abs()))
}

fn rounds_by_adding(first: Expression, second: Expression) -> bool {
    is_rounding_constant(first) || is_rounding_constant(second)
}

fn find(name: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.names.contains(&name))
}

/// The name of an intrinsic without `llvm.` and without its type suffixes.
pub fn intrinsic_name(symbol: &str) -> Option<&str> {
    let mut name = symbol.strip_prefix("llvm.")?;
    while let Some((rest, last)) = name.rsplit_once('.') {
        let digits = last.trim_start_matches(['b', 'f', 'i', 'v', 'p']);
        if digits.len() == last.len() || !digits.starts_with(|c: char| c.is_ascii_digit()) {
            break;
        }
        name = rest;
    }
    Some(name)
}

impl Rule {
    pub fn of(instruction: Value) -> Option<&'static Rule> {
        match instruction.op() {
            Op::FAdd => find("fadd"),
            Op::FSub => find("fsub"),
            Op::FNeg => find("fneg"),
            Op::FMul => find("fmul"),
            Op::FDiv => find("fdiv"),
            Op::FRem => find("frem"),
            Op::FPExt | Op::FPTrunc => find("fpcast"),
            Op::Call | Op::Invoke => Self::of_call(instruction),
            _ => None,
        }
    }

    pub fn named(symbol: &str) -> Option<&'static Rule> {
        if let Some(name) = intrinsic_name(symbol) {
            find(name)
        } else {
            let name = symbol.trim_start_matches('_').trim_end_matches("_finite");
            let is_operator = |name: &str| ["fadd", "fsub", "fmul", "fdiv"].iter().any(|op| name.starts_with(op));
            let stems = [Some(name), name.strip_suffix(['f', 'l']), name.strip_suffix("f128")];
            stems.into_iter().flatten().filter(|&stem| !is_operator(stem)).find_map(find)
        }
    }

    fn of_call(call: Value) -> Option<&'static Rule> {
        let callee = call.callee()?;
        let rule = Self::named(&match Registered::of(callee) {
            Some(Registered::Like(name)) => name,
            _ => (!callee.has_body()).then(|| callee.name())?,
        })?;
        rule.fits(&call.arguments().into_iter().map(Value::ty).collect::<Vec<_>>(), call.ty()).then_some(rule)
    }

    /// A user's function may share a name with libm's and take something else.
    pub fn fits(&self, parameters: &[Type], result: Type) -> bool {
        let keeps_type = parameters.contains(&result) && result.float_kind().is_some();
        parameters.len() == self.operands
            && !parameters.iter().any(|ty| ty.is_pointer())
            && (keeps_type || self.partials.is_none())
    }

    pub fn has_derivative(&self) -> bool {
        self.partials.is_some()
    }

    pub fn operands(&self, instruction: Value) -> Vec<Value> {
        instruction.operands().take(self.operands).collect()
    }

    /// Writes the partial derivatives at the builder's place. Those that stay unused cost nothing.
    pub fn partials(&self, builder: &Builder, instruction: Value) -> Vec<(Value, Partial)> {
        let result = Expression { builder, value: instruction };
        let operands = self.operands(instruction);
        let wrapped: Vec<_> = operands.iter().map(|&operand| result.with(operand)).collect();
        operands.into_iter().zip(self.partials.map_or(Vec::new(), |partials| partials(result, &wrapped))).collect()
    }
}
