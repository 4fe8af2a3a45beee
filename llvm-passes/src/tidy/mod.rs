//! Passes over finished derivatives.

mod chopping;
mod deep_recursion;
mod jamming;
mod large_variables;
mod many_streams;
mod masks;
mod passing;
mod plain;
mod side_cells;
mod streams;

use chopping::chop_huge_blocks;
use deep_recursion::grow_stack_in_recursion;
use jamming::jam_sums;
use large_variables::move_large_variables;
use many_streams::version_many_streams;
use masks::mask_fixed_guards;
use passing::pass_through_memory;
use streams::separate_streams;

use crate::ir::{Analyses, Function, Optimiser};
use crate::known::marks::GENERATED;
use crate::model::limits::{LARGEST_CLEANED, LARGEST_UNROLLED_DERIVATIVE};
use crate::model::{Diagnostic, Form, internal};
use crate::runtime;

/// The host's inliner and scalar passes have run already. Its vectorisers are still to come.
const CLEAN_UP: &str = "sroa<modify-cfg>,early-cse<memssa>,simplifycfg,instcombine<no-verify-fixpoint>,adce,\
    loop-mssa(loop-rotate,licm,simple-loop-unswitch<nontrivial>),simplifycfg,instcombine<no-verify-fixpoint>,\
    loop(loop-idiom,indvars,loop-deletion),gvn,dse,loop-mssa(licm),adce,simplifycfg,instcombine<no-verify-fixpoint>";
const QUICK_CLEAN_UP: &str = "sroa<modify-cfg>,early-cse,adce,simplifycfg";
const SCALARISE: &str = "sroa<modify-cfg>,scalarizer<load-store>,";

pub struct Tidying {
    /// A plain derivative is code for another to differentiate, so it is only cleaned up.
    pub is_plain: bool,
    /// Whether the directions of a width become scalars, so that loops vectorise along their arrays.
    pub scalarises: bool,
    pub separates_streams: bool,
    pub chops: bool,
}

impl Tidying {
    pub fn of(form: Form) -> Self {
        Self { is_plain: form.is_plain, scalarises: false, separates_streams: false, chops: false }
    }

    /// The first function is the derivative that was asked for.
    pub fn run(&self, mut functions: Vec<Function>) -> Result<Vec<Function>, Diagnostic> {
        functions.extend(pass_through_memory(&functions));
        if self.is_plain {
            return self.clean_up(&functions).map(|()| functions);
        }
        grow_stack_in_recursion(&mut functions);
        self.clean_up(&functions)?;
        let optimiser = Optimiser::new(functions[0].module());
        let size: usize = functions.iter().map(|function| function.instructions().len()).sum();
        for &function in &functions {
            if self.separates_streams && is_small(function) {
                jam_sums(function, &optimiser);
                version_many_streams(function, &optimiser);
                separate_streams(function, &optimiser);
                mask_fixed_guards(function);
            }
            if size > LARGEST_UNROLLED_DERIVATIVE {
                for shape in Analyses::of(function).innermost_loops() {
                    shape.latch.terminator().forbid_unrolling();
                }
            }
            move_large_variables(function);
            if self.chops {
                chop_huge_blocks(function);
            }
        }
        Ok(functions)
    }

    /// Verifies the functions, and runs LLVM's scalar passes.
    pub fn clean_up(&self, functions: &[Function]) -> Result<(), Diagnostic> {
        let optimiser = Optimiser::new(functions[0].module());
        if self.is_plain {
            functions.iter().copied().try_for_each(plain::detach_from_runtime)?;
        } else {
            functions[0].set_text_attribute(GENERATED, "");
        }
        let mut sites = side_cells::Sites::default();
        for &function in functions {
            function.verify().map_err(|fault| internal(&fault))?;
            if is_small(function) {
                runtime::inline_into(function, Some(side_cells::LOOKUP));
                sites.hoist_lookups(function, &optimiser);
            } else {
                side_cells::keep_out_of_line(function);
            }
            runtime::inline_into(function, None);
            let first = if self.scalarises { SCALARISE } else { "" };
            optimiser.run(function, &[first, if is_small(function) { CLEAN_UP } else { QUICK_CLEAN_UP }].concat());
        }
        Ok(())
    }
}

fn is_small(function: Function) -> bool {
    function.instructions().len() < LARGEST_CLEANED && !function.has_attribute("optnone")
}
