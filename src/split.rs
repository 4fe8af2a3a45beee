//! Derivatives in two halves: one runs the function, and the other runs its reverse sweep later.

use adjoin_passes::layout;
use adjoin_passes::{Report, Request};

use crate::error::{Error, Result};
use crate::module::{Derivative, Module, Role};
use crate::signature::Function;

/// The two halves of a gradient that has been added to a [`Module`].
#[derive(Clone, Debug)]
pub struct Split {
    /// Its function is the forward half.
    pub(crate) derivative: Derivative,
    pub(crate) reverse: Function,
}

impl Module {
    /// Adds a gradient in two halves, `NAME_augmented` and `NAME_reverse`, where `NAME` is the request's.
    ///
    /// The first takes the original's parameters, each `Dup` followed by its shadow, and the address at which to
    /// store a tape. The second takes that tape, each shadow or adjoint's address, the seed, and whether to keep the
    /// tape for another run. [`compile_split`](Self::compile_split) runs them in this process.
    pub fn split(&mut self, request: &Request) -> Result<Split> {
        self.add_halves(request, false)
    }

    pub(crate) fn add_halves(&mut self, request: &Request, keeps_arguments: bool) -> Result<Split> {
        let primal = self.function(&request.function)?;
        primal.validate(request)?;
        let [name, reverse_name] = ["augmented", "reverse"].map(|half| format!("{}_{half}", request.name));
        let request = Request { function: primal.symbol.clone(), name, ..request.clone() };
        let mut split = self.ir.with_dependent(|_, module| {
            let is_taken = |name: &&String| module.get_function(name).is_some() || module.get_global(name).is_some();
            if let Some(name) = [&request.name, &reverse_name].into_iter().find(is_taken) {
                return Err(Error::NameTaken { name: name.clone() });
            }
            let report =
                adjoin_passes::split(module, &request, &reverse_name, keeps_arguments).map_err(Error::refused)?;
            let [function, reverse] = [&request.name, &reverse_name]
                .map(|name| Function::new(name, module.get_function(name).expect("the engine adds both halves")));
            Ok(Split { derivative: Derivative::new(module, request.clone(), 1, report, [primal, function]), reverse })
        })?;
        split.name_parameters();
        self.differentiated.insert(request.function);
        Ok(split)
    }
}

impl Split {
    /// What the engine found and planned.
    pub fn report(&self) -> &Report {
        &self.derivative.report
    }

    /// The half that runs the function.
    pub fn forward(&self) -> &Function {
        &self.derivative.function
    }

    /// The half that runs the reverse sweep.
    pub fn reverse(&self) -> &Function {
        &self.reverse
    }

    /// For each half, what its parameters are for. `None` is the tape, or whether to keep it.
    pub(crate) fn roles(&self) -> [Vec<Option<Role>>; 2] {
        let request = &self.derivative.request;
        let halves =
            [layout::forward_half(request), layout::reverse_half(request, self.derivative.primal.returns_floats())];
        halves.map(|half| half.into_iter().map(|purpose| Some(Role::of(purpose)?.0)).collect())
    }

    fn name_parameters(&mut self) {
        let (roles, primal) = (self.roles(), &self.derivative.primal);
        for (half, roles) in [&mut self.derivative.function, &mut self.reverse].into_iter().zip(roles) {
            for (parameter, role) in half.parameters.iter_mut().zip(roles) {
                parameter.name = match role {
                    Some(role) => role.name(primal, "d"),
                    None if parameter.kind == crate::Type::Pointer => "tape".to_owned(),
                    None => "keep_tape".to_owned(),
                };
            }
        }
    }
}
