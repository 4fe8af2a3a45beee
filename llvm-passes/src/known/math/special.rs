//! The special functions of GSL and Boost.Math. Their code has tables and shortcuts, whose slopes are not the function's.
//!
//! A rule has only the function itself to call, and libm, since no other template of Boost's need exist. One of GSL's
//! may also call the siblings that its row lists.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use super::{Expression, LIBRARY, Partial, Rule, bell, find, rule, sign, steps};
use crate::ir::{FloatKind, Op, Type, Value, types_of};

/// By its operands, a function of numbers that has no derivative.
pub const CONSTANTS: [&str; 4] = ["constant of 1", "constant of 2", "constant of 3", "constant of 4"];

static RULES: &[Rule] = &[
    steps(&[CONSTANTS[0]], 1),
    steps(&[CONSTANTS[1]], 2),
    steps(&[CONSTANTS[2]], 3),
    steps(&[CONSTANTS[3]], 4),
    rule(&["log gamma"], 1, LIBRARY, |_, x| vec![digamma(x[0]).times()]),
    rule(&["reciprocal gamma"], 1, LIBRARY, |r, x| vec![reciprocal_gamma(r, x[0]).times()]),
    rule(&["digamma"], 1, LIBRARY, |_, x| vec![x[0].library("trigamma", &[]).times()]),
    rule(&["trigamma"], 1, LIBRARY, |r, x| vec![by_differences(r, 0, x[0].apply("fabs"))]),
    rule(&["polygamma"], 2, LIBRARY, |r, x| vec![Partial::Zero, neighbour(r, 1, x[0]).times()]),
    rule(&["beta"], 2, LIBRARY, |r, x| log_beta(x).map(|slope| slope.times().then(r)).to_vec()),
    rule(&["log beta"], 2, LIBRARY, |_, x| log_beta(x).map(Expression::times).to_vec()),
    rule(&["gamma P"], 2, LIBRARY, |r, x| vec![by_shape(r, 0), gamma_density(r, x, true).times()]),
    rule(&["gamma Q"], 2, LIBRARY, |r, x| vec![by_shape(r, 0), (-gamma_density(r, x, true)).times()]),
    rule(&["lower gamma"], 2, LIBRARY, |r, x| vec![by_shape(r, 0), gamma_density(r, x, false).times()]),
    rule(&["upper gamma"], 2, LIBRARY, |r, x| vec![by_shape(r, 0), (-gamma_density(r, x, false)).times()]),
    rule(&["beta I"], 3, LIBRARY, |r, x| vec![by_shape(r, 0), by_shape(r, 1), beta_density(r, x).times()]),
    rule(&["beta Ic"], 3, LIBRARY, |r, x| vec![by_shape(r, 0), by_shape(r, 1), (-beta_density(r, x)).times()]),
    rule(&["erf inverse"], 1, LIBRARY, |r, _| vec![bell(r).over()]),
    rule(&["erfc inverse"], 1, LIBRARY, |r, _| vec![(-bell(r)).over()]),
    rule(&["log erfc"], 1, LIBRARY, |r, x| vec![(-2.0 / PI.sqrt() * (-(x[0] * x[0]) - r).apply("exp")).times()]),
    rule(&["normal Z"], 1, LIBRARY, |r, x| vec![(-(x[0] * r)).times()]),
    rule(&["normal P"], 1, LIBRARY, |_, x| vec![normal_density(x[0]).times()]),
    rule(&["normal Q"], 1, LIBRARY, |_, x| vec![(-normal_density(x[0])).times()]),
    rule(&["normal P inverse"], 1, LIBRARY, |r, _| vec![normal_density(r).over()]),
    rule(&["normal Q inverse"], 1, LIBRARY, |r, _| vec![(-normal_density(r)).over()]),
    rule(&["dawson"], 1, LIBRARY, |r, x| vec![(1.0 - 2.0 * x[0] * r).times()]),
    rule(&["lambert"], 1, LIBRARY, |r, _| vec![(1.0 + r).over().then((-r).apply("exp"))]),
    rule(&["Ei"], 1, LIBRARY, |_, x| vec![x[0].over().then(x[0].apply("exp"))]),
    rule(&["E1"], 1, LIBRARY, |_, x| vec![x[0].over().then(-(-x[0]).apply("exp"))]),
    rule(&["En"], 2, LIBRARY, |r, x| vec![Partial::Zero, exponential_integral(r, x).times()]),
    rule(&["Si"], 1, LIBRARY, |_, x| vec![sine_ratio(x[0]).times()]),
    rule(&["Ci"], 1, LIBRARY, |_, x| vec![x[0].over().then(x[0].apply("cos"))]),
    rule(&["zeta"], 1, LIBRARY, |r, x| vec![by_differences(r, 0, (x[0] - 1.0).apply("fabs"))]),
    rule(&["cylinder"], 2, LIBRARY, |r, x| vec![by_shape(r, 0), from_higher(r, x, -1.0).times()]),
    rule(&["cylinder I"], 2, LIBRARY, |r, x| vec![by_shape(r, 0), from_higher(r, x, 1.0).times()]),
    rule(&["cylinder K"], 2, LIBRARY, |r, x| vec![by_shape(r, 0), from_higher(r, x, -1.0).times()]),
    rule(&["scaled I"], 2, LIBRARY, |r, x| vec![by_shape(r, 0), (from_higher(r, x, 1.0) - sign(x[1]) * r).times()]),
    rule(&["scaled K"], 2, LIBRARY, |r, x| vec![by_shape(r, 0), (from_higher(r, x, -1.0) + r).times()]),
    rule(&["spherical"], 2, LIBRARY, |r, x| vec![Partial::Zero, spherical(r, x[0]).times()]),
    rule(&["legendre"], 2, LIBRARY, |_, x| vec![Partial::Zero, x[1].library("legendre_slope", &[x[0].value]).times()]),
    rule(&["airy"], 1, LIBRARY, |r, x| {
        vec![by_differences(r, 0, (1.0 + x[0].apply("fabs")).apply("sqrt").reciprocal())]
    }),
    rule(&["elliptic"], 1, LIBRARY, |r, x| vec![by_differences(r, 0, 1.0 - x[0].apply("fabs"))]),
    rule(&["I0"], 1, LIBRARY, |_, x| vec![of_order(1, "In", x[0]).times()]),
    rule(&["I1"], 1, LIBRARY, |_, x| vec![mean_of_neighbours("In", x[0]).times()]),
    rule(&["K0"], 1, LIBRARY, |_, x| vec![(-of_order(1, "Kn", x[0])).times()]),
    rule(&["K1"], 1, LIBRARY, |_, x| vec![(-mean_of_neighbours("Kn", x[0])).times()]),
    rule(&["scaled I0"], 1, LIBRARY, |r, x| vec![(of_order(1, "In_scaled", x[0]) - sign(x[0]) * r).times()]),
    rule(&["scaled I1"], 1, LIBRARY, |r, x| vec![(mean_of_neighbours("In_scaled", x[0]) - sign(x[0]) * r).times()]),
    rule(&["scaled K0"], 1, LIBRARY, |r, x| vec![(r - of_order(1, "Kn_scaled", x[0])).times()]),
    rule(&["scaled K1"], 1, LIBRARY, |r, x| vec![(r - mean_of_neighbours("Kn_scaled", x[0])).times()]),
    rule(&["spherical j0"], 1, LIBRARY, |_, x| vec![spherical_of_order(0, x[0]).times()]),
    rule(&["spherical j1"], 1, LIBRARY, |_, x| vec![spherical_of_order(1, x[0]).times()]),
    rule(&["spherical j2"], 1, LIBRARY, |_, x| vec![spherical_of_order(2, x[0]).times()]),
    rule(&["Ai"], 2, LIBRARY, |_, x| vec![sibling("gsl_sf_airy_Ai_deriv", x).times()]),
    rule(&["Bi"], 2, LIBRARY, |_, x| vec![sibling("gsl_sf_airy_Bi_deriv", x).times()]),
    rule(&["Ai slope"], 2, LIBRARY, |_, x| vec![(x[0] * sibling("gsl_sf_airy_Ai", x)).times()]),
    rule(&["Bi slope"], 2, LIBRARY, |_, x| vec![(x[0] * sibling("gsl_sf_airy_Bi", x)).times()]),
    rule(&["elliptic with mode"], 2, LIBRARY, |r, x| vec![by_differences(r, 0, 1.0 - x[0].apply("fabs"))]),
];

