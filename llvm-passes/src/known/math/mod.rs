//! Partial derivatives of arithmetic, libm and LLVM's math intrinsics. One row serves both modes.
//!
//! Where a function's value and its slope are normal numbers, so is every step of its rule. A rule raises no trap that
//! its function does not, so an operand is made harmless before the arithmetic, and not the result after it.

mod expression;
mod libdevice;
mod libm;
mod rounding;
pub mod special;

use Partial::{MinusOne, One};
pub use expression::{Expression, Partial, Scale};
pub use libdevice::{DETACHED, SLOPED};

use super::declared::{Registered, is_inactive};
use crate::ir::{Builder, FloatTest, Function, Op, Type, Value, types_of};
use crate::runtime;

const LN_2: &str = "0.693147180559945309417232121458176568";
const LN_10: &str = "2.302585092994045684017991454684364208";
const TWO_OVER_ROOT_PI: &str = "1.128379167095512573896158903121545172";

/// Takes the result and the operands. Operands past the end of the answer have no derivative.
type Partials = for<'a> fn(Expression<'a>, &[Expression<'a>]) -> Vec<Partial>;

/// A function of two smooth pieces. Its derivative where they meet depends on the code around it.
#[derive(Clone, Copy, PartialEq)]
pub enum Kink {
    Greater,
    Lesser,
    Magnitude,
    /// The first operand less the second, or zero if that is greater.
    Excess,
}

#[derive(Clone, Copy)]
enum Slope {
    None,
    Smooth(Partials),
    Kink(Kink),
}

pub struct Rule {
    names: &'static [&'static str],
    operands: usize,
    /// Roughly, cycles to compute the operation.
    pub cost: u32,
    slope: Slope,
}

const fn rule(names: &'static [&'static str], operands: usize, cost: u32, partials: Partials) -> Rule {
    Rule { names, operands, cost, slope: Slope::Smooth(partials) }
}

const fn kink(names: &'static [&'static str], operands: usize, cost: u32, kink: Kink) -> Rule {
    Rule { names, operands, cost, slope: Slope::Kink(kink) }
}

/// A function that is constant between its steps.
const fn steps(names: &'static [&'static str], operands: usize) -> Rule {
    Rule { names, operands, cost: 10, slope: Slope::None }
}

/// What a sum that rounds is known as, without and with a product in it.
const ROUNDING_SUM: &str = "rounding sum";
const ROUNDING_PRODUCT: &str = "rounding product";

/// The model that gives a part of a complex product. See `prepare/reshape/complex_products.rs`.
pub const RECOVERED: &str = "recovered_part";

const CHEAP: u32 = 3;
pub const LIBRARY: u32 = 200;

