//! The plugin: what the engine does at each stage of a host compiler's pipeline.

use super::fields::sparse_calls;
use super::resolve::{Outcome, read_declarations, resolve};
use super::settings::Settings;
use crate::device;
use crate::ir::{LLVM_MAJOR, Module, PluginInfo, Stage, host_major_version};
use crate::known::declared::{inactive, libraries, registry};
use crate::known::requests::{descriptors, markers, pairs, pending_calls};
use crate::model::{Diagnostic, Form, Options, Report};
use crate::prepare::{fortran, pin_equalities, shortcuts};

/// Set in the environment of a compiler whose machine code no link will use.
pub const LINK_FOLLOWS: &str = "ADJOIN_LINK_FOLLOWS";

/// The symbol that clang, opt, lld and rustc look for in a pass plugin.
#[expect(unsafe_code, reason = "the host finds it by this name, which nothing else in the process has")]
#[unsafe(no_mangle)]
pub extern "C" fn llvmGetPassPluginInfo() -> PluginInfo {
    require_own_llvm();
    start_logging();
    PluginInfo::new(run)
}

/// In any other, even reporting an error through the host would crash.
fn require_own_llvm() {
    let host = host_major_version();
    if host != Some(LLVM_MAJOR) {
        let host = host.map_or("an LLVM before 16".to_owned(), |major| format!("LLVM {major}"));
        eprintln!(
            "error: adjoin: this plugin is for LLVM {LLVM_MAJOR}, and the program that loads it has {host}\n  \
             fix: take the flags from `adjoin flags clang --compiler COMPILER`, which finds a way for that compiler"
        );
        std::process::exit(1);
    }
}

/// Sends the engine's log to standard error, at the level in `ADJOIN_LOG`.
pub fn start_logging() {
    let settings = env_logger::Env::new().filter_or("ADJOIN_LOG", "off");
    // A host may ask for the plugin twice.
    _ = env_logger::Builder::from_env(settings).format_level(false).try_init();
}

extern "C" fn run(module: Module, stage: Stage) -> bool {
    // The IR for the link is already in the object, and `adjoin cc` will use only that.
    let is_spare = module.global("llvm.embedded.object").is_some() && std::env::var_os(LINK_FOLLOWS).is_some();
    let outcome = declare_and_serve(module, if is_spare { Stage::BeforeFullLink } else { stage })
        .unwrap_or_else(|refusal| Outcome { changed: true, refusals: vec![refusal], ..Outcome::default() });
    for diagnostic in &outcome.refusals {
        let diagnostic = match stage {
            Stage::FullLink => {
                diagnostic.clone().finding_bodies("in a file that reaches this link as IR, not as machine code")
            }
            Stage::ThinLink => {
                diagnostic.clone().finding_bodies("in this file, or use full and not thin link-time optimisation")
            }
            _ => diagnostic.clone(),
        };
        module.report_error(&format!("adjoin: {diagnostic}"));
    }
    if !outcome.refusals.is_empty() {
        // The build has failed, but a linker would go on for seconds to optimise the whole program.
        for function in module.functions().into_iter().filter(|function| function.has_body()) {
            function.forbid_optimisation();
        }
    }
    // Not one of the host's warnings, which `-Werror` would make fail a build that works.
    for warning in outcome.reports.iter().flat_map(|report| &report.warnings) {
        eprintln!("adjoin: warning: {warning}");
    }
    if module.wants_remarks() {
        for report in &outcome.reports {
            remark_on(module, report);
        }
    }
    outcome.changed
}

fn declare_and_serve(module: Module, stage: Stage) -> Result<Outcome, Diagnostic> {
    let Settings { form, declarations } = Settings::read()?;
    let is_last = matches!(stage, Stage::Final | Stage::FullLink)
        && !(pending_calls(module).is_empty() && sparse_calls(module).is_empty());
    for warning in declarations.apply(module, is_last)? {
        eprintln!("adjoin: warning: {warning}");
    }
    if form.diagnoses && stage == Stage::PipelineStart {
        for function in module.functions() {
            pin_equalities(function);
        }
    }
    let outcome = serve_host(module, stage, form);
    Ok(Outcome { changed: outcome.changed || form.diagnoses || !declarations.is_empty(), ..outcome })
}

fn serve_host(module: Module, stage: Stage, form: Form) -> Outcome {
    match stage {
        Stage::PipelineStart => {
            // A fault is reported by the next stage.
            let has_rules = registry::register(module).unwrap_or(true);
            let has_requests = !pending_calls(module).is_empty();
            if has_requests {
                device::protect_device_math(module);
                pairs::mark(module);
            }
            // A link may bring a request for any file's functions.
            let has_shortcuts = shortcuts::keep_apart(module);
            Outcome {
                changed: has_requests
                    | markers::protect(module)
                    | descriptors::mark(module)
                    | fortran::state_plain_types(module, None)
                    | inactive::mark(module)
                    | libraries::mark(module)
                    | has_rules
                    | has_shortcuts,
                ..Outcome::default()
            }
        }
        Stage::BeforeThinLink => resolve(module, Options::default(), form, true),
        // The link sees all the code, so every request waits for it.
        Stage::BeforeFullLink => read_declarations(module),
        Stage::Final | Stage::FullLink | Stage::ThinLink => {
            let outcome = resolve(module, Options::default(), form, false);
            Outcome { changed: inactive::unwrap(module) | shortcuts::release(module) | outcome.changed, ..outcome }
        }
    }
}

fn remark_on(module: Module, report: &Report) {
    let Some(function) = module.function(&report.function) else { return };
    for known in &report.loops {
        function.remark(known.location.as_ref(), &known.to_string());
        for obstacle in &known.obstacles {
            function.remark(known.location.as_ref(), &obstacle.to_string());
        }
    }
    for note in &report.notes {
        function.remark(note.location.as_ref(), &note.to_string());
    }
}
