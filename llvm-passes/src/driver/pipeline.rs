//! The phases, in order.

use std::collections::BTreeSet;
use std::fmt;

use indexmap::IndexMap;

use super::libraries::name_missing_bodies;
use super::nested::serve_nested;
use crate::analysis::{Analysis, Goal};
use crate::emit::{Interface, emit};
use crate::ir::{Function, demangle};
use crate::known::declared::inactive::declare_solver;
use crate::known::declared::libraries::declaration_of;
use crate::known::marks::{NOTED, PLAIN};
use crate::known::supplied::Choice;
use crate::linear::{Linear, Linearised, Width, connect_runtime, is_mostly_streams, linearise_wide, pattern};
use crate::model::limits::MOST_REFUSED_GUESSES;
use crate::model::{Diagnostic, Form, Kind, Mode, Observer, Options, Phase, Report, Request};
use crate::plan::{Plan, describe_loops, describe_values, make_plain, warnings};
use crate::prepare::{Instances, Settings};
use crate::tidy::Tidying;
use crate::{checker, device, diagnosis, materialise};

pub struct Job<'a> {
    pub original: Function,
    pub request: &'a Request,
    pub form: Form,
    /// The module's functions with bodies, without the engine's own.
    pub users_functions: &'a [Function],
    pub observer: Observer<'a>,
}

