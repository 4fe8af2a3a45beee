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

/// A family of forms: the processor feature that it needs, its letter in the vector function ABI, and its bits.
type Family = (&'static str, char, u32);

const FAMILIES: [Family; 2] = [("+avx2", 'd', 256), ("+avx512dq", 'e', 512)];

/// Tells each call of a math function the vector forms that its caller is compiled for.
pub(crate) fn offer_vector_forms(module: &Ir) {
    let context = module.get_context();
    let mut forms = Vec::new();
    for caller in module.get_functions().collect::<Vec<_>>() {
        // With this limit, LLVM may pass a 512-bit vector in two halves, where libmvec expects one register.
        // Every function loses it, so that they still agree with each other.
        caller.remove_string_attribute(AttributeLoc::Function, "min-legal-vector-width");
        let families = families_of(caller);
        let instructions = caller.get_basic_blocks().into_iter().flat_map(|block| block.get_instructions());
        for call in instructions.filter_map(|instruction| CallSiteValue::try_from(instruction).ok()) {
            let form_in = |&family: &Family| vector_form(module, call.get_called_fn_value()?, family);
            let (declarations, variants): (Vec<_>, Vec<_>) = families.iter().filter_map(form_in).unzip();
            if variants.is_empty() {
                continue;
            }
            // The vector form sets no errno, so the scalar one must not be counted on to.
            let is_pure = context.create_enum_attribute(Attribute::get_named_enum_kind_id("memory"), 0);
            let variants = context.create_string_attribute("vector-function-abi-variant", &variants.join(","));
            for attribute in [is_pure, variants] {
                call.add_attribute(AttributeLoc::Function, attribute);
            }
            forms.extend(declarations.iter().map(|form| form.as_global_value().as_pointer_value()));
        }
    }
    // Unused declarations would be gone before the vectoriser runs.
    let list = context.ptr_type(AddressSpace::default()).const_array(&forms);
    module.add_global(list.get_type(), None, "adjoin_vector_forms").set_initializer(&list);
}

fn families_of(caller: FunctionValue) -> Vec<Family> {
    let Some(features) = caller.get_string_attribute(AttributeLoc::Function, "target-features") else {
        return Vec::new();
    };
    let features = features.get_string_value().to_string_lossy();
    FAMILIES.into_iter().filter(|family| features.split(',').any(|name| name == family.0)).collect()
}

/// The declaration, and the text by which the vector function ABI ties it to `scalar`.
fn vector_form<'context>(
    module: &Ir<'context>,
    scalar: FunctionValue<'context>,
    (_, letter, bits): Family,
) -> Option<(FunctionValue<'context>, String)> {
    let (context, symbol) = (module.get_context(), scalar.get_name().to_str().ok()?);
    let (float, lanes, suffix, intrinsic_suffix) = match scalar.get_type().get_return_type()? {
        kind if kind == context.f64_type().into() => (context.f64_type(), bits / 64, "", ".f64"),
        kind if kind == context.f32_type().into() => (context.f32_type(), bits / 32, "f", ".f32"),
        _ => return None,
    };
    let name = match symbol.strip_prefix("llvm.") {
        Some(intrinsic) => intrinsic.strip_suffix(intrinsic_suffix),
        None => symbol.strip_suffix(suffix),
    };
    let name = name.filter(|&name| !llvm::is_defined(scalar) && ROUTINES.split(' ').any(|routine| routine == name))?;
    let count = scalar.count_params() as usize;
    let shape = format!("N{lanes}{}", "v".repeat(count));
    let (form, vector) = (format!("_ZGV{letter}{shape}_{name}{suffix}"), float.vec_type(lanes).as_basic_type_enum());
    let declare = || module.add_function(&form, vector.fn_type(&vec![vector.into(); count], false), None);
    Some((module.get_function(&form).unwrap_or_else(declare), format!("_ZGV_LLVM_{shape}_{symbol}({form})")))
}
