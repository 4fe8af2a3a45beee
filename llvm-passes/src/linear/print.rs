//! The linear form as text: the program, with a line `d%x = ...` for each operation. `d[%p]` is behind a shadow pointer.

use std::fmt::{
    Display, Formatter, {self},
};

use super::{Factor, Linear, Linearised, Operation, Place, Slot, Term};
use crate::analysis::Reach;
use crate::ir::Value;
use crate::prepare::{Body, Program};

impl Display for Slot {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "d{}", self.value.label())?;
        if self.shape.ty == self.value.ty() { Ok(()) } else { write!(f, " as {}", self.shape.ty) }
    }
}

impl Display for Term {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "{}", self.source)?;
        if let Some(lanes) = &self.lanes {
            let lanes: Vec<_> = lanes.iter().map(|lane| lane.map_or("_".to_owned(), |lane| lane.to_string())).collect();
            write!(f, " lanes <{}>", lanes.join(" "))?;
        }
        for factor in [self.factor, self.second] {
            match factor {
                Factor::One => {}
                Factor::MinusOne => write!(f, " * -1")?,
                Factor::Finite(value) | Factor::Any(value) => write!(f, " * {}", value.label())?,
                Factor::Over(value) => write!(f, " / {}", value.label())?,
            }
        }
        match self.mask {
            Some((condition, holds)) => write!(f, " {} {}", if holds { "if" } else { "unless" }, condition.label()),
            None => Ok(()),
        }
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let offset = if self.offset == 0 { String::new() } else { format!(" + {}", self.offset) };
        let reach = match self.reach {
            Reach::Direct => "",
            Reach::Guarded => ", if it is a shadow",
            Reach::Side => ", or in the side table",
        };
        write!(f, "d[{}{offset}{reach}]", self.shadow.label())
    }
}

fn or_zero(part: Option<impl Display>) -> String {
    part.map_or("0".to_owned(), |part| part.to_string())
}

fn joined(parts: impl IntoIterator<Item = impl Display>, between: &str) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(between)
}

impl Display for Operation {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match self {
            Self::Combine { result, terms } if terms.is_empty() => write!(f, "{result} = 0"),
            Self::Combine { result, terms } => write!(f, "{result} = {}", joined(terms, " + ")),
            Self::Load { result, place } => write!(f, "{result} = {place}"),
            Self::Store { source, place, .. } => write!(f, "{place} = {}", or_zero(*source)),
            Self::Block { kind, target, source, bytes, .. } => {
                write!(f, "{target} = {}, for each {kind} in {} bytes", or_zero(source.as_ref()), bytes.label())
            }
            Self::Call { callee, arguments, results, .. } => {
                let arguments = joined(arguments.iter().map(|term| or_zero(term.as_ref())), ", ");
                write!(f, "({}) = {callee}({arguments})", joined(results.iter().flatten(), ", "))
            }
            Self::Ruled(call) => {
                write!(f, "the rule for {}, on ({})", call.outline.rule.name, joined(call.slots(), ", "))
            }
            Self::Restore { address, old, .. } => write!(f, "restore {} from {}", address.label(), old.label()),
            Self::Undo { pushed, .. } => write!(f, "undo {}", pushed.label()),
        }
    }
}

impl Linear {
    fn write(&self, f: &mut Formatter, body: &Body) -> fmt::Result {
        let parameters = body.function.parameters();
        let shadows = self.shadowed_parameters.iter().map(|&at| format!("the shadow of {}", parameters[at].label()));
        let meanings: Vec<_> = ["the tape".to_owned(), "the frame".to_owned()].into_iter().chain(shadows).collect();
        let write = |f: &mut Formatter, at: Value| {
            for entry in self.entries_in(at.block()).iter().filter(|entry| entry.before == at) {
                writeln!(f, "      {}", entry.operation)?;
            }
            match self.extras.iter().position(|&extra| extra == at) {
                Some(index) => {
                    writeln!(f, "    {} = {}", at.label(), meanings.get(index).map_or("a shadow", String::as_str))?
                }
                None if at == self.prologue_end => {}
                None => writeln!(f, "    {}", at.line())?,
            }
            for phi in self.phis_in(at.block()).iter().filter(|phi| phi.result.value == at) {
                let terms = phi.terms.iter().map(|term| or_zero(term.as_ref()));
                writeln!(f, "      {} = phi({})", phi.result, joined(terms, ", "))?;
            }
            Ok(())
        };
        body.write_blocks(f, &write)
    }
}

impl Linearised {
    pub fn listing<'a>(&'a self, program: &'a Program) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            for ((id, body), linear) in program.bodies.iter_enumerated().zip(&self.bodies) {
                body.write_title(f, id)?;
                linear.write(f, body)?;
            }
            Ok(())
        })
    }
}