/// Each rule, with the functions of GSL that have it, after `gsl_`, and the sibling that it calls.
const GSL: &[(&str, &str, &str)] = &[
    ("tgamma", "sf_gamma", ""),
    ("log gamma", "sf_lngamma", ""),
    ("reciprocal gamma", "sf_gammainv", ""),
    ("digamma", "sf_psi", ""),
    ("trigamma", "sf_psi_1", ""),
    ("polygamma", "sf_psi_n", ""),
    ("beta", "sf_beta", ""),
    ("log beta", "sf_lnbeta", ""),
    ("gamma P", "sf_gamma_inc_P", ""),
    ("gamma Q", "sf_gamma_inc_Q", ""),
    ("upper gamma", "sf_gamma_inc", ""),
    ("beta I", "sf_beta_inc", ""),
    ("erf", "sf_erf", ""),
    ("erfc", "sf_erfc", ""),
    ("log erfc", "sf_log_erfc", ""),
    ("normal Z", "sf_erf_Z ran_ugaussian_pdf", ""),
    ("normal P", "cdf_ugaussian_P", ""),
    ("normal Q", "sf_erf_Q cdf_ugaussian_Q", ""),
    ("normal P inverse", "cdf_ugaussian_Pinv", ""),
    ("normal Q inverse", "cdf_ugaussian_Qinv", ""),
    ("dawson", "sf_dawson", ""),
    ("lambert", "sf_lambert_W0 sf_lambert_Wm1", ""),
    ("Ei", "sf_expint_Ei", ""),
    ("E1", "sf_expint_E1", ""),
    ("En", "sf_expint_En", ""),
    ("Si", "sf_Si", ""),
    ("Ci", "sf_Ci", ""),
    ("zeta", "sf_zeta sf_zetam1", ""),
    ("j0", "sf_bessel_J0", ""),
    ("j1", "sf_bessel_J1", ""),
    ("jn", "sf_bessel_Jn", ""),
    ("y0", "sf_bessel_Y0", ""),
    ("y1", "sf_bessel_Y1", ""),
    ("yn", "sf_bessel_Yn", ""),
    ("cylinder", "sf_bessel_Jnu sf_bessel_Ynu", ""),
    ("cylinder I", "sf_bessel_In sf_bessel_Inu", ""),
    ("cylinder K", "sf_bessel_Kn sf_bessel_Knu", ""),
    ("scaled I", "sf_bessel_In_scaled sf_bessel_Inu_scaled", ""),
    ("scaled K", "sf_bessel_Kn_scaled sf_bessel_Knu_scaled", ""),
    ("I0", "sf_bessel_I0", "sf_bessel_In"),
    ("I1", "sf_bessel_I1", "sf_bessel_In"),
    ("K0", "sf_bessel_K0", "sf_bessel_Kn"),
    ("K1", "sf_bessel_K1", "sf_bessel_Kn"),
    ("scaled I0", "sf_bessel_I0_scaled", "sf_bessel_In_scaled"),
    ("scaled I1", "sf_bessel_I1_scaled", "sf_bessel_In_scaled"),
    ("scaled K0", "sf_bessel_K0_scaled", "sf_bessel_Kn_scaled"),
    ("scaled K1", "sf_bessel_K1_scaled", "sf_bessel_Kn_scaled"),
    ("spherical", "sf_bessel_jl sf_bessel_yl", ""),
    ("spherical j0", "sf_bessel_j0", "sf_bessel_jl"),
    ("spherical j1", "sf_bessel_j1", "sf_bessel_jl"),
    ("spherical j2", "sf_bessel_j2", "sf_bessel_jl"),
    ("legendre", "sf_legendre_Pl", ""),
    ("Ai", "sf_airy_Ai", "sf_airy_Ai_deriv"),
    ("Bi", "sf_airy_Bi", "sf_airy_Bi_deriv"),
    ("Ai slope", "sf_airy_Ai_deriv", "sf_airy_Ai"),
    ("Bi slope", "sf_airy_Bi_deriv", "sf_airy_Bi"),
    ("elliptic with mode", "sf_ellint_Kcomp sf_ellint_Ecomp", ""),
    ("exp", "sf_exp", ""),
    ("log", "sf_log sf_log_abs", ""),
    ("sin", "sf_sin", ""),
    ("cos", "sf_cos", ""),
    ("log1p", "log1p sf_log_1plusx", ""),
    ("expm1", "expm1 sf_expm1", ""),
    ("hypot", "hypot sf_hypot", ""),
    ("asinh", "asinh", ""),
    ("acosh", "acosh", ""),
    ("atanh", "atanh", ""),
    ("powi", "pow_int sf_pow_int", ""),
];

