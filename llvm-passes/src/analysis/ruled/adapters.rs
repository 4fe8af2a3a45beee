//! Checks the signatures of a user's sweeps, and gives them the engine's calling convention.

use super::ParameterKind;
use super::regions::Stands;
use crate::ir::{Builder, FloatKind, Function, Module, Type, Value};
use crate::known::supplied::call_as_declared;
use crate::model::Diagnostic;
use crate::runtime::ADAPTER;

/// A function with a rule.
pub struct RuledFunction {
    pub function: Function,
    pub roles: Vec<ParameterKind>,
    /// Whether it may be called for its result beside a sweep that returns none.
    pub may_run_beside: bool,
}

/// One of the user's sweeps, whatever way the ABI returns its result.
#[derive(Clone, Copy)]
pub struct UsersSweep(pub Function);

/// A parameter or a part of a result, with its name in messages.
type Named = (Type, String);

impl UsersSweep {
    fn result_in_memory(self) -> Option<Type> {
        (!self.0.parameters().is_empty()).then(|| self.0.parameter_type_attribute(0, "sret")).flatten()
    }

    fn parameters(self) -> Vec<Type> {
        self.0.signature().parameters().split_off(self.result_in_memory().is_some().into())
    }

    /// The scalars that it returns. The ABI packs pairs of floats into vectors.
    fn results(self) -> Vec<Type> {
        scalars(self.0.module(), self.result_in_memory().unwrap_or(self.0.signature().result()))
    }

    fn returns(self, parts: &[Named]) -> bool {
        self.results().into_iter().eq(parts.iter().flat_map(|part| scalars(self.0.module(), part.0)))
    }

    fn call(self, builder: &Builder, arguments: &[Value], parts: &[Named]) -> Vec<Value> {
        let memory = self.result_in_memory().map(|ty| builder.variable(ty));
        let all: Vec<_> = memory.into_iter().chain(arguments.iter().copied()).collect();
        let call = call_as_declared(builder, self.0, &all);
        let ty = builder.module.structure(&parts.iter().map(|part| part.0).collect::<Vec<_>>());
        let whole = || memory.map_or_else(|| builder.reinterpret(call, ty), |memory| builder.load(ty, memory));
        (0..parts.len() as u32).map(|index| builder.member(whole(), index)).collect()
    }
}

fn scalars(module: Module, ty: Type) -> Vec<Type> {
    let leaves = module.leaves(ty).into_iter().map(|leaf| leaf.1).filter(|leaf| !leaf.is_void());
    leaves.flat_map(|leaf| vec![leaf.scalar(); leaf.lanes() as usize]).collect()
}

fn in_c((ty, name): &Named) -> String {
    let word = match (ty.float_kind(), ty.integer_bits()) {
        _ if ty.is_pointer() => return format!("T *{name}"),
        _ if ty.is_vector() => ty.to_string(),
        (Some(FloatKind::Extended), _) => "long double".to_owned(),
        (_, Some(1)) => "bool".to_owned(),
        (_, Some(bits)) => format!("int{bits}_t"),
        _ => ty.to_string(),
    };
    format!("{word} {name}")
}

fn declaration(results: &[Named], name: &str, parameters: &[Named]) -> String {
    let list = parameters.iter().map(in_c).collect::<Vec<_>>().join(", ");
    match results {
        [] => format!("void {name}({list})"),
        [(ty, _)] => format!("{}({list})", in_c(&(*ty, name.to_owned()))),
        _ => format!(
            "struct {{ {} }} {name}({list})",
            results.iter().map(|part| in_c(part) + ";").collect::<Vec<_>>().join(" ")
        ),
    }
    .replace("T *tape", "void *tape")
    .replace("T *augmented", "void *augmented")
}

impl RuledFunction {
    pub fn name(&self) -> String {
        self.function.source_name()
    }

    fn result(&self, name: &str) -> Vec<Named> {
        Vec::from_iter(
            Some(self.function.signature().result()).filter(|ty| !ty.is_void()).map(|ty| (ty, name.to_owned())),
        )
    }

    fn result_derivative(&self) -> Vec<Named> {
        self.result("d_result").into_iter().filter(|part| part.0.float_kind().is_some()).collect()
    }

