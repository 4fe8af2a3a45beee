//! Lets the loop vectoriser call glibc's vector math library. LLVM's own table of it has only six functions.

use inkwell::AddressSpace;
use inkwell::attributes::{Attribute, AttributeLoc};
use inkwell::module::Module as Ir;
use inkwell::types::BasicType;
use inkwell::values::{CallSiteValue, FunctionValue};

use crate::llvm;

/// What libmvec has had since glibc 2.35.
const ROUTINES: &str = "acos acosh asin asinh atan atan2 atanh cbrt cos cosh erf erfc exp exp10 exp2 expm1 hypot \
    log log10 log1p log2 pow sin sinh tan tanh";

/// Tells each call of a math function its AVX2 form, where the caller is compiled for AVX2.
pub(crate) fn offer_vector_forms(module: &Ir) {
    let context = module.get_context();
    let has_avx2 = |function: &FunctionValue| {
        let features = function.get_string_attribute(AttributeLoc::Function, "target-features");
        features.is_some_and(|list| list.get_string_value().to_string_lossy().split(',').any(|name| name == "+avx2"))
    };
    let blocks = module.get_functions().filter(has_avx2).flat_map(|function| function.get_basic_blocks());
    let instructions: Vec<_> = blocks.flat_map(|block| block.get_instructions()).collect();
    let mut forms = Vec::new();
    for call in instructions.into_iter().filter_map(|instruction| CallSiteValue::try_from(instruction).ok()) {
        let Some((form, variant)) = call.get_called_fn_value().and_then(|callee| vector_form(module, callee)) else {
            continue;
        };
        // The vector form sets no errno, so the scalar one must not be counted on to.
        let is_pure = context.create_enum_attribute(Attribute::get_named_enum_kind_id("memory"), 0);
        for attribute in [is_pure, context.create_string_attribute("vector-function-abi-variant", &variant)] {
            call.add_attribute(AttributeLoc::Function, attribute);
        }
        forms.push(form.as_global_value().as_pointer_value());
    }
    // Unused declarations would be gone before the vectoriser runs.
    let list = context.ptr_type(AddressSpace::default()).const_array(&forms);
    module.add_global(list.get_type(), None, "adjoin_vector_forms").set_initializer(&list);
}

/// The declaration, and the text by which the vector function ABI ties it to `scalar`.
fn vector_form<'context>(
    module: &Ir<'context>,
    scalar: FunctionValue<'context>,
) -> Option<(FunctionValue<'context>, String)> {
    let (context, symbol) = (module.get_context(), scalar.get_name().to_str().ok()?);
    let (float, lanes, suffix, intrinsic_suffix) = match scalar.get_type().get_return_type()? {
        kind if kind == context.f64_type().into() => (context.f64_type(), 4, "", ".f64"),
        kind if kind == context.f32_type().into() => (context.f32_type(), 8, "f", ".f32"),
        _ => return None,
    };
    let name = match symbol.strip_prefix("llvm.") {
        Some(intrinsic) => intrinsic.strip_suffix(intrinsic_suffix),
        None => symbol.strip_suffix(suffix),
    };
    let name = name.filter(|&name| !llvm::is_defined(scalar) && ROUTINES.split(' ').any(|routine| routine == name))?;
    let count = scalar.count_params() as usize;
    let shape = format!("N{lanes}{}", "v".repeat(count));
    let (form, vector) = (format!("_ZGVd{shape}_{name}{suffix}"), float.vec_type(lanes).as_basic_type_enum());
    let declare = || module.add_function(&form, vector.fn_type(&vec![vector.into(); count], false), None);
    Some((module.get_function(&form).unwrap_or_else(declare), format!("_ZGV_LLVM_{shape}_{symbol}({form})")))
}