static RULES: &[Rule] = &[
    rule(&["fadd"], 2, CHEAP, |_, _| vec![One, One]),
    rule(&["fsub"], 2, CHEAP, |_, _| vec![One, MinusOne]),
    rule(&["fneg"], 1, 1, |_, _| vec![MinusOne]),
    rule(&["fpcast", "canonicalize", "arithmetic.fence"], 1, CHEAP, |_, _| vec![One]),
    rule(&["fmul"], 2, CHEAP, |_, x| vec![x[1].times(), x[0].times()]),
    rule(&["fma", "fmuladd"], 3, 2 * CHEAP, |_, x| vec![x[1].times(), x[0].times(), One]),
    rule(&[RECOVERED], 7, CHEAP, |_, _| vec![One]),
    rule(&["fdiv"], 2, 18, |r, x| {
        let reciprocal = if x[0].value.as_float() == Some(1.0) { r } else { 1.0 / x[1] };
        vec![reciprocal.times(), reciprocal.times().then(-r).levelling_off()]
    }),
    rule(&["frem", "fmod", "remainder", "drem"], 2, LIBRARY, |r, x| {
        vec![One, ((r - x[0]) / x[1]).apply("round").times()]
    }),
    rule(&["sqrt"], 1, 22, |r, x| {
        vec![if is_positive(x[0].value) { 0.5 / r } else { r.constant(0.5).divided_or_zero(r) }.times()]
    }),
    rule(&["rsqrt"], 1, 22, |r, x| vec![x[0].over().then(-0.5 * r).levelling_off()]),
    rule(&["cbrt"], 1, LIBRARY, |r, _| vec![r.constant(1.0).divided_or_zero(3.0 * r * r).times()]),
    rule(&["hypot"], 2, LIBRARY, length),
    rule(&["copysign"], 2, CHEAP, |r, x| vec![(sign(r) * sign(x[0])).times()]),
    kink(&["fabs"], 1, 1, Kink::Magnitude),
    kink(&["fmax", "maxnum", "maximum", "maximumnum", "fmaximum", "fmaximum_num"], 2, CHEAP, Kink::Greater),
    kink(&["fmin", "minnum", "minimum", "minimumnum", "fminimum", "fminimum_num"], 2, CHEAP, Kink::Lesser),
    kink(&["fdim"], 2, 20, Kink::Excess),
    rule(&["nextafter", "nexttoward"], 2, LIBRARY, |_, _| vec![One]),
    rule(&["exp"], 1, LIBRARY, |r, _| vec![r.times().levelling_off()]),
    rule(&["exp2"], 1, LIBRARY, |r, _| vec![(r * r.digits(LN_2)).times().levelling_off()]),
    rule(&["exp10"], 1, LIBRARY, |r, _| vec![r.digits(LN_10).times().then(r).levelling_off()]),
    rule(&["expm1"], 1, LIBRARY, |_, x| vec![x[0].apply("exp").times().levelling_off()]),
    rule(&["log"], 1, LIBRARY, |_, x| vec![x[0].over()]),
    rule(&["log2"], 1, LIBRARY, |r, x| vec![x[0].over().then(1.0 / r.digits(LN_2))]),
    rule(&["log10"], 1, LIBRARY, |r, x| vec![x[0].over().then(1.0 / r.digits(LN_10))]),
    rule(&["log1p"], 1, LIBRARY, |_, x| vec![(x[0] + 1.0).over()]),
    rule(&["pow"], 2, LIBRARY, power),
    rule(&["powi"], 2, 40, integer_power),
    rule(&["ldexp", "scalbn", "scalbln"], 2, 40, scaling),
    rule(&["significand"], 1, LIBRARY, |r, x| vec![x[0].nonzero().over().then(r)]),
    rule(&["sin"], 1, LIBRARY, |_, x| vec![x[0].apply("cos").times()]),
    rule(&["cos"], 1, LIBRARY, |_, x| vec![(-x[0].apply("sin")).times()]),
    rule(&["tan"], 1, LIBRARY, |r, _| vec![(1.0 + r * r).times()]),
    rule(&["asin"], 1, LIBRARY, |_, x| vec![steep_end(x[0], one_minus_square(x[0]).apply("sqrt")).times()]),
    rule(&["acos"], 1, LIBRARY, |_, x| vec![(-steep_end(x[0], one_minus_square(x[0]).apply("sqrt"))).times()]),
    rule(&["atan"], 1, LIBRARY, |r, x| vec![angle(x[0], r.constant(1.0))[0]]),
    rule(&["atan2"], 2, LIBRARY, |_, x| angle(x[0], x[1]).to_vec()),
    rule(&["sinh"], 1, LIBRARY, |_, x| vec![x[0].apply("cosh").times()]),
    rule(&["cosh"], 1, LIBRARY, |_, x| vec![x[0].apply("sinh").times()]),
    rule(&["tanh"], 1, LIBRARY, |r, x| vec![squared_secant(r, x[0]).times().levelling_off()]),
    rule(&["asinh"], 1, LIBRARY, |_, x| vec![root_near(x[0], |x| x * x + 1.0).over()]),
    rule(&["acosh"], 1, LIBRARY, |_, x| vec![steep_end(x[0], root_near(x[0], |x| -one_minus_square(x))).times()]),
    rule(&["atanh"], 1, LIBRARY, |_, x| vec![one_minus_square(x[0]).over()]),
    rule(&["erf"], 1, LIBRARY, |_, x| vec![bell(x[0]).times().levelling_off()]),
    rule(&["erfc"], 1, LIBRARY, |_, x| vec![(-bell(x[0])).times().levelling_off()]),
    rule(&["lgamma"], 1, LIBRARY, |_, x| vec![x[0].library("digamma", &[]).times()]),
    rule(&["tgamma"], 1, LIBRARY, |r, x| vec![x[0].library("digamma", &[]).times().then(r)]),
    rule(&["j0"], 1, LIBRARY, |_, x| vec![(-x[0].library("j1", &[])).times()]),
    rule(&["y0"], 1, LIBRARY, |_, x| vec![(-x[0].library("y1", &[])).times()]),
    rule(&["j1"], 1, LIBRARY, |r, x| vec![bessel(r.builder.module.integer(32).integer(1), x[0])]),
    rule(&["y1"], 1, LIBRARY, |r, x| vec![neumann(r, r.builder.module.integer(32).integer(1), x[0])]),
    rule(&["jn"], 2, LIBRARY, |_, x| vec![Partial::Zero, bessel(x[0].value, x[1])]),
    rule(&["yn"], 2, LIBRARY, |r, x| vec![Partial::Zero, neumann(r, x[0].value, x[1])]),
    steps(&["floor", "ceil", "trunc", "round", "roundeven", "rint", "nearbyint", "logb", "ilogb"], 1),
    steps(&["lround", "llround", "lrint", "llrint", "fptosi.sat", "fptoui.sat"], 1),
    steps(&["isnan", "isinf", "finite", "fpclassify", "signbit"], 1),
    steps(&["is.fpclass", ROUNDING_SUM], 2),
    steps(&[ROUNDING_PRODUCT], 3),
];