    /// The parameters that every sweep starts with. Only the tangent function takes derivatives of floats.
    fn own_parameters(&self, has_tangents: bool) -> Vec<(Named, Stands)> {
        let mut all = Vec::new();
        for (at, (ty, role)) in self.function.signature().parameters().into_iter().zip(&self.roles).enumerate() {
            all.push(((ty, format!("x{}", at + 1)), Stands::Primal(at)));
            if *role == ParameterKind::Shadowed || (*role == ParameterKind::Float && has_tangents) {
                all.push(((ty, format!("d_x{}", at + 1)), Stands::Shadow(at)));
            }
        }
        all
    }

    /// What each parameter of a sweep stands for, if it starts with the right ones.
    pub fn meanings(&self, sweep: UsersSweep, has_tangents: bool) -> Vec<Stands> {
        let start = sweep.result_in_memory().map(|_| Stands::Other);
        let mut all: Vec<_> =
            start.into_iter().chain(self.own_parameters(has_tangents).into_iter().map(|own| own.1)).collect();
        all.resize(sweep.0.parameters().len(), Stands::Other);
        all
    }

    /// Finds which of the `results` a sweep has. The first is the one that a refusal shows.
    fn check(
        &self,
        sweep: UsersSweep,
        what: &str,
        parameters: &[Named],
        results: &[Vec<Named>],
    ) -> Result<Vec<Named>, Diagnostic> {
        let takes_them = sweep.parameters().into_iter().eq(parameters.iter().map(|parameter| parameter.0));
        let found =
            results.iter().find(|parts| takes_them && !sweep.0.signature().is_variadic() && sweep.returns(parts));
        found.cloned().ok_or_else(|| {
            let name = sweep.0.source_name();
            let cause =
                format!("`{name}`, the {what} function in the rule for `{}`, has the wrong signature", self.name());
            Diagnostic::bad_request(cause, format!("declare it as `{}`", declaration(&results[0], what, parameters)))
        })
    }

    /// A new function that takes `leading` parameters, and then the engine's form of the subject's own.
    fn adapter(&self, leading: &[Type], result: Type) -> Adapter {
        let module = self.function.module();
        let mut types = leading.to_vec();
        for (ty, role) in self.function.signature().parameters().into_iter().zip(&self.roles) {
            types.extend([ty].into_iter().chain((*role != ParameterKind::Plain).then(|| module.pointer())));
        }
        types.extend(self.result_derivative().iter().map(|_| module.pointer()));
        let function = module.add_internal(ADAPTER, result.function(&types));
        let mut given = function.parameters().into_iter().skip(leading.len());
        let mut next = || given.next().expect("it was declared");
        let own =
            self.roles.iter().map(|&role| (role, next(), (role != ParameterKind::Plain).then(&mut next))).collect();
        Adapter { function, builder: Builder::at_end(function.add_block("")), own, result_derivative: given.next() }
    }

    /// The subject's result: that of a sweep, or else its own.
    fn finish(&self, adapter: &Adapter, result: Option<Value>) -> Function {
        let arguments: Vec<_> = adapter.own.iter().map(|own| own.1).collect();
        let own_result = || call_as_declared(&adapter.builder, self.function, &arguments);
        adapter.builder.finish(self.result("").first().map(|_| result.unwrap_or_else(own_result)));
        adapter.function
    }

    pub fn tangent(&self, sweep: UsersSweep) -> Result<Function, Diagnostic> {
        let parameters: Vec<_> = self.own_parameters(true).into_iter().map(|own| own.0).collect();
        let (result, tangent) = (self.result("result"), self.result_derivative());
        let mut results = vec![[&result[..], &tangent].concat()];
        results.extend(self.may_run_beside.then(|| tangent.clone()));
        let parts = self.check(sweep, "forward", &parameters, &results)?;

        let adapter = self.adapter(&[self.function.module().pointer()], self.function.signature().result());
        let returned = sweep.call(&adapter.builder, &adapter.arguments(true), &parts);
        if let (Some(address), Some(&tangent)) = (adapter.result_derivative, returned.last()) {
            adapter.builder.store(tangent, adapter.or_zero(address, tangent.ty()));
        }
        Ok(self.finish(&adapter, returned.first().copied().filter(|_| parts == results[0])))
    }

