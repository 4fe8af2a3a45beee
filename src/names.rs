//! Finds the symbol that a person means by a function's name.

use adjoin_passes::{demangle, scoped_fortran_name};

use crate::error::{Error, Result};

/// The least likeness, from 0 to 1, of a name that is offered for a mistyped one.
const MIN_LIKENESS: f64 = 0.6;
const MAX_SUGGESTIONS: usize = 5;
const LIBRARY_PREFIXES: &[&str] = &["_", "operator", "std::", "core::", "alloc::"];

/// The ways to write one symbol.
struct Spellings<'a> {
    symbol: &'a str,
    /// As in the source, with any parameter types: `double geometry::area<double>(double)`.
    full: String,
    /// Without the result and the parameters: `geometry::area<double>`.
    qualified: String,
    /// Without template arguments either: `geometry::area`.
    plain: String,
    is_fortran: bool,
}

impl<'a> Spellings<'a> {
    fn new(symbol: &'a str) -> Self {
        let fortran = fortran_name(symbol);
        let full = fortran.clone().unwrap_or_else(|| demangle(symbol));
        let qualified = qualified_name(&full).to_owned();
        Self { symbol, plain: without_templates(&qualified), qualified, full, is_fortran: fortran.is_some() }
    }

    /// How loosely `name` matches, if it does. The closest matches win, so `norm` is not `std::norm`
    /// where there is also a plain `norm`.
    fn looseness(&self, name: &str) -> Option<usize> {
        let without_spaces = |text: &str| text.split_whitespace().collect::<String>();
        let wanted = if self.is_fortran { name.to_lowercase() } else { without_spaces(name) };
        let forms = [&self.full, &self.qualified, &self.plain].map(|form| without_spaces(form));
        let scoped = format!("::{wanted}");
        let whole = forms.iter().map(|form| *form == wanted);
        let last_parts = forms.iter().map(|form| form.ends_with(&scoped));
        [self.symbol == name].into_iter().chain(whole).chain(last_parts).position(|matches| matches)
    }

    fn likeness(&self, name: &str) -> f64 {
        let last_part = |name: &str| name.rsplit("::").next().unwrap_or(name).to_lowercase();
        let (wanted, actual) = (last_part(&without_templates(qualified_name(name))), last_part(&self.plain));
        let floor = if wanted.len() >= 3 && actual.starts_with(&wanted) { MIN_LIKENESS } else { 0.0 };
        strsim::normalized_damerau_levenshtein(&wanted, &actual).max(floor)
    }
}

/// The index in `symbols` of the only one that `name` stands for.
pub(crate) fn resolve(name: &str, symbols: &[&str]) -> Result<usize> {
    let spellings: Vec<_> = symbols.iter().map(|symbol| Spellings::new(symbol)).collect();
    let looseness: Vec<_> = spellings.iter().map(|spelling| spelling.looseness(name)).collect();
    let Some(closest) = looseness.iter().flatten().min().copied() else {
        return Err(Error::UnknownFunction { name: name.to_owned(), suggestions: suggestions(name, &spellings) });
    };
    let matches: Vec<_> = (0..symbols.len()).filter(|&index| looseness[index] == Some(closest)).collect();
    if let [only] = matches[..] {
        return Ok(only);
    }
    // Rust's instances of one generic function demangle alike, and differ only in their symbols.
    let candidates = matches.iter().map(|&index| format!("{}  ({})", spellings[index].full, symbols[index]));
    Err(Error::AmbiguousFunction { name: name.to_owned(), candidates: candidates.collect() })
}

