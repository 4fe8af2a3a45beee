//! The prepared program as text. Later phases add their own remarks to this listing.

use std::fmt::{
    Display, Formatter, {self},
};

use super::{Body, BodyId, Program};
use crate::ir::Value;

impl Body {
    pub fn write_title(&self, f: &mut Formatter, id: BodyId) -> fmt::Result {
        let parameters: Vec<_> = self.function.parameters().iter().map(Value::to_string).collect();
        let inactive = if self.is_inactive { ", inside an inactive call" } else { "" };
        writeln!(f, "{id}: {}({}){inactive}", self.name, parameters.join(", "))
    }

    /// Lists the live blocks. `write` writes each instruction.
    pub fn write_blocks(&self, f: &mut Formatter, write: &dyn Fn(&mut Formatter, Value) -> fmt::Result) -> fmt::Result {
        for &block in &self.cfg.blocks {
            let header = self.cfg.loop_headed_by(block).map_or(String::new(), |id| format!("  ; {id}"));
            writeln!(f, "  {}:{header}", block.label())?;
            for instruction in block.instructions() {
                write(f, instruction)?;
            }
        }
        Ok(())
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for (id, body) in self.bodies.iter_enumerated() {
            body.write_title(f, id)?;
            body.write_blocks(f, &|f, at| writeln!(f, "    {}", at.line()))?;
        }
        Ok(())
    }
}
