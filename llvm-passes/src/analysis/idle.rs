//! Active inputs that reach no output as floats, for the diagnosis. They may still decide comparisons.

use super::flow::{Direction, Graph};
use super::{Access, Action, Analysis, Channels, ObjectId, Span};
use crate::ir::Value;
use crate::prepare::ROOT;

impl Analysis {
    pub(super) fn follow_idle_inputs(&mut self, graph: &Graph) {
        let is_input = |access: &Access| access.objects().all(|at| self.points_to.origin(at).is_shadowed_by_caller());
        let (mut unused, mut used) = (Vec::new(), Vec::<(ObjectId, Span)>::new());
        for &step in &self.steps {
            let (at, (read, written)) = (step.instruction, self.points_to.accesses(step));
            match read {
                Some(read) if matches!(step.action, Action::Load) && self.active(at).is_empty() => {
                    unused.extend((self.is_varied(at) && is_input(&read)).then_some((at, read)));
                }
                read => used.extend(read.into_iter().chain(written).filter(is_input).flat_map(|access| access.places)),
            }
        }
        let is_used = |&(object, span): &(ObjectId, Span)| used.iter().any(|at| at.0 == object && at.1.overlaps(span));
        let loads = unused.into_iter().filter(|(_, read)| !read.places.iter().any(is_used)).map(|(load, _)| load);
        let mut parameters = self.program.bodies[ROOT].function.parameters();
        parameters.retain(|&parameter| self.is_varied(parameter) && self.active(parameter).is_empty());
        let mut idle = super::Facts::default();
        for input in loads.chain(parameters) {
            idle.add(input, Channels::native(input));
        }
        graph.solve(Direction::Forward, &mut idle, &|value, channels| channels & self.varied.of(value));
        self.idle = idle;
    }

    pub fn depends_on_idle_input(&self, value: Value) -> bool {
        self.idle.of(value).intersects(Channels::FLOATS)
    }
}
