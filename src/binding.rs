//! Builds a shared library through which another language calls a function and its derivatives.

use std::ffi::OsString;

use adjoin_passes::{Activity, Diagnostic, Element, Mode, Request, Schedule};
use inkwell::targets::FileType;
use inkwell::values::GlobalValue;

use crate::access::read_only_parameters;
use crate::emit::link_shared;
use crate::error::{Error, Result};
use crate::jit::{add_entry_by_address, require_plain_signature};
use crate::llvm::{self, Machine};
use crate::module::{Derivative, Module, Role};
use crate::signature::{Function, Type};
use crate::vector_math::offer_vector_forms;

const HALF_ENTRIES: [&str; 2] = ["adjoin_call_start", "adjoin_call_finish"];
const FREE_TAPE: &str = "__adjoin_free_tape";

/// A variable that the host language sets, for code that calls back.
const CALLBACKS: &str = "adjoin_callbacks";
const KEEPS_STATE: &str = "adjoin_keeps_state";

/// A function and its derivatives, behind entries that all have the type `bool (void **addresses)`.
///
/// The entries are `adjoin_call_primal`, `adjoin_call_reverse` and `adjoin_call_forward`. Each takes the address of
/// every argument that [`Request`] lists, whether that is a number or an array, and then the address for the result.
/// It returns false if the function threw an exception or panicked. The library defines `adjoin_keeps_state` if two
/// calls at once might race, since it has a variable or links other libraries.
///
/// It may also have `adjoin_call_start` and `adjoin_call_finish`, for the halves that [`Module::split`] describes, with
/// `__adjoin_free_tape`. Their arrays must be left alone between the two, and a tape serves once.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Binding {
    /// The contents of the shared library.
    pub library: Vec<u8>,
    /// The original function.
    pub function: Function,
    /// What each parameter points to.
    pub elements: Vec<Element>,
    /// For each parameter, whether the function is known never to write through it.
    pub read_only: Vec<bool>,
    /// The mode that was refused, if one was. It has no entry.
    pub refused: Option<(Mode, Diagnostic)>,
}

/// What a [`Binding`] is linked with.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Linking {
    /// More arguments for the linker's driver, such as `-lopenblas`.
    pub flags: Vec<OsString>,
    /// Whether loops may call glibc's vector math library, whose results can be 4 units off in the last place.
    pub vector_math: bool,
}

impl Module {
    /// Differentiates in both modes by the parameters that `request` does not call `Const`, and links the result.
    ///
    /// Parameters must be numbers or arrays of numbers. It is an error if both modes are refused.
    pub fn bind(mut self, request: &Request, linking: &Linking) -> Result<Binding> {
        let function = self.function(&request.function)?;
        let (derivatives, refused) = self.differentiate_both_ways(request)?;
        let any = &derivatives[0];
        let read_only = self.ir.with_dependent(|_, module| read_only_parameters(module, any))?;
        let mut entries: Vec<_> =
            derivatives.iter().map(|made| (entry_for(Some(made.request.mode)), made.function.clone())).collect();
        // A fused loop is reversed as it runs, which is cheaper than to keep its tape.
        let is_fused = any.report.loops.iter().any(|known| known.schedule == Schedule::Fused);
        if any.request.mode == Mode::Reverse && any.report.tape_slots > 0 && !is_fused {
            match self.add_halves(&any.request, true) {
                Ok(split) => entries.extend(HALF_ENTRIES.into_iter().zip([split.derivative.function, split.reverse])),
                Err(Error::Refused(_)) => {}
                Err(error) => return Err(error),
            }
        }
        // The function may itself ask for derivatives.
        self.resolve_requests(request.options)?;
        self.require_no_struct(&function)?;
        entries.push((entry_for(None), function.clone()));
        let library = self.link_entries(&entries, linking)?;
        Ok(Binding { library, function, elements: any.report.elements.clone(), read_only, refused })
    }

    /// At least one derivative, and the mode that was refused.
    pub(crate) fn differentiate_both_ways(
        &mut self,
        request: &Request,
    ) -> Result<(Vec<Derivative>, Option<RefusedMode>)> {
        let function = self.function(&request.function)?;
        let (mut derivatives, mut refused) = (Vec::new(), None);
        for mode in [Mode::Reverse, Mode::Forward] {
            match self.differentiate(&request_for(request, &function, mode)) {
                Ok(derivative) => derivatives.push(derivative),
                Err(Error::Refused(mut reasons)) => match refused {
                    None => refused = reasons.pop().map(|reason| (mode, reason)),
                    Some((_, first)) => return Err(Error::Refused(vec![first])),
                },
                Err(error) => return Err(error),
            }
        }
        // A derivative takes what its function does, and that has been bound first.
        if ![Mode::Reverse, Mode::Forward].into_iter().any(|mode| request.function.ends_with(&inner_suffix(mode))) {
            require_plain_signature(&derivatives[0])?;
        }
        Ok((derivatives, refused))
    }