/// The same for names in `boost::math`. Overloads differ in their number of operands.
const BOOST: &[(&str, &str)] = &[
    ("tgamma", "tgamma"),
    ("upper gamma", "tgamma"),
    ("lower gamma", "tgamma_lower"),
    ("log gamma", "lgamma"),
    ("digamma", "digamma"),
    ("trigamma", "trigamma"),
    ("polygamma", "polygamma"),
    ("beta", "beta"),
    ("gamma P", "gamma_p"),
    ("gamma Q", "gamma_q"),
    ("beta I", "ibeta"),
    ("beta Ic", "ibetac"),
    ("erf", "erf"),
    ("erfc", "erfc"),
    ("erf inverse", "erf_inv"),
    ("erfc inverse", "erfc_inv"),
    ("lambert", "lambert_w0 lambert_wm1"),
    ("Ei", "expint"),
    ("En", "expint"),
    ("zeta", "zeta"),
    ("cylinder", "cyl_bessel_j cyl_neumann"),
    ("cylinder I", "cyl_bessel_i"),
    ("cylinder K", "cyl_bessel_k"),
    ("spherical", "sph_bessel sph_neumann"),
    ("airy", "airy_ai airy_bi airy_ai_prime airy_bi_prime"),
    ("elliptic", "ellint_1 ellint_2"),
    ("log1p", "log1p"),
    ("expm1", "expm1"),
    ("hypot", "hypot"),
    ("cbrt", "cbrt"),
    ("asinh", "asinh"),
    ("acosh", "acosh"),
    ("atanh", "atanh"),
];

