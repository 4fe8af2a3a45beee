//! Calls with arguments that come as plain bytes, from another process.

use adjoin_passes::Element;

use super::{Argument, Compiled, GuardedArray};
use crate::error::Result;
use crate::module::Role;
use crate::signature::Type;

impl Compiled {
    /// Calls a kernel or its derivative. Each buffer holds an array's bytes, or starts with a number's.
    pub(crate) fn call_on_bytes(&self, is_derivative: bool, buffers: &mut [Vec<u8>]) -> Result<()> {
        let made = &self.derivative;
        let (function, roles) = match is_derivative {
            true => (&made.function, made.roles()),
            false => (&made.primal, (0..made.primal.parameters.len()).map(Role::Primal).collect()),
        };
        function.expect_arguments("buffers", buffers.len())?;
        let element = |role| match role {
            Role::Primal(index) | Role::Shadow(index) | Role::Adjoint(index) => match made.element(index) {
                Element::Unknown | Element::Integer { bits: 1 } => Element::Integer { bits: 8 },
                known => known,
            },
            Role::Result => unreachable!("a kernel has no result"),
        };
        let mut arrays: Vec<_> =
            buffers.iter().zip(roles).map(|(bytes, role)| GuardedArray::of_bytes(bytes, element(role))).collect();
        let mut arguments: Vec<Argument> = Vec::new();
        for (array, parameter) in arrays.iter_mut().zip(&function.parameters) {
            let number = (parameter.kind != Type::Pointer).then(|| array.numbers().first().copied()).flatten();
            arguments.push(number.map_or_else(|| array.argument(), Into::into));
        }
        if is_derivative { self.call(&mut arguments) } else { self.call_primal(&mut arguments) }?;
        for (buffer, array) in buffers.iter_mut().zip(&mut arrays) {
            let after = array.bytes();
            buffer[..after.len()].copy_from_slice(after);
        }
        Ok(())
    }
}