pub fn sign(x: Expression) -> Expression {
    x.constant(1.0).intrinsic("copysign", &[x])
}

/// The partials of `r`, the root of the sum of the squares of some sides.
fn length<'a>(r: Expression<'a>, sides: &[Expression<'a>]) -> Vec<Partial> {
    sides.iter().map(|side| side.zero_where(r.is(f64::INFINITY)).divided_or_zero(r).times()).collect()
}

fn one_minus_square(x: Expression) -> Expression {
    (1.0 - x) * (1.0 + x)
}

/// Whether a value is plainly a sum of squares and a positive constant.
fn is_positive(mut sum: Value) -> bool {
    let is_square = |product: Value| product.operand(0) == product.operand(1);
    let mut has_constant = false;
    loop {
        sum = match sum.op() {
            Op::FAdd if sum.operand(1).as_float().is_some_and(|number| number > 0.0) => {
                has_constant = true;
                sum.operand(0)
            }
            Op::FAdd if sum.operand(1).op() == Op::FMul && is_square(sum.operand(1)) => sum.operand(0),
            Op::FAdd if sum.operand(0).op() == Op::FMul && is_square(sum.operand(0)) => sum.operand(1),
            Op::Call if intrinsic_name(&sum.callee_name()) == Some("fmuladd") && is_square(sum) => sum.operand(2),
            Op::FMul => return has_constant && is_square(sum),
            _ => return sum.as_float().is_some_and(|number| number > 0.0),
        };
    }
}