pub fn named(name: &str) -> Option<&'static Rule> {
    RULES.iter().find(|rule| rule.name() == name).or_else(|| find(name))
}

/// The rule of a function of GSL, and the sibling that it needs.
pub fn of_gsl(symbol: &str) -> Option<(&'static Rule, Option<String>)> {
    let name = symbol.strip_prefix("gsl_")?;
    let (rule, _, sibling) = GSL.iter().find(|row| row.1.split(' ').any(|known| known == name))?;
    Some((named(rule)?, (!sibling.is_empty()).then(|| format!("gsl_{sibling}"))))
}

/// Operands of mixed formats are left to the function's own code, which calls one without them.
pub fn of_boost(name: &str, parameters: &[Type], result: Type) -> Option<&'static Rule> {
    let is_uniform = parameters.iter().all(|&ty| ty == result || ty.is_integer()) && parameters.last() == Some(&result);
    let rows = BOOST.iter().filter(|row| is_uniform && row.1.split(' ').any(|known| known == name));
    rows.filter_map(|row| named(row.0)).find(|rule| rule.fits(parameters, result))
}

impl<'a> Expression<'a> {
    fn reciprocal(self) -> Self {
        1.0 / self
    }

    /// An order or a shape, which may be an integer, in the format of this.
    fn real(self, number: Expression) -> Self {
        let (value, ty) = (number.value, self.value.ty());
        self.with(if value.ty() == ty { value } else { self.builder.cast(Op::SIToFP, value, ty) })
    }

