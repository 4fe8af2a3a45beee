//! The effects of those routines of flang's runtime that pass on no derivative. Those that do have models.
//!
//! A routine is known by its stem: its name without the prefix, and without a kind after it.

use super::Effect;

const PREFIX: &str = "_FortranA";

/// These return an integer, a logical or the time.
const INQUIRIES: &str = "Size SizeDim LboundDim IsAssumedSize ClassIs SameTypeAs ExtendsTypeOf PointerIsAssociated \
    CharacterCompare CharacterCompareScalar Parity IAll IAny IParity DotProductInteger DotProductLogical \
    MaxvalInteger MinvalInteger SumInteger ProductInteger ModInteger ModuloInteger Ceiling Floor Nint Exponent \
    IsFinite IsNaN SelectedIntKind SelectedIntKindMasked SelectedRealKind SelectedRealKindMasked SelectedCharKind \
    SelectedLogicalKind CpuTime SystemClockCount SystemClockCountMax SystemClockCountRate time ArgumentCount Sleep \
    Flush MapException feclearexcept feraiseexcept fetestexcept fegetexcept SupportHalting GetUnderflowMode";

/// With a kind these return their answer, and without one they allocate it.
const SEARCHES: &str = "Index Scan Verify LenTrim";

/// These put integers, logicals or text behind their first argument.
const PRODUCERS: &str = "Lbound Ubound Shape AllDim AnyDim CountDim ParityDim IAllDim IAnyDim IParityDim Findloc \
    FindlocDim MaxlocInteger MinlocInteger MaxlocCharacter MinlocCharacter MaxvalCharacter MinvalCharacter Trim Adjustl \
    Adjustr Repeat CharacterConcatenate CharacterConcatenateScalar CharacterMax CharacterMin RandomSeedSize RandomSeedGet \
    RandomSeedPut RandomSeedDefaultPut RandomInit";

pub fn is_routine(symbol: &str) -> bool {
    symbol.starts_with(PREFIX)
}

pub fn effect_of(symbol: &str) -> Option<Effect> {
    let name = symbol.strip_prefix(PREFIX)?;
    let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit() || letter == '_');
    let is_in = |table: &str| table.split(' ').any(|word| word == stem);
    let multiplies_no_reals = name.starts_with("Matmul") && !name.contains("Real") && !name.contains("Complex");
    if crate::runtime::has_model(symbol) || name.contains("Input") {
        None
    } else if is_in(INQUIRIES) || (is_in(SEARCHES) && stem != name) {
        Some(Effect::Inspect)
    } else if is_in(PRODUCERS) || is_in(SEARCHES) || multiplies_no_reals || name.starts_with("ioBeginInternal") {
        Some(Effect::Bookkeeping { changes: 1 })
    } else {
        name.starts_with("io").then_some(Effect::Inspect)
    }
}
