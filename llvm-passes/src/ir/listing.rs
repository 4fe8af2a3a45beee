//! Short text for values and blocks, for the listings of the phases.

use super::{Block, Value};

impl Value {
    /// As it is written where it is an operand: `%x`, `%3`, `@table` or `1.5`.
    pub fn label(self) -> String {
        let name = self.name();
        if !name.is_empty() {
            return format!("{}{name}", if self.is_local() { '%' } else { '@' });
        }
        if let Some(number) = self.as_float() {
            return format!("{number:?}");
        }
        let text = self.to_string();
        match text.split_once(" = ").filter(|_| self.is_instruction()) {
            Some((label, _)) => label.to_owned(),
            None => text.trim_start_matches(&self.ty().to_string()).trim().to_owned(),
        }
    }

    /// An instruction on one line, without its alignment, attributes and metadata.
    pub fn line(self) -> String {
        let mut text = self.to_string().split_whitespace().collect::<Vec<_>>().join(" ");
        for tail in [", align ", ", !", " #"] {
            text.truncate(text.find(tail).unwrap_or(text.len()));
        }
        text
    }
}

impl Block {
    /// Its name, or the number by which branches know it.
    pub fn label(self) -> String {
        match self.value().name() {
            name if !name.is_empty() => name,
            _ if self == self.function().entry() => "entry".to_owned(),
            _ => self.value().to_string().split(':').next().unwrap_or_default().to_owned(),
        }
    }
}