    /// The call that this is the result of, with another value for one operand.
    fn again(self, index: u32, operand: Value) -> Self {
        self.with(self.builder.copy(self.value, |at, old| if at == index { operand } else { old }))
    }
}

fn digamma(x: Expression) -> Expression {
    x.library("digamma", &[])
}

pub(super) fn normal_density(x: Expression) -> Expression {
    bell(x * FRAC_1_SQRT_2) * (0.5 * FRAC_1_SQRT_2)
}

/// The slope by one operand, from differences of the sixth order. The function is smooth within `reach` of the point.
/// That loses about a quarter of the digits.
fn by_differences<'a>(r: Expression<'a>, index: u32, reach: Expression<'a>) -> Partial {
    let x = r.with(r.value.operand(index));
    let share = if r.value.ty().float_kind() == Some(FloatKind::Float) { 0.05 } else { 0.004 };
    let step = reach.at_most(1.0) * share;
    let across = |steps: f64| r.again(index, (x + step * steps).value) - r.again(index, (x - step * steps).value);
    ((45.0 * across(1.0) - 9.0 * across(2.0) + across(3.0)) / (60.0 * step)).times()
}

/// For a parameter that is positive.
fn by_shape(r: Expression, index: u32) -> Partial {
    let shape = r.with(r.value.operand(index));
    if shape.value.ty().is_integer() || shape.value.is_constant() {
        return Partial::Zero;
    }
    by_differences(r, index, shape.apply("fabs").nonzero())
}

/// The same function, with an order that is greater by `step`.
fn neighbour<'a>(r: Expression<'a>, step: i64, order: Expression<'a>) -> Expression<'a> {
    let (builder, ty) = (r.builder, order.value.ty());
    r.again(
        0,
        if ty.is_integer() {
            builder.binary(Op::Add, order.value, ty.integer(step))
        } else {
            (order + step as f64).value
        },
    )
}

/// The slope of a Bessel function: its order times `r / x`, and its next neighbour with this sign.
fn from_higher<'a>(r: Expression<'a>, x: &[Expression<'a>], sign: f64) -> Expression<'a> {
    // A whole order has both neighbours, whose mean is smooth at zero too.
    if x[0].value.ty().is_integer() && super::Rule::of(r.value).is_some_and(|rule| !rule.name().ends_with('K')) {
        return 0.5 * (neighbour(r, -1, x[0]) + sign * neighbour(r, 1, x[0]));
    }
    let (order, at_zero) = (r.real(x[0]), x[1].is(0.0));
    let limit = r.constant(0.0).unless(order.is(1.0), r.constant(0.5));
    (order * r / x[1].nonzero()).unless(at_zero, limit) + sign * neighbour(r, 1, x[0])
}

/// The slope from the neighbours of an order. That of -1 has the weight zero.
fn between<'a>(order: Expression<'a>, lower: Expression<'a>, higher: Expression<'a>) -> Expression<'a> {
    (order * lower - (order + 1.0) * higher) / (2.0 * order + 1.0)
}

fn spherical<'a>(r: Expression<'a>, order: Expression<'a>) -> Expression<'a> {
    let (builder, whole) = (r.builder, order.value);
    let step = builder.resize_unsigned(builder.is_nonzero(whole), whole.ty());
    between(r.real(order), r.again(0, builder.binary(Op::Sub, whole, step)), neighbour(r, 1, order))
}

