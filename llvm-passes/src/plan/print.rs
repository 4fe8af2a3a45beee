//! The plan as text: for each body, how its reverse gets each value, and which ways it takes.

use std::fmt::{
    Display, Formatter, {self},
};

use super::{Fate, FunctionPlan, Lifetime, Plan, Way};
use crate::prepare::{Body, Program};

impl FunctionPlan {
    fn write(&self, f: &mut Formatter, body: &Body) -> fmt::Result {
        for (&value, &fate) in &self.fates {
            let fate = match fate {
                Fate::Input => continue,
                Fate::Stored => body.cfg.scope_of(value).map_or("store once".to_owned(), |id| format!("store in {id}")),
                Fate::Recomputed => "recompute".to_owned(),
                Fate::Reloaded => "reload".to_owned(),
                Fate::Induction { id, .. } => format!("count along {id}"),
            };
            writeln!(f, "  {fate}: {}", value.line())?;
        }
        for (block, way) in &self.route.ways {
            if let Way::Choose { selector, cases } = way {
                let cases: Vec<_> = cases.iter().map(|(_, from)| from.label()).collect();
                writeln!(f, "  from {} back to {}, by {}", block.label(), cases.join(" or "), selector.label())?;
            }
        }
        for (id, reversal) in &self.reversals {
            if reversal.condition.is_some() {
                writeln!(f, "  test before {id} that its arrays are apart")?;
            }
        }
        Ok(())
    }
}

impl Plan {
    pub fn listing<'a>(&'a self, program: &'a Program) -> impl Display + 'a {
        fmt::from_fn(move |f| {
            for ((id, body), function) in program.bodies.iter_enumerated().zip(&self.functions) {
                if function.is_reversed {
                    body.write_title(f, id)?;
                    function.write(f, body)?;
                }
            }
            for (step, lifetime) in &self.lifetimes.changed {
                let change = match lifetime {
                    Lifetime::OnTape => "allocate on the tape",
                    Lifetime::Carried => "carry through replays",
                    Lifetime::NoFree => "drop",
                    Lifetime::Deferred => "defer",
                    Lifetime::Released => "leave to the runtime",
                };
                writeln!(f, "{change}: {}", step.instruction.line())?;
            }
            Ok(())
        })
    }
}