/// The nearest names or, where none is near, the first few that do not look like a library's.
fn suggestions(name: &str, spellings: &[Spellings]) -> Vec<String> {
    let mut near: Vec<_> = spellings.iter().filter(|spelling| spelling.likeness(name) >= MIN_LIKENESS).collect();
    near.sort_by(|a, b| b.likeness(name).total_cmp(&a.likeness(name)));
    if near.is_empty() {
        let is_library = |name: &str| LIBRARY_PREFIXES.iter().any(|prefix| name.starts_with(prefix));
        near.extend(spellings.iter().filter(|spelling| !is_library(&spelling.full) && !is_library(&spelling.plain)));
    }
    near.iter().take(MAX_SUGGESTIONS).map(|spelling| spelling.full.clone()).collect()
}

/// A symbol's name in the source, without its parameters.
pub(crate) fn readable(symbol: &str) -> String {
    Spellings::new(symbol).qualified
}

/// A C identifier made from a function's name: `geometry::area(double)` gives `geometry_area`.
pub(crate) fn identifier(name: &str) -> String {
    let is_separator = |c: char| !c.is_ascii_alphanumeric() && c != '_';
    let words: Vec<_> = qualified_name(name).split(is_separator).filter(|word| !word.is_empty()).collect();
    let identifier = words.join("_");
    if identifier.starts_with(|c: char| c.is_ascii_digit()) { format!("_{identifier}") } else { identifier }
}

/// flang writes an external procedure as `name_`, and a module's as `_QMmodulePname`.
fn fortran_name(symbol: &str) -> Option<String> {
    let is_lower_case = !symbol.contains(char::is_uppercase);
    scoped_fortran_name(symbol).or_else(|| symbol.strip_suffix('_').filter(|_| is_lower_case).map(str::to_owned))
}

/// Cuts the parameter list from a demangled name, and the result type that templates have.
fn qualified_name(full: &str) -> &str {
    let (mut depth, mut start, mut end) = (0_usize, 0, full.len());
    for (index, c) in full.char_indices().rev() {
        match c {
            ')' | '>' => depth += 1,
            '(' | '<' => {
                depth = depth.saturating_sub(1);
                if c == '(' && depth == 0 && end == full.len() {
                    end = index;
                }
            }
            ' ' if depth == 0 && index < end && end < full.len() => {
                start = index + 1;
                break;
            }
            _ => {}
        }
    }
    &full[start..end]
}

fn without_templates(name: &str) -> String {
    let mut depth = 0_usize;
    let mut is_outside = |c: &char| {
        let before = depth;
        depth = (depth + usize::from(*c == '<')).saturating_sub(usize::from(*c == '>'));
        before == 0 && depth == 0
    };
    name.chars().filter(&mut is_outside).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SYMBOLS: &[&str] = &[
        "norm",
        "_ZSt4normIdET_RKSt7complexIS0_E",
        "_ZN8geometry4areaEd",
        "_ZN8geometry4areaEdd",
        "_ZNK5Shape6volumeEv",
        "_Z6squareIdET_S0_",
        "_ZN12_GLOBAL__N_16hiddenEd",
        "_QMphysicsPenergy",
        "daxpy_",
        "_ZN5model4loss17h0123456789abcdefE",
    ];

    #[test]
    fn each_spelling_finds_its_symbol() {
        let cases = [
            ("norm", 0),
            ("std::norm", 1),
            ("geometry::area(double)", 2),
            ("area(double,double)", 3),
            ("Shape::volume", 4),
            ("square", 5),
            ("square<double>", 5),
            ("hidden", 6),
            ("Physics::Energy", 7),
            ("energy", 7),
            ("DAXPY", 8),
            ("model::loss", 9),
            ("loss", 9),
        ];
        for (name, index) in cases {
            assert_eq!(resolve(name, SYMBOLS).unwrap(), index, "{name}");
        }
    }

    #[test]
    fn identifiers_are_valid_in_c() {
        assert_eq!(identifier("geometry::area(double)"), "geometry_area");
        assert_eq!(identifier("double square<double>(double)"), "square_double");
        assert_eq!(identifier("_Z1fd"), "_Z1fd");
        assert_eq!(identifier("2d.norm"), "_2d_norm");
    }
}