/// The square root that a value is the slope of. That slope is finite unless the root is NaN.
pub fn root_behind_slope(slope: Value) -> Option<Value> {
    let is_root = |value: Value| Rule::of(value).is_some_and(|rule| rule.name() == "sqrt");
    let divisor = (slope.op() == Op::FDiv).then(|| slope.operand(1))?;
    if is_root(divisor) {
        return (slope.operand(0).as_float() == Some(0.5) && is_positive(divisor.operand(0))).then_some(divisor);
    }
    let (half, root) = (slope.operand(0), Some(divisor).filter(|sum| sum.op() == Op::FAdd)?.operand(0));
    let is_guarded = |select: Value, arms: [f64; 2]| {
        select.op() == Op::Select
            && select.operand(0).float_test() == Some(FloatTest::LLVMRealOEQ)
            && select.operand(0).operands().eq([root, root.ty().zero()])
            && [1, 2].map(|arm| select.operand(arm).as_float()) == arms.map(Some)
    };
    (is_root(root) && is_guarded(half, [0.0, 0.5]) && is_guarded(divisor.operand(1), [1.0, 0.0])).then_some(root)
}

/// The slope `1 / root` of a function whose domain ends where `root` is zero. It is infinite there, unless the program
/// has picked `x` to keep it in the domain: half of that infinity would get past the tie with its bound.
fn steep_end<'a>(x: Expression<'a>, root: Expression<'a>) -> Expression<'a> {
    let mut source = x.value;
    while matches!(source.op(), Op::FPExt | Op::FPTrunc) {
        source = source.operand(0);
    }
    let is_picked = source.op() == Op::Select || Rule::of(source).is_some_and(|rule| rule.kink().is_some());
    let at_end = x.constant(if is_picked { 0.0 } else { f64::INFINITY });
    x.constant(1.0).unless(root.is(0.0), at_end) / root.nonzero()
}

/// The root of `square(|x|)`, which is within 1 of the square of `x`.
fn root_near<'a>(x: Expression<'a>, square: fn(Expression) -> Expression) -> Expression<'a> {
    let (size, far) = (x.apply("fabs"), f64::from(x.fraction_bits() / 2 + 1).exp2());
    square(size.at_most(2.0 * far)).apply("sqrt").unless(size.is_above(far), size)
}

fn bell(x: Expression) -> Expression {
    // Past this, the result is zero in every format.
    let size = x.apply("fabs").at_most(128.0);
    (-(size * size)).apply("exp") * x.digits(TWO_OVER_ROOT_PI)
}

/// The slope of `r = tanh(x)`. Far out, `1 - r * r` has lost its digits, and `(1 + |r|)^2 exp(-2|x|)` has not. The
/// exponential is the whole arm of a select, so that scalar code branches around it.
fn squared_secant<'a>(r: Expression<'a>, x: Expression<'a>) -> Expression<'a> {
    let gap = 1.0 - r.apply("fabs");
    // The series of log(1 + |r|) in the gap, to where it is as precise as the other arm.
    let logarithm = r.digits(LN_2) - gap * (0.5 + 0.125 * gap);
    let far = (2.0 * (logarithm - x.apply("fabs").at_most(8192.0))).apply("exp");
    one_minus_square(r).unless(gap.is_below((-f64::from(r.fraction_bits().div_ceil(4))).exp2()), far)
}

/// The partials of `atan2`. The sides are scaled, since their squares leave the range long before the result does.
fn angle<'a>(rise: Expression<'a>, run: Expression<'a>) -> [Partial; 2] {
    let size = rise.apply("fabs").intrinsic("maxnum", &[run.apply("fabs")]);
    let scale = size.constant(1.0).divided_or_zero(size);
    let is_flat = scale.is(0.0);
    let [rise, run] = [rise, run].map(|side| side.zero_where(is_flat) * scale);
    let square = (rise * rise + run * run).raised_where(is_flat);
    [run, -rise].map(|side| scale.times().then(side / square).levelling_off())
}

