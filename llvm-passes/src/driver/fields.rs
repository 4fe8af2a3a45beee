//! `__adjoin_implicit` and the sparse matrices. Each hands the runtime some derivatives of a *field*: a function from
//! one array to another. `runtime/sparse.h` has their signatures.

use super::served::guarded;
use crate::ir::{Builder, Function, Module, Value, demangle};
use crate::known::declared::inactive::declare_solver;
use crate::known::requests::markers::names;
use crate::model::limits::LARGEST_SMALL_SYSTEM;
use crate::model::{Activity, Diagnostic, Form, Kind, Mode, Options, Request};
use crate::{emit, runtime};

/// `WIDE` in the runtime.
const WIDTH: u32 = 4;

struct Field(Function);

/// A copy of a model, in which each parameter that is given a constant is that constant.
fn specialised(module: Module, model: &str, name: &str, arguments: &[Value]) -> Function {
    let model = runtime::model(module, model).expect("it has a model");
    let copy = model.clone_as(model.signature(), name);
    for (parameter, &argument) in copy.parameters().into_iter().zip(arguments).filter(|(_, given)| given.is_constant())
    {
        parameter.replace_uses_with(argument);
    }
    copy
}

fn address(module: Module, function: Option<Function>) -> Value {
    function.map_or(module.pointer().zero(), Function::value)
}

/// The runtime does without a derivative that is refused.
fn optional<T>(outcome: Result<T, Diagnostic>) -> Result<Option<T>, Diagnostic> {
    match outcome {
        Err(refusal) if refusal.kind != Kind::Internal => Ok(None),
        outcome => outcome.map(Some),
    }
}

impl Field {
    /// `kind` picks a model from `runtime/models/fields.c`, and `pointer` is the function that it calls.
    fn of(kind: &str, pointer: Value, caller: Function) -> Self {
        let (module, known) = (caller.module(), pointer.without_casts().as_function());
        let name = format!("adjoin.{kind}.{}", known.map(Function::name).unwrap_or_default());
        Self(module.function(&name).unwrap_or_else(|| {
            let field = specialised(module, &format!("field_of_{kind}"), &name, &[]);
            if let Some(known) = known {
                field.parameters()[4].replace_uses_with(known.value());
            }
            field.copy_machine_from(known.filter(|known| known.has_body()).unwrap_or(caller));
            field
        }))
    }

    fn request(&self, mode: Mode, suffix: &str) -> Request {
        Request {
            function: self.0.name(),
            name: format!("{}.{suffix}", self.0.name()),
            mode,
            activities: [vec![Activity::Dup; 2], vec![Activity::Const; 3]].concat(),
            active_result: false,
            options: Options::default(),
        }
    }

    fn derivative(&self, request: &Request, form: Form) -> Result<Function, Diagnostic> {
        let made = self.0.module().function(&request.name).map(Ok);
        let mut outcome = made.unwrap_or_else(|| guarded(self.0, request, form).map(|(derivative, _)| derivative));
        if let Err(refusal) = &mut outcome {
            refusal.chain.retain(|frame| frame.function != self.0.name());
        }
        outcome
    }

    fn tangent(&self, width: u32) -> Result<Function, Diagnostic> {
        self.derivative(&self.request(Mode::Forward, &format!("tangent{width}")), Form::new(width, false))
    }

    fn pattern(&self) -> Result<Option<Function>, Diagnostic> {
        optional(self.derivative(&self.request(Mode::Forward, "pattern"), Form { is_pattern: true, ..Form::default() }))
    }

    fn halves(&self) -> Result<[Option<Function>; 2], Diagnostic> {
        let (module, request) = (self.0.module(), self.request(Mode::Reverse, "forward_half"));
        let Some(forward) = optional(self.derivative(&request, Form { is_split: true, ..Form::default() }))? else {
            return Ok([None; 2]);
        };
        let name = format!("{}.reverse_half", self.0.name());
        if module.function(&name).is_none() {
            emit::add_reverse_half(self.0, &request, &name);
        }
        Ok([Some(forward), module.function(&name).inspect(|reverse| reverse.make_internal())])
    }
}

/// The arguments of a call, if they are pointers and sizes as the letters say.
fn arguments_of(call: Value, letters: &str) -> Result<Vec<Value>, Diagnostic> {
    let (module, arguments) = (call.block().function().module(), call.arguments());
    let types = letters.chars().map(|letter| if letter == 'p' { module.pointer() } else { module.size_type() });
    if !arguments.iter().map(|argument| argument.ty()).eq(types) || call.is_used() {
        let cause = format!("the call of `{}` does not match its definition", demangle(&call.callee_name()));
        return Err(Diagnostic::bad_request(cause, "declare it as adjoin.h does"));
    }
    Ok(arguments)
}

