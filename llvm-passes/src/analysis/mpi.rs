//! The MPI calls that would lose a derivative, or take one that was meant for another call.

use super::ruled::Outline;
use super::{Action, Analysis, Origin};
use crate::ir::Value;
use crate::known::mpi::{
    Contents, Datatype, POINT_TO_POINT, POLLING, Routine, SHARED_WINDOWS, has_derivative, is_one_sided,
};
use crate::model::Diagnostic;

/// Positions among the parameters of the rules in `runtime/models/mpi_rules.h`.
const NAME: usize = 4;
const DATATYPE: usize = 5;

/// The routine that a ruled call is a part of.
pub fn routine_of(outline: &Outline) -> Option<String> {
    let is_mpi = outline.rule.is_remote && outline.rule.name.starts_with("mpi_");
    let model = is_mpi.then(|| outline.argument(NAME).as_text()).flatten()?;
    Some(model[model.find("MPI_")?..].to_owned())
}

fn contents_of(outline: &Outline) -> Option<Contents> {
    Some(Datatype::of(outline.argument(DATATYPE))?.contents)
}

/// For a call that active data reaches, if it is of an MPI routine that was left as it is.
pub fn unmodelled(call: Value, name: &str) -> Option<Diagnostic> {
    let lower_case = name.to_lowercase();
    if !lower_case.trim_start_matches('p').starts_with("mpi_") {
        return None;
    }
    let (what, fix) = match Routine::named(name) {
        None => (
            ", which has no derivative",
            "use MPI's plain sends, receives and collectives; if it needs none, use __adjoin_call_inactive",
        ),
        Some(Routine { operation: Some(at), .. })
            if call.arguments().get(*at as usize).is_some_and(|&op| !has_derivative(op)) =>
        {
            (
                ", whose operation is not plainly MPI_SUM, MPI_MIN or MPI_MAX",
                "name one of those in the call, or gather the operands and combine them yourself",
            )
        }
        Some(_) => (
            ", whose datatype is not plainly Open MPI's MPI_DOUBLE or MPI_FLOAT",
            "name the datatype in the call, and copy the floats of a derived one into an array",
        ),
    };
    Some(Diagnostic::unsupported(format!("active data reaches `{name}`{what}"), fix))
}

impl Analysis {
    /// A window's memory may be any that the function did not make, and MPI's calls order the other ranks' use of it.
    fn refuse_shared_windows(&self) -> Result<(), Diagnostic> {
        let is_used = |name: &&str| self.program.module.function(name).is_some_and(|callee| callee.value().is_used());
        let Some(window) = SHARED_WINDOWS.into_iter().find(is_used) else { return Ok(()) };
        if !self.outlines.iter().any(|outline| routine_of(outline).is_some()) {
            return Ok(());
        }
        let may_be_window = |object| {
            let origin = self.points_to.origin(object);
            !origin.is_own() && !origin.is_shadowed_by_caller() && !matches!(origin, Origin::Global(_))
        };
        for &step in &self.steps {
            let Some(written) = self.points_to.accesses(step).1 else { continue };
            if written.objects().any(may_be_window) && !self.varied_at(&written).is_empty() {
                let cause = format!(
                    "active data is stored in memory that may be a window of `{window}`, for another rank to read"
                );
                let fix = "send it in a message, or if that memory is no window, pass it with a shadow";
                return Err(self.program.locate(Diagnostic::unsupported(cause, fix), step.instruction));
            }
        }
        Ok(())
    }

    pub(super) fn refuse_lost_messages(&self) -> Result<(), Diagnostic> {
        self.refuse_shared_windows()?;
        let mut sends_floats = false;
        for outline in self.outlines.iter() {
            let Some(routine) = routine_of(outline) else { continue };
            let contents = contents_of(outline);
            sends_floats |= matches!(contents, Some(Contents::Floats(_))) && POINT_TO_POINT.contains(&routine.as_str());
            let holds_floats = |&ghost| !self.varied_at(&self.ghost_access(ghost)).is_empty();
            if contents == Some(Contents::Bytes) && outline.ghosts.iter().any(holds_floats) {
                let cause = format!("`{routine}` takes active floats as bytes");
                let fix = "send them as MPI_DOUBLE or MPI_FLOAT, in a message of their own";
                return Err(self.program.locate(Diagnostic::unsupported(cause, fix), outline.call));
            }
        }
        let requests = self.program.module.global("__adjoin_mpi_requests");
        let requests = requests.and_then(|global| self.points_to.find(Origin::Global(global)));
        // From the end, since a call that polls says more than the one that started its request.
        for step in self.steps.iter().rev().filter(|step| matches!(step.action, Action::Unknown)) {
            let call = step.instruction;
            let Some(name) = call.callee().map(|callee| callee.name()) else { continue };
            let takes_request = requests.is_some_and(|requests| {
                let given = call.arguments().into_iter().flat_map(|argument| self.points_to.objects_of(argument));
                self.points_to.reachable_from(given).contains(&requests)
            });
            let is_polling = POLLING.contains(&name.as_str());
            // MPI's other routines keep no request, though they may be given the struct that holds one.
            let refusal = if (takes_request && !name.starts_with("MPI_"))
                || (is_polling && (takes_request || sends_floats))
            {
                Diagnostic::unsupported(
                    format!(
                        "`{}` may be given the request of a message that is differentiated",
                        crate::ir::demangle(&name)
                    ),
                    "complete the request with MPI_Wait or MPI_Waitall",
                )
            } else if sends_floats && POINT_TO_POINT.contains(&name.as_str()) {
                Diagnostic::unsupported(
                    format!("`{name}` has no derivative here, and could meet a message that has one"),
                    "use MPI_Send, MPI_Recv, MPI_Sendrecv, MPI_Isend or MPI_Irecv, and name a predefined datatype in the call",
                )
            } else if is_one_sided(&name) {
                Diagnostic::unsupported(
                    format!("`{name}` has no derivative, and may reach active data on another rank"),
                    "use MPI's sends, receives and collectives; if the window holds only constants, use __adjoin_call_inactive",
                )
            } else {
                continue;
            };
            return Err(self.program.locate(refusal, call));
        }
        Ok(())
    }
}