    /// Adds a derivative, and gives the request by which to bind that in turn.
    pub fn request_through(&mut self, request: &Request, mode: Mode) -> Result<Request> {
        let inner = request_for(request, &self.function(&request.function)?, mode);
        let made = self.differentiate(&Request { name: inner.function.clone() + &inner_suffix(mode), ..inner })?;
        let activity = |role| match role {
            Role::Primal(index) | Role::Shadow(index) if !made.has_shadow(index) => Activity::Const,
            _ => Activity::Dup,
        };
        let activities = made.roles().into_iter().map(activity).collect();
        Ok(Request { function: made.function.symbol.clone(), activities, ..request.clone() })
    }

    /// The callee would get a copy of its shadow too, and the caller no gradient.
    fn require_no_struct(&self, primal: &Function) -> Result<()> {
        self.ir.with_dependent(|_, module| {
            let function = module.get_function(&primal.symbol).expect("the function was found in this module");
            let Some(at) = (0..function.count_params()).find(|&at| llvm::is_by_value(function, at)) else {
                return Ok(());
            };
            let (what, ir) = (primal.describe_parameter(at as usize), "struct by value".to_owned());
            Err(Error::UnsupportedType { what, ir, limit: "cannot be passed as plain numbers" })
        })
    }

    /// Drops the functions that one does not reach, whose requests need not be served.
    pub(crate) fn keep_only_callees_of(&self, root: &Function) -> Result<()> {
        let pipeline = format!("internalize<preserve-gv={};preserve-gv={CALLBACKS}>,globaldce", root.symbol);
        self.ir.with_dependent(|_, module| Machine::for_host(module)?.run_passes(module, &pipeline))
    }

    pub(crate) fn link_entries(&self, entries: &[(&str, Function)], linking: &Linking) -> Result<Vec<u8>> {
        self.ir.with_dependent(|_, module| {
            let machine = Machine::for_host(module)?;
            let mut exports = [FREE_TAPE, CALLBACKS].map(|name| format!("preserve-gv={name}")).to_vec();
            for (entry, callee) in entries {
                let callee = module.get_function(&callee.symbol).expect("it was found in this module, or added to it");
                add_entry_by_address(module, entry, callee);
                exports.push(format!("preserve-gv={entry}"));
            }
            module.strip_debug_info();
            machine.run_passes(module, &format!("internalize<{}>,globaldce", exports.join(";")))?;
            if linking.vector_math {
                offer_vector_forms(module);
            }
            machine.run_passes(module, "default<O3>")?;
            if !linking.flags.is_empty() || !self.link_flags.is_empty() || module.get_globals().any(is_users_state) {
                let byte = module.get_context().i8_type();
                module.add_global(byte, None, KEEPS_STATE).set_initializer(&byte.const_zero());
            }
            link_shared(
                &machine.generate(module, FileType::Object)?,
                module,
                &[&self.link_flags[..], &linking.flags].concat(),
            )
        })
    }
}

type RefusedMode = (Mode, Diagnostic);

/// The entry of a mode's derivative, or of the function itself.
pub(crate) fn entry_for(mode: Option<Mode>) -> &'static str {
    match mode {
        None => "adjoin_call_primal",
        Some(Mode::Reverse) => "adjoin_call_reverse",
        Some(Mode::Forward) => "adjoin_call_forward",
    }
}

/// Ends the name of a derivative that is bound in turn.
fn inner_suffix(mode: Mode) -> String {
    format!(".{mode:?}")
}

fn is_users_state(global: GlobalValue) -> bool {
    let name = global.get_name().to_string_lossy();
    let is_own = ["__adjoin", "adjoin.", "llvm."].iter().any(|prefix| name.starts_with(prefix));
    !global.is_constant() && !global.is_thread_local() && !is_own
}

/// The host language names the active parameters, and each gets the activity that its type takes.
fn request_for(request: &Request, function: &Function, mode: Mode) -> Request {
    let mut activities = request.activities.clone();
    for (activity, parameter) in activities.iter_mut().zip(&function.parameters) {
        *activity = match (*activity, &parameter.kind, mode) {
            (Activity::Const, ..) | (_, Type::Integer { .. }, _) => Activity::Const,
            (_, Type::Pointer, _) | (.., Mode::Forward) => Activity::Dup,
            _ => Activity::Out,
        };
    }
    Request { name: format!("adjoin_bound_{mode:?}"), mode, activities, ..request.clone() }
}