/// The slope of `r = x^y` by `x`, where `lowered` is `x^(y - 1)` if `y` is at least one, and otherwise `r`.
///
/// From one up, the lower power lies between 1 and `r`. Below, it may be out of range, so `r` is divided by `x`. That
/// gives a root the slope 0 at zero, as `sqrt` has.
fn by_base<'a>(r: Expression<'a>, x: Expression<'a>, y: Expression<'a>, lowered: impl Fn(Value) -> Value) -> Partial {
    let is_low = y.is_below(1.0);
    let slope = match y.value.as_float() {
        Some(number) if number < 1.0 => x.nonzero().over().then(y * r),
        Some(_) => (y * r.with(lowered(is_low))).times(),
        None => x.constant(1.0).unless(is_low, x.nonzero()).over().then(y * r.with(lowered(is_low))),
    };
    slope.levelling_off()
}

fn power<'a>(r: Expression<'a>, operands: &[Expression<'a>]) -> Vec<Partial> {
    let (x, y) = (operands[0], operands[1]);
    let lowered = |is_low| x.intrinsic("pow", &[y - y.constant(1.0).zero_where(is_low)]).value;
    let logarithm = x.apply("fabs").nonzero().apply("log").unless(x.is_below(0.0), x.constant(f64::NAN));
    vec![by_base(r, x, y, lowered), logarithm.times().then(r.zero_where(x.is(0.0))).levelling_off()]
}

fn integer_power<'a>(r: Expression<'a>, operands: &[Expression<'a>]) -> Vec<Partial> {
    let (builder, power, ty) = (r.builder, operands[1].value, r.value.ty());
    let y = builder.pick_lanes(builder.cast(Op::SIToFP, power, ty.scalar()), &vec![Some(0); ty.lanes() as usize], ty);
    let lowered = |is_low| {
        let step = builder.resize_unsigned(builder.not(builder.lane(is_low, 0)), power.ty());
        operands[0].intrinsic("powi", &[r.with(builder.binary(Op::Sub, power, step))]).value
    };
    vec![by_base(r, operands[0], r.with(y), lowered)]
}

/// In two halves, since a small number may be scaled by more than the range holds.
fn scaling<'a>(r: Expression<'a>, operands: &[Expression<'a>]) -> Vec<Partial> {
    let (builder, given) = (r.builder, operands[1].value);
    let whole = builder.resize_signed(given, given.ty().with_scalar(builder.module.integer(32)));
    let half = builder.binary(Op::AShr, whole, whole.ty().integer(1));
    let [first, second] =
        [half, builder.binary(Op::Sub, whole, half)].map(|part| r.constant(1.0).intrinsic("ldexp", &[r.with(part)]));
    vec![first.times().then(second)]
}

fn bessel(order: Value, x: Expression) -> Partial {
    let neighbour = |step| x.library("jn", &[x.builder.binary(Op::Add, order, order.ty().integer(step))]);
    ((neighbour(-1) - neighbour(1)) * 0.5).times()
}

