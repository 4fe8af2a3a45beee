//! Reads the globals and annotations by which a program gives its functions rules.

use crate::ir::{Function, Module, Value, demangle};
use crate::known::library::Effect;
use crate::known::math::{Rule, intrinsic_name};
use crate::known::requests::markers::names;
use crate::model::{Diagnostic, Mode};

/// The bridge does not copy this attribute to the functions that are made from one.
const ATTRIBUTE: &str = "adjoin-rule";
/// A deferred free keeps a pointer and two words.
pub const MOST_FREE_ARGUMENTS: usize = 3;
static INDICES: [usize; 8] = [0, 1, 2, 3, 4, 5, 6, 7];

/// How a function is to be treated, instead of looking at its body.
#[derive(Clone, PartialEq)]
pub enum Registered {
    Sweeps,
    /// Has the derivative of this function of libm.
    Like(String),
    /// Allocates as many bytes as this parameter says.
    Allocates(usize),
    /// Frees this parameter.
    Frees(usize),
    /// Stands for one that frees, and takes the pointer first.
    Releases,
}

impl Registered {
    pub fn of(function: Function) -> Option<Self> {
        let text = function.text_attribute(ATTRIBUTE)?;
        Some(match text.split_once(' ')? {
            ("sweeps", _) => Self::Sweeps,
            ("like", name) => Self::Like(name.to_owned()),
            ("allocates", index) => Self::Allocates(index.parse().ok()?),
            ("frees", index) => Self::Frees(index.parse().ok()?),
            _ => Self::Releases,
        })
    }

    pub fn effect(self) -> Option<Effect> {
        match self {
            Self::Allocates(size) => Some(Effect::Allocate { size: INDICES.get(size..=size)? }),
            Self::Releases => Some(Effect::Free),
            _ => None,
        }
    }

    pub fn apply(&self, function: Function) {
        let text = match self {
            Self::Sweeps => "sweeps ".to_owned(),
            Self::Like(name) => format!("like {name}"),
            Self::Allocates(index) => format!("allocates {index}"),
            Self::Frees(index) => format!("frees {index}"),
            Self::Releases => "releases ".to_owned(),
        };
        function.set_text_attribute(ATTRIBUTE, &text);
        keep_calls(function);
    }
}

/// Keeps the host from inlining a function, and from drawing conclusions about its calls from its body.
pub fn keep_calls(function: Function) {
    function.remove_attribute("alwaysinline");
    for name in ["noinline", "nobuiltin"].iter() {
        function.add_attribute(name);
    }
}

/// Whether a call is of the program's own allocator, whose state and whose reuse of memory cannot be seen.
pub fn is_custom_allocation(call: Value) -> bool {
    matches!(call.callee().and_then(Registered::of), Some(Registered::Allocates(_) | Registered::Releases))
}

/// Each global whose name holds the word, with the members of its initialiser.
pub fn registrations(module: Module, word: &str) -> Vec<(Value, Vec<Value>)> {
    let members = |global: Value| {
        let given = global.initializer()?;
        let members = if given.is_constant_aggregate() { given.operands().collect() } else { vec![given] };
        Some((global, members.into_iter().map(Value::without_casts).collect()))
    };
    module.globals().into_iter().filter(|global| names(&global.name(), word)).filter_map(members).collect()
}

/// Whether a global only tells the engine something.
pub fn is_registration(global: Value) -> bool {
    names(&global.name(), "")
}

/// Each annotated function or global, with what follows `adjoin_` or `enzyme_` in its annotation.
pub fn annotations(module: Module) -> Vec<(Value, String)> {
    let entries = module.global("llvm.global.annotations").and_then(Value::initializer);
    let read = |entry: Value| {
        let text = entry.operand(1).as_text()?;
        let word = text.strip_prefix("adjoin_").or(text.strip_prefix("enzyme_"))?;
        Some((entry.operand(0).without_casts(), word.to_owned()))
    };
    entries.into_iter().flat_map(Value::operands).filter_map(read).collect()
}

/// The word that registers a mode's sweeps, and how many there are.
fn registration_for(mode: Mode) -> (&'static str, usize) {
    if mode == Mode::Forward { ("register_derivative", 1) } else { ("register_gradient", 2) }
}

/// The forward function that is registered for a function, or the augmented and the reverse one.
pub fn sweeps_of(function: Function, mode: Mode) -> Option<Vec<Function>> {
    if Registered::of(function)? != Registered::Sweeps {
        return None;
    }
    let (word, count) = registration_for(mode);
    let (_, members) =
        registrations(function.module(), word).into_iter().find(|found| found.1[0] == function.value())?;
    members.get(1..=count)?.iter().map(|member| member.as_function()).collect()
}

