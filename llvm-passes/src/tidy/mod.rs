//! Passes over finished derivatives.

mod chopping;
mod deep_recursion;
mod large_variables;
mod passing;
mod plain;
mod streams;

pub use chopping::chop_huge_blocks;
pub use deep_recursion::grow_stack_in_recursion;
pub use large_variables::move_large_variables;
pub use passing::pass_through_memory;
pub use streams::separate_streams;

use crate::ir::{Function, Optimiser};
use crate::known::marks::GENERATED;
use crate::model::{Diagnostic, Form, internal};
use crate::runtime;

/// The host's inliner and scalar passes have run already. Its vectorisers are still to come.
const CLEAN_UP: &str = "sroa<modify-cfg>,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,adce,\
    loop-mssa(loop-rotate,licm,simple-loop-unswitch<nontrivial>),simplifycfg,instcombine<no-verify-fixpoint>,\
    loop(loop-idiom,indvars,loop-deletion),gvn,dse,loop-mssa(licm),adce,simplifycfg,instcombine<no-verify-fixpoint>";
const QUICK_CLEAN_UP: &str = "sroa<modify-cfg>,early-cse,adce,simplifycfg";
pub const SCALARISE: &str = "sroa<modify-cfg>,scalarizer<load-store>,";
const LARGEST_CLEANED: usize = 30_000;

/// The first function is the derivative that was asked for.
pub fn finish(functions: &[Function], form: Form, first_passes: &str) -> Result<(), Diagnostic> {
    let optimiser = Optimiser::new(functions[0].module());
    if form.is_plain {
        functions.iter().copied().try_for_each(plain::detach_from_runtime)?;
    } else {
        functions[0].set_text_attribute(GENERATED, "");
    }
    for &function in functions {
        function.verify().map_err(|fault| internal(&fault))?;
        runtime::inline_into(function);
        optimiser.run(function, &[first_passes, if is_small(function) { CLEAN_UP } else { QUICK_CLEAN_UP }].concat());
    }
    Ok(())
}

pub fn is_small(function: Function) -> bool {
    function.instructions().len() < LARGEST_CLEANED && !function.has_attribute("optnone")
}