/// From the neighbour of lower order, since the higher one overflows near zero before `r` does.
fn neumann<'a>(r: Expression<'a>, order: Value, x: Expression<'a>) -> Partial {
    let (builder, one) = (x.builder, order.ty().integer(1));
    let sign = builder.binary(Op::Or, builder.binary(Op::AShr, order, order.ty().integer(31)), one);
    let lower = x.library("yn", &[builder.binary(Op::Sub, order, sign)]);
    let [order, sign] = [order, sign].map(|whole| x.with(builder.cast(Op::SIToFP, whole, x.value.ty())));
    let small = x.at_most(1.0);
    small.over().then(sign * (small * lower - order * r * (small / x)))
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
        let rule = match instruction.op() {
            Op::FAdd => find("fadd"),
            Op::FSub => find("fsub"),
            Op::FNeg => find("fneg"),
            Op::FMul => find("fmul"),
            Op::FDiv => find("fdiv"),
            Op::FRem => find("frem"),
            Op::FPExt | Op::FPTrunc => find("fpcast"),
            Op::Call | Op::Invoke => Self::of_call(instruction),
            _ => None,
        }?;
        match rule.name() {
            "fadd" | "fsub" if (0..2).any(|term| rounding::rounds(instruction, term)) => find(ROUNDING_SUM),
            "fma" if rounding::rounds(instruction, 2) => find(ROUNDING_PRODUCT),
            _ => Some(rule),
        }
    }

    /// By the name alone. A function of the program needs [`Self::of_declaration`].
    pub fn named(symbol: &str) -> Option<&'static Rule> {
        find(intrinsic_name(symbol).or_else(|| Some(libm::LibmRoutine::named(symbol)?.stem))?)
    }

    /// For an intrinsic, or a function with no body that has the name and the prototype of one in libm.
    pub fn of_declaration(function: Function) -> Option<&'static Rule> {
        let signature = function.signature();
        (!function.has_body()).then(|| Self::declared(&function.name(), &signature.parameters(), signature.result()))?
    }

    fn declared(symbol: &str, parameters: &[Type], result: Type) -> Option<&'static Rule> {
        let name = match intrinsic_name(symbol) {
            Some(name) => name,
            None => libm::LibmRoutine::named(symbol).filter(|routine| routine.fits(parameters, result))?.stem,
        };
        find(name).filter(|rule| rule.fits(parameters, result))
    }

    fn of_call(call: Value) -> Option<&'static Rule> {
        let (callee, parameters) = (call.callee()?, types_of(&call.arguments()));
        match Registered::of(callee) {
            Some(Registered::Like(name)) => {
                Self::named(&name).or_else(|| special::named(&name)).filter(|rule| rule.fits(&parameters, call.ty()))
            }
            // A partial may call one that has not been marked.
            None if let Some((rule, _)) = special::of_gsl(&callee.name()).filter(|_| !is_inactive(callee)) => {
                Some(rule).filter(|rule| rule.fits(&parameters, call.ty()))
            }
            _ if runtime::modelled_by(callee).is_some_and(|routine| routine.starts_with(RECOVERED)) => find(RECOVERED),
            _ if callee.has_body() => libdevice::rule_for(callee),
            _ => Self::declared(&callee.name(), &parameters, call.ty()).or_else(|| libdevice::rule_for(callee)),
        }
    }

    /// Whether a function of any float type could have this rule.
    pub fn fits(&self, parameters: &[Type], result: Type) -> bool {
        let keeps_type = parameters.contains(&result) && result.float_kind().is_some();
        parameters.len() == self.operands
            && !parameters.iter().any(|ty| ty.is_pointer())
            && (keeps_type || !self.has_derivative())
    }

    /// The first of its names.
    pub fn name(&self) -> &'static str {
        self.names[0]
    }

    pub fn has_derivative(&self) -> bool {
        !matches!(self.slope, Slope::None)
    }

    pub fn is_cheap(&self) -> bool {
        self.cost <= 2 * CHEAP
    }

    pub fn kink(&self) -> Option<Kink> {
        if let Slope::Kink(kink) = self.slope { Some(kink) } else { None }
    }

    /// `lgamma` leaves its sign in `signgam`, so it must not run once more than the program says.
    pub fn sets_signgam(&self) -> bool {
        self.name() == "lgamma"
    }

    pub fn operands(&self, instruction: Value) -> Vec<Value> {
        instruction.operands().take(self.operands).collect()
    }

    /// Writes the partials of a smooth function at the builder's place. Those that stay unused cost nothing.
    pub fn partials(&self, builder: &Builder, instruction: Value) -> Vec<(Value, Partial)> {
        let Slope::Smooth(partials) = self.slope else { return Vec::new() };
        let result = Expression { builder, value: instruction };
        let operands = self.operands(instruction);
        let wrapped: Vec<_> = operands.iter().map(|&operand| result.with(operand)).collect();
        operands.into_iter().zip(partials(result, &wrapped)).collect()
    }
}