fn spherical_of_order(order: i64, x: Expression) -> Expression {
    between(x.constant(order as f64), of_order((order - 1).max(0), "jl", x), of_order(order + 1, "jl", x))
}

fn sibling<'a>(symbol: &str, operands: &[Expression<'a>]) -> Expression<'a> {
    let (first, arguments) = (operands[0], Vec::from_iter(operands.iter().map(|operand| operand.value)));
    let module = first.builder.module;
    let callee = module.declare(symbol, FloatKind::Double.ty(module).function(&types_of(&arguments)));
    let call = first.builder.call(callee, &arguments);
    call.mark_pure();
    first.with(call)
}

fn of_order<'a>(order: i64, kind: &str, x: Expression<'a>) -> Expression<'a> {
    sibling(&format!("gsl_sf_bessel_{kind}"), &[x.with(x.builder.module.integer(32).integer(order)), x])
}

fn mean_of_neighbours<'a>(kind: &str, x: Expression<'a>) -> Expression<'a> {
    0.5 * (of_order(0, kind, x) + of_order(2, kind, x))
}

/// The function is smooth at the poles of gamma, which the reflection shows.
fn reciprocal_gamma<'a>(r: Expression<'a>, x: Expression<'a>) -> Expression<'a> {
    let is_reflected = x.is_below(0.5);
    let (positive, angle) = (x.unless(is_reflected, 1.0 - x), PI * x);
    let bracket = angle.apply("cos") - digamma(positive) * angle.apply("sin") / PI;
    let gamma = x.constant(1.0).unless(is_reflected, positive).library("tgamma", &[]);
    (-(digamma(positive) * r)).unless(is_reflected, gamma * bracket)
}

fn log_beta<'a>(x: &[Expression<'a>]) -> [Expression<'a>; 2] {
    let [a, b] = [x[0], x[1]].map(|shape| x[1].real(shape));
    [digamma(a) - digamma(a + b), digamma(b) - digamma(a + b)]
}

/// libm's would change `signgam`.
fn log_gamma(x: Expression) -> Expression {
    x.library("log_gamma", &[])
}

/// `power * log(x)`, which is zero for a power of zero.
fn log_power<'a>(x: Expression<'a>, power: Expression<'a>) -> Expression<'a> {
    power * x.raised_where(x.builder.binary(Op::And, power.is(0.0), x.is(0.0))).apply("log")
}

fn gamma_density<'a>(r: Expression<'a>, x: &[Expression<'a>], is_regularised: bool) -> Expression<'a> {
    let shape = r.real(x[0]);
    let logarithm = log_power(x[1], shape - 1.0) - x[1];
    if is_regularised { logarithm - log_gamma(shape) } else { logarithm }.apply("exp")
}

fn beta_density<'a>(r: Expression<'a>, x: &[Expression<'a>]) -> Expression<'a> {
    let [a, b] = [x[0], x[1]].map(|shape| r.real(shape));
    let scale = log_gamma(a + b) - log_gamma(a) - log_gamma(b);
    (log_power(x[2], a - 1.0) + log_power(1.0 - x[2], b - 1.0) + scale).apply("exp")
}

fn exponential_integral<'a>(r: Expression<'a>, x: &[Expression<'a>]) -> Expression<'a> {
    let (builder, order) = (r.builder, x[0].value);
    let step = builder.resize_unsigned(builder.is_nonzero(order), order.ty());
    let lower = r.again(0, builder.binary(Op::Sub, order, step));
    -lower.unless(builder.is_zero(order), r + r / x[1].nonzero())
}

fn sine_ratio(x: Expression) -> Expression {
    let is_small = x.apply("fabs").is_below(1e-4);
    (x.apply("sin") / x.raised_where(is_small)).unless(is_small, 1.0 - x * x / 6.0)
}