pub(super) fn like(function: Function, name: &str) -> Option<Registered> {
    let (types, result) = (function.signature().parameters(), function.signature().result());
    match (name, &types[..]) {
        ("malloc", [size]) if size.is_integer() && result.is_pointer() => Some(Registered::Allocates(0)),
        ("free", [pointer]) if pointer.is_pointer() => Some(Registered::Frees(0)),
        _ => Rule::named(name).filter(|rule| rule.fits(&types, result)).map(|_| Registered::Like(name.to_owned())),
    }
}

fn allocator(members: &[Value]) -> Option<Vec<(Function, Registered)>> {
    let (allocate, index) = (members.first()?.as_function()?, *members.get(1)?);
    let size = if index.is_zero() { 0 } else { index.operands().next().unwrap_or(index).as_integer()? as usize };
    let signature = allocate.signature();
    (size < INDICES.len() && signature.result().is_pointer() && signature.parameters().get(size)?.is_integer())
        .then_some(())?;
    let mut found = vec![(allocate, Registered::Allocates(size))];
    if let Some(free) = members.get(3).filter(|free| !free.is_zero()) {
        let (free, indices) = (free.as_function()?, members[2].as_text()?);
        let (pointer, types) =
            (indices.split(',').position(|index| index.trim() == "-1")?, free.signature().parameters());
        let are_words = types.len() <= MOST_FREE_ARGUMENTS && types.iter().all(|ty| ty.is_pointer() || ty.is_integer());
        if !(are_words && types.get(pointer)?.is_pointer()) {
            return None;
        }
        // libc's own is known already.
        found.extend((free.name() != "free").then_some((free, Registered::Frees(pointer))));
    }
    Some(found)
}

/// Clang writes some calls of libm as intrinsics, which would pass its rule by.
fn call_by_name(function: Function) {
    let name = function.name();
    for intrinsic in function.module().functions().into_iter().filter(|other| other.signature() == function.signature())
    {
        if intrinsic_name(&intrinsic.name())
            .is_some_and(|stem| ["", "f", "l"].contains(&name.strip_prefix(stem).unwrap_or("?")))
        {
            for call in intrinsic.calls() {
                call.set_callee(function);
            }
        }
    }
}

/// Marks the registered functions, before the host inlines them. Says whether there were any.
pub fn register(module: Module) -> Result<bool, Diagnostic> {
    type Reader<'a> = &'a dyn Fn(&[Value]) -> Option<Vec<(Function, Registered)>>;
    let with_sweeps = |members: &[Value], mode| {
        let functions = members.get(..=registration_for(mode).1)?.iter().map(|member| member.as_function());
        Some(vec![(functions.collect::<Option<Vec<_>>>()?[0], Registered::Sweeps)])
    };
    let with_name = |members: &[Value]| {
        let function = members[0].as_function()?;
        Some(vec![(function, like(function, &members.get(1)?.as_text()?)?)])
    };
    let kinds: [(&str, Reader, &str); 4] = [
        ("register_gradient", &|members| with_sweeps(members, Mode::Reverse), "{function, augmented, reverse}"),
        ("register_derivative", &|members| with_sweeps(members, Mode::Forward), "{function, forward}"),
        ("function_like", &with_name, "{function, \"a function of libm with the same parameters\"}"),
        (
            "allocation_like",
            &allocator,
            "{allocate, index of its size, \"indices, with -1 for the pointer\", free}, where free takes at most 3 pointers and integers",
        ),
    ];
    let mut found = Vec::new();
    for (word, read, form) in kinds {
        for (global, members) in registrations(module, word) {
            let malformed = || {
                Diagnostic::bad_request(
                    format!("`{}` is not a valid rule", demangle(&global.name())),
                    format!("write it as {form}"),
                )
            };
            found.extend(read(&members).ok_or_else(malformed)?);
            global.keep_global();
        }
    }
    for (value, word) in annotations(module) {
        let (Some(function), Some(name)) = (value.as_function(), word.strip_prefix("function_like=")) else { continue };
        let cause = || format!("`{}` cannot be like `{name}`", demangle(&function.name()));
        let fix = "name a function of libm with the same parameters";
        found.push((function, like(function, name).ok_or_else(|| Diagnostic::bad_request(cause(), fix))?));
    }
    for (function, registered) in &found {
        if Registered::of(*function).is_none() && !function.has_body() {
            call_by_name(*function);
        }
        registered.apply(*function);
    }
    Ok(!found.is_empty())
}