impl Job<'_> {
    pub fn generate(&self) -> Result<Report, Diagnostic> {
        if self.original.module().is_device_code() {
            return self.generate_for_device();
        }
        let interface = self.interface();
        let analysis = self.prepare_and_analyse(&interface)?;
        let mut linearised = self.linearise(&analysis)?;
        let plan = self.plan(&analysis, &mut linearised);
        let report = self.report(&analysis, &linearised, plan.as_ref());
        let tidying = self.tidying(&analysis, &linearised);
        if self.form.checks_analysis {
            checker::add_checks(&analysis, &mut linearised, &interface.goal(), self.form.lie);
        }
        if self.form.diagnoses && self.form.is_plain {
            diagnosis::add_notes(&analysis, &linearised);
        } else if self.form.diagnoses {
            diagnosis::add_watches(&analysis, &mut linearised, self.request.mode);
        }
        let functions = emit(&analysis, &linearised, plan.as_ref(), &interface);
        // Otherwise the outer derivative would pass through what this one has opened.
        for (body, &function) in analysis.program.bodies.iter().zip(&functions).filter(|_| self.form.is_plain) {
            if body.is_inactive && body.caller.is_some_and(|(caller, _)| !analysis.program.bodies[caller].is_inactive) {
                declare_solver(function);
            }
        }
        // It holds LLVM's analyses of functions that are about to change.
        drop(analysis);
        let functions = tidying.run(functions)?;
        for function in functions.iter().filter(|_| self.form.diagnoses && self.form.is_plain) {
            function.set_text_attribute(NOTED, "");
        }
        self.show_emitted(&functions);
        Ok(report)
    }

    fn generate_for_device(&self) -> Result<Report, Diagnostic> {
        let (function, report) = device::generate(self.original, self.request, serve_nested, self.observer)?;
        Tidying::of(self.form).clean_up(&[function])?;
        self.show_emitted(&[function]);
        Ok(report)
    }

    fn options(&self) -> Options {
        let options = self.request.options;
        let is_whole = !self.form.is_plain && !self.form.is_split;
        Options {
            log: options.log && (is_whole || self.form.keeps_arguments),
            profile: options.profile && is_whole,
            ..options
        }
    }

    fn interface(&self) -> Interface<'_> {
        let (width, is_split) = (Width(self.form.width), self.form.is_split);
        Interface { width, is_split, ..Interface::new(self.original, self.request) }
    }

    /// The two go together, since the analysis finds the targets of calls, which must then be prepared.
    fn prepare_and_analyse(&self, interface: &Interface) -> Result<Analysis, Diagnostic> {
        let rules = Choice { custom: Some(self.request.mode), is_plain: self.form.is_plain || self.form.is_pattern };
        let options = self.options();
        let attempt = |inlines| {
            let settings =
                Settings { inlines, diagnoses: self.form.diagnoses, threads_take_turns: false, rules, serve_nested };
            let versions_loops =
                options.saves_on_demand() && (self.request.mode == Mode::Reverse || self.form.width > 1);
            let goal = Goal {
                shares_instances: inlines,
                versions_loops,
                has_planes: !self.form.is_plain,
                keeps_arguments: self.form.keeps_arguments,
                diagnoses: self.form.diagnoses,
                ..interface.goal()
            };
            self.analyse(settings, goal)
        };
        // The store-everything oracle keeps its calls, so that it checks inlining too.
        let analysis = attempt(self.request.options.recompute).map_err(|refusal| {
            // Without debug info, only calls that were not inlined show in the chain.
            let has_lines = refusal.chain.iter().any(|frame| frame.location.is_some());
            if has_lines || refusal.kind == Kind::TooLarge {
                return refusal;
            }
            attempt(false).err().filter(|again| again.cause == refusal.cause).unwrap_or(refusal)
        });
        let analysis =
            analysis.map_err(|refusal| if self.form.link_follows { refusal } else { name_missing_bodies(refusal) })?;
        (self.observer)(Phase::Prepare, &analysis.program);
        (self.observer)(Phase::Analysis, &analysis);
        Ok(analysis)
    }

    /// Starts again without whatever may be to blame for a refusal, and is not the program's own fault.
    fn analyse(&self, mut settings: Settings, mut goal: Goal) -> Result<Analysis, Diagnostic> {
        let mut refused = IndexMap::new();
        loop {
            let mut instances = Instances::of(self.original, settings)?;
            instances.refused_guesses = refused.clone();
            let mut refusal = match Analysis::of(&mut instances, &goal, self.users_functions) {
                Ok(analysis) => return Ok(analysis),
                Err(refusal) => refusal,
            };
            let is_final = matches!(refusal.kind, Kind::Internal | Kind::TooLarge)
                || (refusal.kind == Kind::MissingBody && self.form.link_follows)
                || refused.len() == MOST_REFUSED_GUESSES;
            match refusal.guess.take().filter(|symbol| !is_final && !refused.contains_key(symbol)) {
                _ if refusal.needs_turns && !settings.threads_take_turns => settings.threads_take_turns = true,
                None if instances.has_blurred && !goal.is_patient && refusal.kind == Kind::Unsupported => {
                    goal.is_patient = true
                }
                _ if instances.has_shared => goal.shares_instances = false,
                Some(symbol) => {
                    let message = format!("a call through a pointer reached `{}`, and {refusal}", demangle(&symbol));
                    refused.insert(symbol, message);
                }
                None => return Err(refusal),
            }
        }
    }

    fn linearise(&self, analysis: &Analysis) -> Result<Linearised, Diagnostic> {
        if self.form.is_plain {
            for body in &analysis.program.bodies {
                body.function.set_text_attribute(PLAIN, "");
            }
        }
        let mut linearised = linearise_wide(analysis, self.request.mode, Width(self.form.width))?;
        if self.form.is_pattern {
            pattern::keep_only_dependence(analysis, &mut linearised)?;
        }
        connect_runtime(analysis, &mut linearised, self.request.mode);
        (self.observer)(Phase::Linear, &linearised.listing(&analysis.program));
        Ok(linearised)
    }

    /// Forward mode needs none.
    fn plan(&self, analysis: &Analysis, linearised: &mut Linearised) -> Option<Plan> {
        if self.request.mode == Mode::Forward {
            return None;
        }
        let mut plan = materialise::plan(analysis, linearised, self.options());
        if self.form.is_plain {
            make_plain(&mut plan);
        }
        Some(plan)
    }

    fn report(&self, analysis: &Analysis, linearised: &Linearised, plan: Option<&Plan>) -> Report {
        let mut report = Report {
            function: self.request.function.clone(),
            name: self.request.name.clone(),
            elements: analysis.elements[..self.request.activities.len()].to_vec(),
            active_operations: linearised.bodies.iter().flat_map(Linear::computed).count(),
            declarations: declarations_used(analysis),
            ..Report::default()
        };
        if let Some(plan) = plan {
            let records = plan.functions.iter().flat_map(|function| function.records.values());
            report.tape_slots = records.map(|record| record.offsets.len()).sum();
            report.notes = describe_values(&analysis.program, linearised, plan);
            report.warnings = warnings(&analysis.program, plan);
            report.loops = describe_loops(&analysis.program, plan);
            (self.observer)(Phase::Plan, &format_args!("{}{}", plan.listing(&analysis.program), report.listing()));
        }
        report
    }

    fn tidying(&self, analysis: &Analysis, linearised: &Linearised) -> Tidying {
        Tidying {
            scalarises: self.form.width > 1 && is_mostly_streams(analysis, linearised),
            separates_streams: self.request.options.recompute,
            chops: self.form.width > 1 || self.request.mode == Mode::Forward,
            ..Tidying::of(self.form)
        }
    }

    fn show_emitted(&self, functions: &[Function]) {
        let listing = fmt::from_fn(|f| {
            // The root's sweeps have been inlined, and have no callers left.
            for function in functions.iter().filter(|&&function| function == functions[0] || function.value().is_used())
            {
                let parameters: Vec<_> = function.parameters().iter().map(ToString::to_string).collect();
                writeln!(f, "{}({})", function.value().label(), parameters.join(", "))?;
                for block in function.blocks() {
                    writeln!(f, "  {}:", block.label())?;
                    for instruction in block.instructions() {
                        writeln!(f, "    {}", instruction.line())?;
                    }
                }
            }
            Ok(())
        });
        (self.observer)(Phase::Emit, &listing);
    }
}

fn declarations_used(analysis: &Analysis) -> Vec<String> {
    let used = analysis.steps.iter().filter_map(|step| declaration_of(step.instruction.callee()?));
    used.filter(|text| !text.is_empty()).collect::<BTreeSet<_>>().into_iter().collect()
}