    /// The adapters of an augmented function and its reverse.
    pub fn gradient(&self, augmented: UsersSweep, reverse: UsersSweep) -> Result<[Function; 2], Diagnostic> {
        let module = self.function.module();
        let parameters: Vec<_> = self.own_parameters(false).into_iter().map(|own| own.0).collect();
        let (result, seed) = (self.result("result"), self.result_derivative());
        let is_tape = |ty: &Type| !ty.is_aggregate() && module.size(*ty) <= module.size(module.pointer());
        let taken = reverse.parameters().get(parameters.len() + seed.len()).copied().filter(is_tape);
        let tape = vec![(taken.unwrap_or(module.pointer()), "tape".to_owned())];
        let floats = parameters.iter().filter(|parameter| parameter.0.float_kind().is_some());
        let adjoints: Vec<_> = floats.map(|(ty, name)| (*ty, format!("d_{name}"))).collect();
        let all = [&parameters[..], &seed, &tape].concat();
        let has_no_tape = reverse.parameters().len() == all.len() - 1;
        self.check(reverse, "reverse", &all[..all.len() - usize::from(has_no_tape)], std::slice::from_ref(&adjoints))?;

        // A shadow result is of no use for a float, but programs for Enzyme may return one.
        let mut results = vec![[&tape[..], &result].concat(), [&tape[..], &result, &seed].concat()];
        results.extend(has_no_tape.then(|| result.clone()));
        results.extend(self.may_run_beside.then(|| tape.clone()));
        results.extend((self.may_run_beside && has_no_tape).then(Vec::new));
        let parts = self.check(augmented, "augmented", &parameters, &results)?;

        let pointers = [module.pointer(); 2];
        let forward =
            self.adapter(&[&pointers[..], &[module.integer(64)]].concat(), self.function.signature().result());
        let returned = augmented.call(&forward.builder, &forward.arguments(false), &parts);
        let part = |name: &str| parts.iter().position(|part| part.1 == name).map(|at| returned[at]);
        if let Some(tape) = part("tape") {
            forward.builder.store(tape, forward.function.parameters()[1]);
        }

        let back = self.adapter(&pointers, module.void());
        let (builder, mut arguments) = (&back.builder, back.arguments(false));
        arguments.extend(
            seed.iter().zip(back.result_derivative).map(|(seed, at)| builder.load(seed.0, back.or_zero(at, seed.0))),
        );
        arguments.extend(taken.map(|ty| builder.reinterpret(back.function.parameters()[1], ty)));
        let addresses = back.own.iter().filter(|own| own.0 == ParameterKind::Float).filter_map(|own| own.2);
        for (adjoint, address) in reverse.call(builder, &arguments, &adjoints).into_iter().zip(addresses) {
            builder.store(adjoint, back.or_zero(address, adjoint.ty()));
        }
        builder.finish(None);
        Ok([self.finish(&forward, part("result")), back.function])
    }
}

struct Adapter {
    function: Function,
    builder: Builder,
    /// Each of the subject's parameters, and the address of its derivative.
    own: Vec<(ParameterKind, Value, Option<Value>)>,
    result_derivative: Option<Value>,
}

impl Adapter {
    /// The address of a derivative, or where that is null, of a new zero.
    fn or_zero(&self, address: Value, ty: Type) -> Value {
        let zero = self.builder.spill(ty.zero());
        self.builder.select(self.builder.is_zero(address), zero, address)
    }

    fn arguments(&self, has_tangents: bool) -> Vec<Value> {
        let with_derivative = |&(role, value, address): &(ParameterKind, Value, Option<Value>)| {
            let tangent = |address| self.builder.load(value.ty(), self.or_zero(address, value.ty()));
            let derivative =
                if role == ParameterKind::Float { address.filter(|_| has_tangents).map(tangent) } else { address };
            [Some(value), derivative]
        };
        self.own.iter().flat_map(with_derivative).flatten().collect()
    }
}
