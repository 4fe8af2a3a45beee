//! The names and prototypes of libm's functions. Any other name is the program's own.

use crate::ir::{FloatKind, Type};

/// Each prototype, with the functions that have it. The result comes first. `r` is the function's real type, `i` an
/// integer and `w` a `long double`.
const PROTOTYPES: [(&str, &str); 7] = [
    (
        "rr",
        "sqrt cbrt fabs exp exp2 exp10 expm1 log log2 log10 log1p significand sin cos tan asin acos atan sinh cosh \
         tanh asinh acosh atanh erf erfc lgamma tgamma j0 j1 y0 y1 floor ceil trunc round roundeven rint nearbyint logb",
    ),
    (
        "rrr",
        "fmod remainder drem hypot copysign fmax fmin fmaximum fminimum fmaximum_num fminimum_num fdim nextafter pow \
         atan2",
    ),
    ("rrrr", "fma"),
    ("rrw", "nexttoward"),
    ("rri", "ldexp scalbn scalbln"),
    ("rir", "jn yn"),
    ("ir", "ilogb lround llround lrint llrint isnan isinf finite"),
];

/// These are found only behind two underscores, where no program may have a name: in glibc, or for libdevice.
const RESERVED_PROTOTYPES: [(&str, &str); 3] = [("rr", "rsqrt"), ("rri", "powi"), ("ir", "fpclassify signbit")];

const SUFFIXES: [(&str, &[FloatKind]); 8] = [
    ("", &[FloatKind::Double]),
    ("f", &[FloatKind::Float]),
    ("l", &[FloatKind::Extended, FloatKind::Quad]),
    ("f32", &[FloatKind::Float]),
    ("f64", &[FloatKind::Double]),
    ("f32x", &[FloatKind::Double]),
    ("f64x", &[FloatKind::Extended, FloatKind::Quad]),
    ("f128", &[FloatKind::Quad]),
];

pub struct LibmRoutine<'a> {
    /// The name without what says its type.
    pub stem: &'a str,
    prototype: &'static str,
    /// The formats that its real type has on some target.
    formats: &'static [FloatKind],
}

impl<'a> LibmRoutine<'a> {
    pub fn named(symbol: &'a str) -> Option<Self> {
        let reserved = symbol.strip_prefix("__").map(|name| name.trim_start_matches('_').trim_end_matches("_finite"));
        let rows = PROTOTYPES.iter().chain(RESERVED_PROTOTYPES.iter().filter(|_| reserved.is_some()));
        SUFFIXES.iter().find_map(|&(suffix, formats)| {
            let stem = reserved.unwrap_or(symbol).strip_suffix(suffix)?;
            let &(prototype, _) = rows.clone().find(|(_, stems)| stems.split(' ').any(|known| known == stem))?;
            Some(Self { stem, prototype, formats })
        })
    }

    pub fn fits(&self, parameters: &[Type], result: Type) -> bool {
        let fits = |(letter, ty): (char, &Type)| match (letter, ty.float_kind()) {
            ('r', Some(kind)) => !ty.is_vector() && self.formats.contains(&kind),
            ('w', Some(kind)) => kind >= FloatKind::Double,
            _ => letter == 'i' && ty.is_integer(),
        };
        self.prototype.len() == 1 + parameters.len()
            && self.prototype.chars().zip([&result].into_iter().chain(parameters)).all(fits)
    }
}
