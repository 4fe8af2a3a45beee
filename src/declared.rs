//! What the source says of a function's numbers, where the IR does not: their signs, and what pointers point to.

use adjoin_passes::Element;
use inkwell::values::FunctionValue;

use crate::llvm::{self, BasicType};
use crate::signature::{Function, Type};

/// For the result and each parameter, the type of its number or of the numbers that it points to.
#[derive(Clone, Debug, Default)]
pub(crate) struct Declared {
    result: Option<Type>,
    parameters: Vec<Option<Type>>,
}

fn number_type(basic: BasicType, passed_as: &Type) -> Option<Type> {
    let is_named = |words: &[&str]| basic.name.split(' ').any(|word| words.contains(&word));
    match basic.name.as_str() {
        _ if basic.indirections != usize::from(*passed_as == Type::Pointer) => None,
        "float" => Some(Type::Float),
        "double" => Some(Type::Double),
        _ if basic.bits <= 64 && is_named(&["char", "short", "int", "long"]) => {
            Some(Type::Integer { bits: basic.bits, unsigned: is_named(&["unsigned"]) })
        }
        _ => None,
    }
}

impl Declared {
    pub(crate) fn of(function: &Function, ir: FunctionValue) -> Self {
        let mut types = llvm::source_types(ir).into_iter();
        let result = types.next().flatten().zip(function.result.as_ref());
        let types: Vec<_> = types.collect();
        // A struct may take several parameters of the IR, or none, so the others must be seen to be in their places.
        let is_in_place = |(basic, parameter): (&Option<BasicType>, &crate::Parameter)| {
            basic.is_some() || parameter.kind == Type::Pointer || !parameter.name.contains(".coerce")
        };
        let is_aligned =
            types.len() == function.parameters.len() && types.iter().zip(&function.parameters).all(is_in_place);
        let pairs = types.into_iter().zip(&function.parameters).filter(|_| is_aligned);
        Self {
            result: result.and_then(|(basic, kind)| number_type(basic, kind)),
            parameters: pairs.map(|(basic, parameter)| number_type(basic?, &parameter.kind)).collect(),
        }
    }

    /// `None` stands for the result.
    pub(crate) fn number(&self, parameter: Option<usize>) -> Option<&Type> {
        parameter.map_or(self.result.as_ref(), |index| self.parameters.get(index)?.as_ref())
    }

    /// The engine sees no type in an array that is only copied, or the type of the integers that it is copied in.
    pub(crate) fn correct(&self, function: &Function, elements: &mut [Element]) {
        for (index, element) in elements.iter_mut().enumerate() {
            let declared = match self.number(Some(index)).filter(|_| function.parameters[index].kind == Type::Pointer) {
                Some(Type::Float) => Element::Float { bits: 32 },
                Some(Type::Double) => Element::Float { bits: 64 },
                Some(&Type::Integer { bits, .. }) => Element::Integer { bits },
                _ => continue,
            };
            // Characters may stand for bytes of any type.
            let is_copied = matches!(element, Element::Integer { .. }) && declared != Element::Integer { bits: 8 };
            if *element == Element::Unknown || is_copied {
                *element = declared;
            }
        }
    }
}
