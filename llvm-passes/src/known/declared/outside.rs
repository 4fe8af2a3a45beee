//! Declarations in a file or on a command line, for code that the user cannot edit. `docs/rules.md` has their form.

use std::str::FromStr;

use glob::Pattern;

use super::inactive::{declare_function, is_stop, stop_stored, stopped};
use super::libraries::{declaration_of, note};
use super::registry::{Registered, like};
use crate::ir::{Builder, Function, Module, Op, Value, demangle, scoped_fortran_name};
use crate::model::Diagnostic;

const FORMS: &str = "write `inactive NAME`, `inactive VARIABLE in FUNCTION`, `like FUNCTION LIBM_FUNCTION`, \
    `gradient FUNCTION AUGMENTED REVERSE` or `derivative FUNCTION FORWARD`";

#[derive(Clone, Debug)]
enum Says {
    Inactive,
    InactiveVariable(String),
    Like(String),
    /// The word that registers them, and the sweeps.
    Sweeps(&'static str, Vec<Pattern>),
}

#[derive(Clone, Debug)]
struct Declaration {
    line: String,
    subject: Pattern,
    says: Says,
}

/// Says of functions and variables that they are inactive, or gives them rules. It is parsed from one line for each.
#[derive(Clone, Debug, Default)]
pub struct Declarations(Vec<Declaration>);

/// A symbol's name in the source, without template arguments, parameters or a result.
pub fn plain_name(symbol: &str) -> String {
    let whole = scoped_fortran_name(symbol).unwrap_or_else(|| demangle(symbol.split('.').next().unwrap_or(symbol)));
    let (mut name, mut depth) = (String::new(), 0usize);
    for letter in whole.replace("(anonymous namespace)::", "").chars() {
        match letter {
            '<' | '[' => depth += 1,
            '>' | ']' => depth = depth.saturating_sub(1),
            _ if depth > 0 => {}
            '(' => break,
            ' ' => name.clear(),
            _ => name.push(letter),
        }
    }
    name
}

/// By the symbol, or by the name with as many of its scopes as the user gives. Fortran adds an underscore.
fn is_named(pattern: &Pattern, value: Value) -> bool {
    let symbol = value.name();
    if symbol.starts_with("llvm.") || symbol.contains("adjoin.") || symbol.contains("__adjoin_") {
        return false;
    }
    let name = plain_name(&symbol);
    let mut tails = name.match_indices("::").map(|(at, _)| &name[at + 2..]);
    [&symbol, &name, name.strip_suffix('_').unwrap_or(&name)].iter().any(|whole| pattern.matches(whole))
        || tails.any(|tail| pattern.matches(tail))
}

fn functions_named(module: Module, pattern: &Pattern) -> Vec<Function> {
    module.functions().into_iter().filter(|function| is_named(pattern, function.value())).collect()
}

impl FromStr for Declarations {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let mut declarations = Vec::new();
        for line in text.trim_start_matches('\u{feff}').lines() {
            let words: Vec<_> = line.split('#').next().unwrap_or(line).split_whitespace().collect();
            let line = words.join(" ");
            let malformed = || Diagnostic::bad_request(format!("`{line}` is not a declaration"), FORMS);
            let pattern = |word: &str| Pattern::new(word).map_err(|_| malformed());
            let (subject, says) = match words[..] {
                [] => continue,
                ["inactive", name] => (name, Says::Inactive),
                ["inactive", variable, "in", name] => (name, Says::InactiveVariable(variable.to_owned())),
                ["like", name, other] => (name, Says::Like(other.to_owned())),
                ["gradient", name, augmented, reverse] => {
                    (name, Says::Sweeps("register_gradient", vec![pattern(augmented)?, pattern(reverse)?]))
                }
                ["derivative", name, forward] => (name, Says::Sweeps("register_derivative", vec![pattern(forward)?])),
                _ => return Err(malformed()),
            };
            declarations.push(Declaration { subject: pattern(subject)?, says, line });
        }
        Ok(Self(declarations))
    }
}

