//! Lets plain arrays stand for a Fortran function's arrays of assumed shape.

use inkwell::module::{Linkage, Module as Ir};
use inkwell::values::{BasicMetadataValueEnum, BasicValueEnum, FunctionValue};

use crate::error::{Error, Result};
use crate::llvm::{self, BasicType};
use crate::module::Module;

/// From flang's ISO_Fortran_binding.h.
const DESCRIPTOR_VERSION: u64 = 20_240_719;
const INTEGER1: u64 = 7;
const REAL4: u64 = 27;

fn type_code(element: &BasicType) -> Option<u64> {
    let doublings = u64::from((element.bits / 8).checked_ilog2()?);
    match element.bits {
        32 | 64 if element.name.starts_with("real") => Some(REAL4 + doublings - 2),
        _ => element.name.starts_with("integer").then_some(INTEGER1 + doublings),
    }
}

/// An array's extents, with the fastest first, and its elements' type code and bytes.
struct Layout {
    extents: Vec<u64>,
    code: u64,
    bytes: u64,
}

impl Module {
    /// Makes a function take plain arrays of these shapes where it takes arrays of assumed shape.
    ///
    /// A shape lists its extents as C does, with the fastest last. So Fortran's `a(3, 2)` has the shape `[2, 3]`.
    pub fn fix_shapes(&mut self, function: &str, shapes: &[Vec<usize>]) -> Result<()> {
        let function = self.function(function)?;
        self.ir.with_dependent(|_, module| {
            let Some(inner) = module.get_function(&function.symbol) else { return Ok(()) };
            let mut layouts = Vec::new();
            for (index, (assumed, shape)) in llvm::assumed_shapes(inner).into_iter().zip(shapes).enumerate() {
                let known = assumed.and_then(|(rank, element)| Some((rank, type_code(&element)?, element.bits / 8)));
                if let Some((rank, ..)) = known.filter(|known| known.0 != shape.len()) {
                    let problem = format!("has rank {rank}, so it takes a regular array that is nested {rank} deep");
                    return Err(Error::Argument { parameter: function.describe_parameter(index), problem });
                }
                let extents = shape.iter().rev().map(|&extent| extent as u64).collect();
                layouts.push(known.map(|(_, code, bytes)| Layout { extents, code, bytes: bytes.into() }));
            }
            if layouts.len() == function.parameters.len() && layouts.iter().any(Option::is_some) {
                wrap(module, inner, &layouts).map_err(|error| Error::Codegen(error.to_string()))?;
            }
            Ok(())
        })
    }
}

/// Adds a function that takes over the name of another, and calls that with descriptors.
fn wrap<'context>(
    module: &Ir<'context>,
    inner: FunctionValue<'context>,
    layouts: &[Option<Layout>],
) -> Result<(), inkwell::builder::BuilderError> {
    let (context, symbol) = (module.get_context(), inner.get_name().to_string_lossy().into_owned());
    inner.as_global_value().set_name(&format!("{symbol}.described"));
    inner.set_linkage(Linkage::Internal);
    let (outer, builder) = (module.add_function(&symbol, inner.get_type(), None), context.create_builder());
    builder.position_at_end(context.append_basic_block(outer, ""));
    let mut arguments = Vec::<BasicMetadataValueEnum>::new();
    for ((parameter, original), layout) in outer.get_param_iter().zip(inner.get_param_iter()).zip(layouts) {
        parameter.set_name(&original.get_name().to_string_lossy());
        let Some(Layout { extents, code, bytes }) = layout else {
            arguments.push(parameter.into());
            continue;
        };
        let word = |number| BasicValueEnum::from(context.i64_type().const_int(number, false));
        let mut fields = vec![parameter, word(*bytes), context.i32_type().const_int(DESCRIPTOR_VERSION, false).into()];
        fields.extend(
            [extents.len() as u64, *code, 0, 0]
                .map(|byte| BasicValueEnum::from(context.i8_type().const_int(byte, false))),
        );
        let mut stride = *bytes;
        for &extent in extents {
            fields.extend([1, extent, stride].map(word));
            stride *= extent;
        }
        let ty = context.struct_type(&fields.iter().map(BasicValueEnum::get_type).collect::<Vec<_>>(), false);
        let descriptor = builder.build_alloca(ty, "")?;
        for (index, field) in (0..).zip(fields) {
            builder.build_store(builder.build_struct_gep(ty, descriptor, index, "")?, field)?;
        }
        arguments.push(descriptor.into());
    }
    let result = builder.build_call(inner, &arguments, "")?.try_as_basic_value().basic();
    builder.build_return(result.as_ref().map(|value| value as _))?;
    Ok(())
}
