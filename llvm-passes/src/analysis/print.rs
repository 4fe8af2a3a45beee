//! The analysis as text: each object, and then the program with what is known about each value.

use std::fmt::{
    Display, Formatter, {self},
};

use rustc_hash::FxHashMap;

use super::{Action, Analysis, Channels, ObjectId, Offsets, Origin, Span, Step, WORLD};
use crate::ir::Value;

impl Display for Offsets {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        if let Some(offset) = self.exact() {
            return write!(f, "{offset}");
        }
        let bound = |end: i64, far: i64| if end == far { String::new() } else { end.to_string() };
        write!(f, "{}..{}", bound(self.low, Self::ANY.low), bound(self.high, Self::ANY.high))?;
        match (self.stride, self.residue) {
            (1, _) => Ok(()),
            (stride, residue) if residue != 0 && self.low == Self::ANY.low => write!(f, " by {stride} from {residue}"),
            (stride, _) => write!(f, " by {stride}"),
        }
    }
}

impl Display for Channels {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let in_pieces = |kind| if self.broken().contains(Self::of(kind)) { " in pieces" } else { "" };
        let floats = self.kinds().map(|kind| format!("{kind}{}", in_pieces(kind)));
        let pointer = self.contains(Self::POINTER).then(|| "pointer".to_owned());
        f.write_str(&floats.chain(pointer).collect::<Vec<_>>().join(" or "))
    }
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        match *self {
            Self::World => f.write_str("the world"),
            Self::Exception => f.write_str("the exception"),
            Self::Private(global) => write!(f, "what only {} and its family point to", global.label()),
            Self::Token => f.write_str("a hidden address"),
            Self::Stack(site) => write!(f, "the variable {}", site.label()),
            Self::Heap(site) => write!(f, "the allocation {}", site.label()),
            Self::Global(global) => write!(f, "the global {}", global.label()),
            Self::Function(function) => write!(f, "the function {}", function.value().label()),
            Self::Constant { parameter } => write!(f, "argument {}, a constant", parameter + 1),
            Self::Shadowed { parameter, depth: 0 } => write!(f, "argument {}", parameter + 1),
            Self::Shadowed { parameter, depth } => write!(f, "argument {}, at depth {depth}", parameter + 1),
        }
    }
}

fn listed(cells: impl Iterator<Item = (Span, Channels)>) -> String {
    cells.map(|(span, channel)| format!("{channel} at {}", span.at)).collect::<Vec<_>>().join(", ")
}

impl Analysis {
    fn write_object(&self, f: &mut Formatter, object: ObjectId) -> fmt::Result {
        let known = &self.points_to.objects[object];
        let [varied, useful, demanded] =
            [&self.varied, &self.useful, &self.demanded].map(|facts| listed(facts.cells(object)));
        if matches!(known.origin, Origin::Exception | Origin::Token | Origin::Function(_))
            || (object == WORLD && varied.is_empty())
        {
            return Ok(());
        }
        let storage = match self.is_shadowed(object) {
            true => ", with a shadow",
            false if self.holds_derivatives(object) => ", in the side table",
            false => "",
        };
        writeln!(f, "{object}: {}{storage}", known.origin)?;
        for cell in known.cells.iter() {
            let held: Vec<_> = cell.fact.objects().map(|held| held.to_string()).collect();
            writeln!(f, "  points to {} from {}", held.join(" or "), cell.span.at)?;
        }
        for (fact, cells) in [("varied", varied), ("useful", useful), ("demanded", demanded)] {
            if !cells.is_empty() {
                writeln!(f, "  {fact}: {cells}")?;
            }
        }
        for suspect in self.suspects.get(&object).into_iter().flatten() {
            writeln!(f, "  tested not to be {suspect}")?;
        }
        Ok(())
    }

    fn facts_about(&self, value: Value, action: Option<Action>) -> Vec<String> {
        let mut facts = Vec::new();
        match action {
            Some(Action::Call(callee)) => facts.push(format!("calls {callee}")),
            Some(Action::Ruled) => facts.push("has a supplied rule".to_owned()),
            Some(Action::Unknown) => facts.push("unseen code".to_owned()),
            _ => {}
        }
        if !self.active(value).is_empty() {
            facts.push(format!("active {}", self.active(value)));
        } else if self.is_varied(value) {
            facts.push("varied".to_owned());
        }
        // Any wide integer might be an address.
        let targets = self.points_to.of(value).filter(|_| value.ty().scalar().is_pointer() || self.needs_shadow(value));
        if let Some(targets) = targets {
            let places: Vec<_> = targets.iter().map(|(object, at)| format!("{object} + {at}")).collect();
            facts.push(format!("-> {}", places.join(" or ")));
        }
        if self.needs_shadow(value) {
            facts.push("needs a shadow".to_owned());
        }
        facts
    }
}

impl Display for Analysis {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        for object in self.points_to.objects.indices() {
            self.write_object(f, object)?;
        }
        let actions: FxHashMap<_, _> =
            self.steps.iter().map(|&Step { instruction, action, .. }| (instruction, action)).collect();
        for (id, body) in self.program.bodies.iter_enumerated() {
            body.write_title(f, id)?;
            for parameter in body.function.parameters() {
                let facts = self.facts_about(parameter, None);
                if !facts.is_empty() {
                    writeln!(f, "  {}  ; {}", parameter.label(), facts.join(", "))?;
                }
            }
            body.write_blocks(f, &|f, at| match self.facts_about(at, actions.get(&at).copied()) {
                facts if facts.is_empty() => writeln!(f, "    {}", at.line()),
                facts => writeln!(f, "    {}  ; {}", at.line(), facts.join(", ")),
            })?;
        }
        Ok(())
    }
}