/// Loads are stopped too, since a callee may have written the variable. Says whether there is one.
fn stop_variable(function: Function, name: &str) -> bool {
    let variables = function.variables_named(name);
    for access in function.instructions().into_iter().filter(|at| matches!(at.op(), Op::Load | Op::Store)) {
        if !variables.contains(&access.accessed_address().underlying_object()) {
            continue;
        }
        if access.op() == Op::Store {
            stop_stored(access);
        } else if access.ty().float_kind().is_some() && !access.users().into_iter().all(is_stop) {
            let stop = stopped(&Builder::after(access), access.ty().zero());
            access.replace_uses_with(stop);
            stop.set_operand(0, access);
        }
    }
    !variables.is_empty()
}

impl Declaration {
    fn fault(&self, problem: &str, fix: &str) -> Diagnostic {
        Diagnostic::bad_request(format!("the declaration `{}` {problem}", self.line), fix)
    }

    fn register(&self, module: Module, word: &str, members: &[Value]) {
        let name = format!("__adjoin_{word}.{}", members[0].name());
        if module.global(&name).is_none() {
            module.add_list(&name, members).keep_global();
        }
    }

    /// Says whether the module has what it names.
    fn apply(&self, module: Module, is_last: bool) -> Result<bool, Diagnostic> {
        let (functions, text) = (functions_named(module, &self.subject), format!("`{}` is declared", self.line));
        let mut is_found = !functions.is_empty();
        match &self.says {
            Says::Inactive => {
                for global in module.globals().into_iter().filter(|&global| is_named(&self.subject, global)) {
                    self.register(module, "inactive_global", &[global]);
                    is_found = true;
                }
                for &function in &functions {
                    declare_function(function);
                }
            }
            Says::InactiveVariable(name) => {
                // The optimiser takes variables away, so an earlier stage's note stands for them.
                let is_done = |function: Function| declaration_of(function).is_some_and(|known| known == text);
                let holders =
                    functions.into_iter().filter(|&function| stop_variable(function, name) || is_done(function));
                return Ok(holders.map(|function| note(function, &text)).count() > 0);
            }
            Says::Like(other) => {
                let fix = "name a function of libm with the same parameters";
                for &function in &functions {
                    like(function, other).ok_or_else(|| self.fault("does not fit", fix))?.apply(function);
                }
            }
            Says::Sweeps(word, patterns) => {
                let sweeps: Vec<_> = patterns.iter().map(|pattern| functions_named(module, pattern)).collect();
                if functions.len() > 1 || sweeps.iter().any(|found| found.len() > 1) {
                    return Err(self.fault("names several functions where it needs one", "give their symbols"));
                }
                // The function and its sweeps may meet only in the link.
                let members: Vec<_> = functions.iter().chain(sweeps.iter().flatten()).map(|at| at.value()).collect();
                for member in &members {
                    member.keep_global();
                }
                if members.len() == 1 + patterns.len() {
                    self.register(module, word, &members);
                } else if is_found && is_last {
                    let fix = "define them in the file of the request, or compile and link with -flto";
                    return Err(self.fault("names sweeps that are not here", fix));
                }
                for &function in &functions {
                    Registered::Sweeps.apply(function);
                }
            }
        }
        for function in functions {
            note(function, &text);
        }
        Ok(is_found)
    }
}

impl Declarations {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the compiler must describe variables.
    pub fn needs_debug_info(&self) -> bool {
        self.0.iter().any(|declaration| matches!(declaration.says, Says::InactiveVariable(_)))
    }

    /// `is_last` says that derivatives are about to be made from this module. Then it gives a warning for each
    /// declaration that names nothing there.
    pub(crate) fn apply(&self, module: Module, is_last: bool) -> Result<Vec<String>, Diagnostic> {
        let mut warnings = Vec::new();
        for declaration in &self.0 {
            if !declaration.apply(module, is_last)? && is_last {
                warnings.push(format!("the declaration `{}` names nothing in this program", declaration.line));
            }
        }
        Ok(warnings)
    }
}