/// Replaces a call of `__adjoin_implicit` in code that is being differentiated.
pub fn expand_implicit(call: Value, caller_name: &str, is_plain: bool) -> Result<(), Diagnostic> {
    let (mut arguments, caller) = (arguments_of(call, "ppnpp")?, call.block().function());
    let (module, field) = (caller.module(), Field::of("residual", arguments[1], caller));
    let tangent = field.tangent(1)?;
    let is_small = arguments[2].as_integer().is_some_and(|unknowns| unknowns <= LARGEST_SMALL_SYSTEM);
    let (pattern, [forward, reverse]) = if is_small { (None, [None; 2]) } else { (field.pattern()?, field.halves()?) };
    let name = arguments[0].without_casts().as_function().map_or("solve".to_owned(), Function::source_name);
    let solver = specialised(module, "implicit_solver", &format!("adjoin.solver.{name}"), &arguments[..1]);
    solver.copy_machine_from(caller);
    declare_solver(solver);
    let frames = call.source_frames();
    let place = frames.first().map_or(caller_name.to_owned(), ToString::to_string);
    arguments.extend([solver.value(), module.integer(1).integer(is_plain.into()), module.add_bytes(place.as_bytes())]);
    arguments.extend([Some(tangent), pattern, forward, reverse].map(|function| address(module, function)));
    let step = specialised(module, "implicit", runtime::IMPLICIT, &arguments);
    step.copy_machine_from(caller);
    step.remove_attribute("nounwind");
    for inner in step.instructions().into_iter().chain(solver.instructions()).filter(|at| at.is_call()) {
        inner.allow_unwinding();
    }
    solver.remove_attribute("nounwind");
    call.replace_with(call.call_like(step, &arguments));
    Ok(())
}

/// Whether a function is an entry point for sparse matrices, and if so whether it is for Hessians.
fn sparse_entry(function: Function) -> Option<bool> {
    let symbol = Some(function.name()).filter(|symbol| symbol.contains("sparse_") && !function.has_body())?;
    [false, true]
        .into_iter()
        .find(|&is_hessian| names(&symbol, if is_hessian { "sparse_hessian" } else { "sparse_jacobian" }))
}

pub fn sparse_calls(module: Module) -> Vec<Value> {
    module.functions().into_iter().filter(|&entry| sparse_entry(entry).is_some()).flat_map(Function::calls).collect()
}

fn serve_sparse_call(call: Value) -> Result<(), Diagnostic> {
    let (caller, is_hessian) = (call.block().function(), call.callee().and_then(sparse_entry) == Some(true));
    let (module, mut arguments) = (caller.module(), arguments_of(call, if is_hessian { "pnppp" } else { "pnpnpp" })?);
    if is_hessian {
        arguments.insert(3, arguments[1]);
    }
    let &[function, n, x, m, data, matrix] = &arguments[..] else { unreachable!("they were counted") };
    let kind = match (is_hessian, function.without_casts().as_function()) {
        (false, _) => "vector",
        (true, Some(_)) => "scalar",
        (true, None) => "unknown_scalar",
    };
    let field = Field::of(kind, function, caller);
    // Some rules serve one direction at a time.
    let (tangent, width) = match optional(field.tangent(WIDTH))? {
        Some(wide) => (wide, WIDTH),
        None => (field.tangent(1)?, 1),
    };
    let [forward, reverse] = if is_hessian { [None; 2] } else { field.halves()? };
    let mut members = [Some(tangent), field.pattern()?, forward, reverse].map(|made| address(module, made)).to_vec();
    members.extend([width.into(), is_hessian.into()].map(|number| module.size_type().integer(number)));
    members.extend([function, data, n, m]);
    let described = Builder::before(call).spill_all(&members);
    call.replace_with(call.call_like(runtime::function(module, "compute_sparse"), &[described, x, matrix]));
    Ok(())
}

/// Serves each call for a sparse matrix, and those that come with its derivatives. Gives the refusals.
pub fn serve_sparse(module: Module) -> Vec<Diagnostic> {
    if sparse_calls(module).is_empty() {
        return Vec::new();
    }
    let old = module.functions().into_iter().map(Function::name).collect();
    let (mut refusals, mut refused) = (Vec::new(), Vec::new());
    while let Some(call) = sparse_calls(module).into_iter().find(|call| !refused.contains(call)) {
        if let Err(refusal) = serve_sparse_call(call) {
            refusals.push(refusal.through(call, &demangle(&call.block().function().name())));
            refused.push(call);
        }
    }
    super::sweep(module, &old, None);
    refusals
}
