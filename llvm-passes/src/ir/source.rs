//! Places and names in the user's source.

use std::fmt;

const MAX_NAME_LENGTH: usize = 160;

/// A place in the user's source, from debug info.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Location {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// One function on the way from a request to a fault.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    /// The demangled name.
    pub function: String,
    pub location: Option<Location>,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&shortened(&self.function))?;
        self.location.iter().try_for_each(|location| write!(f, " at {location}"))
    }
}

/// A name as messages show it. Those of templates run to thousands of characters.
pub fn shortened(name: &str) -> String {
    if let Some(scoped) = scoped_fortran_name(name) {
        return scoped;
    }
    match name.char_indices().nth(MAX_NAME_LENGTH) {
        Some((end, _)) => format!("{}...", &name[..end]),
        None => name.to_owned(),
    }
}

/// `module::name`, for flang's `_QMmodulePname`.
pub fn scoped_fortran_name(symbol: &str) -> Option<String> {
    let parts: Vec<_> = symbol.strip_prefix("_Q")?.split(char::is_uppercase).filter(|part| !part.is_empty()).collect();
    Some(parts.join("::"))
}
