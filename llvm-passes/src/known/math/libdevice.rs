//! The rules of what only device code calls: libdevice's functions that libm lacks.

use std::f64::consts::PI;

use super::special::normal_density;
use super::{CHEAP, Expression, LIBRARY, One, Partial, Rule, TWO_OVER_ROOT_PI, bell, find, length, rule, steps};
use crate::ir::Function;

/// Start the names of two functions that give their first argument. `DETACHED(x)` has no derivative, and
/// `SLOPED(y, x, slope)` has that of `y + slope * x`.
pub const DETACHED: &str = "adjoin.detached";
pub const SLOPED: &str = "adjoin.sloped";

static RULES: &[Rule] = &[
    steps(&[DETACHED], 1),
    rule(&[SLOPED], 3, CHEAP, |_, x| vec![One, x[2].times()]),
    rule(&["rcp"], 1, 18, |r, _| vec![r.times().then(-r).levelling_off()]),
    rule(&["rcbrt"], 1, LIBRARY, |r, x| vec![x[0].over().then(r * (-1.0 / 3.0)).levelling_off()]),
    rule(&["sinpi"], 1, LIBRARY, |_, x| vec![(PI * x[0].library("__nv_cospi", &[])).times()]),
    rule(&["cospi"], 1, LIBRARY, |_, x| vec![(-PI * x[0].library("__nv_sinpi", &[])).times()]),
    rule(&["normcdf"], 1, LIBRARY, |_, x| vec![normal_density(x[0]).times().levelling_off()]),
    rule(&["normcdfinv"], 1, LIBRARY, |r, _| vec![normal_density(r).over()]),
    rule(&["erfinv"], 1, LIBRARY, |r, _| vec![bell(r).over()]),
    rule(&["erfcinv"], 1, LIBRARY, |r, _| vec![(-bell(r)).over()]),
    rule(&["erfcx"], 1, LIBRARY, |r, x| vec![scaled_tail(r, x[0]).times()]),
    rule(&["norm3d"], 3, LIBRARY, length),
    rule(&["norm4d"], 4, LIBRARY, length),
    rule(&["rhypot"], 2, LIBRARY, reciprocal_length),
    rule(&["rnorm3d"], 3, LIBRARY, reciprocal_length),
    rule(&["rnorm4d"], 4, LIBRARY, reciprocal_length),
    rule(&["cyl_bessel_i0"], 1, LIBRARY, |_, x| vec![x[0].library("__nv_cyl_bessel_i1", &[]).times()]),
    rule(&["cyl_bessel_i1"], 1, LIBRARY, |r, x| {
        let quotient = (r / x[0].nonzero()).unless(x[0].is(0.0), r.constant(0.5));
        vec![(x[0].library("__nv_cyl_bessel_i0", &[]) - quotient).times()]
    }),
];

/// The slope of `r = erfcx(x)`. Far out its two terms cancel, and the asymptotic series is the more precise.
fn scaled_tail<'a>(r: Expression<'a>, x: Expression<'a>) -> Expression<'a> {
    let is_far = x.is_above(if x.fraction_bits() > 23 { 64.0 } else { 8.0 });
    let reciprocal = 1.0 / x.constant(1.0).unless(is_far, x);
    let (step, peak) = (reciprocal * reciprocal, x.digits(TWO_OVER_ROOT_PI));
    let series = step * (step * (0.75 + step * (6.5625 * step + -1.875)) + -0.5);
    (2.0 * x.zero_where(is_far) * r - peak).unless(is_far, peak * series)
}

fn reciprocal_length<'a>(r: Expression<'a>, sides: &[Expression<'a>]) -> Vec<Partial> {
    sides.iter().map(|side| (side.zero_where(r.is(0.0)) * r * r).times().then(-r).levelling_off()).collect()
}

/// Arithmetic or a conversion that names its rounding has the rule of the plain one.
fn rounded(operation: &str) -> Option<&'static str> {
    Some(match operation {
        "fadd" | "dadd" => "fadd",
        "fsub" | "dsub" => "fsub",
        "fmul" | "dmul" => "fmul",
        "fdiv" | "ddiv" => "fdiv",
        "fsqrt" | "dsqrt" => "sqrt",
        "frcp" | "drcp" => "rcp",
        "frsqrt" => "rsqrt",
        "fma" | "fmaf" | "fmaf_ieee" => "fma",
        "double2float" => "fpcast",
        _ if ["int", "uint", "ll", "ull"].iter().any(|whole| operation.split('2').any(|side| side == *whole)) => {
            "floor"
        }
        _ => return None,
    })
}

pub fn rule_for(function: Function) -> Option<&'static Rule> {
    let symbol = function.name();
    let own = |name: &str| RULES.iter().find(|rule| rule.name() == name);
    let found = match symbol.strip_prefix("__nv_") {
        Some(name) => match name.rsplit_once('_') {
            Some((operation, "rn" | "rz" | "ru" | "rd")) => {
                rounded(operation).and_then(|name| own(name).or(find(name)))
            }
            _ => own(name).or_else(|| own(name.strip_suffix('f')?)),
        },
        None => [DETACHED, SLOPED].into_iter().find(|start| symbol.starts_with(start)).and_then(own),
    };
    found.filter(|rule| rule.operands == function.signature().parameters().len())
}
