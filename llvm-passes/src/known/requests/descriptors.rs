//! Fortran's array descriptors among a function's arguments.
//!
//! A derivative finds a shadow's elements with the strides of its argument, and a caller with no interface passes no
//! descriptor at all. Neither shows in a signature, so `runtime/fortran_shadows.c` tests both before the call. A
//! descriptor is known by how the function uses a pointer. The optimiser erases most of those signs, so they are
//! noted before it runs.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::call::Call;
use crate::ir::{Builder, Function, Module, Op, Type, Value};
use crate::model::limits::DEEPEST_DESCRIPTOR_CALL;
use crate::runtime;

/// Has the number of parameters, and then the places that each leads to.
const ATTRIBUTE: &str = "adjoin-descriptors";
const TBAA_NAME: &str = "descriptor member";

/// Where a descriptor is, from an argument.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Whereabouts {
    /// The argument is one.
    Itself,
    /// So many bytes into a derived type.
    Component(i64),
    /// The same, where the argument is the descriptor of a polymorphic, allocatable or pointer scalar.
    ComponentBehind(i64),
}

impl Whereabouts {
    fn moved(self, by: i64) -> Self {
        match self {
            Self::Itself => Self::Component(by),
            Self::Component(offset) => Self::Component(offset + by),
            Self::ComponentBehind(offset) => Self::ComponentBehind(offset + by),
        }
    }

    /// Where a callee's place is, if this is where its argument points.
    fn then(self, inner: Self) -> Option<Self> {
        match (self, inner) {
            (_, Self::Itself) => Some(self),
            (_, Self::Component(offset)) => Some(self.moved(offset)),
            (Self::Itself | Self::Component(0), Self::ComponentBehind(_)) => Some(inner),
            _ => None,
        }
    }

    /// As the runtime takes it.
    fn numbers(self) -> [i64; 2] {
        match self {
            Self::Itself => [0, 0],
            Self::Component(offset) => [1, offset],
            Self::ComponentBehind(offset) => [2, offset],
        }
    }

    fn from_numbers([kind, offset]: [i64; 2]) -> Self {
        match kind {
            0 => Self::Itself,
            1 => Self::Component(offset),
            _ => Self::ComponentBehind(offset),
        }
    }
}

type Places = IndexSet<(usize, Whereabouts)>;

pub fn is_descriptor(module: Module, ty: Type) -> bool {
    let start = [64, 32, 8, 8, 8, 8].map(|bits| module.integer(bits));
    ty.is_struct()
        && ty.member_count() as usize > start.len()
        && ty.member(0).is_pointer()
        && (1..).zip(start).all(|(index, member)| ty.member(index) == member)
        && ty == module.structure(&(0..ty.member_count()).map(|index| ty.member(index)).collect::<Vec<_>>())
}

/// `None` if the function was not marked, or has since lost a parameter.
fn noted(function: Function) -> Option<Places> {
    let text = function.text_attribute(ATTRIBUTE)?;
    let numbers: Vec<i64> = text.split(' ').filter_map(|word| word.parse().ok()).collect();
    let (&count, places) = numbers.split_first()?;
    let places = places.chunks_exact(3).map(|at| (at[0] as usize, Whereabouts::from_numbers([at[1], at[2]])));
    (count as usize == function.parameters().len()).then(|| places.collect())
}

#[derive(Default)]
struct DescriptorSearch {
    known: FxHashMap<Function, Places>,
    depth: usize,
}

impl DescriptorSearch {
    fn places_of(&mut self, function: Function) -> Places {
        if let Some(known) = self.known.get(&function) {
            return known.clone();
        }
        let earlier = noted(function);
        let mut places = earlier.clone().unwrap_or_default();
        if self.depth == DEEPEST_DESCRIPTOR_CALL {
            return places;
        }
        self.known.insert(function, places.clone());
        self.depth += 1;
        for (index, parameter) in function.parameters().into_iter().enumerate() {
            let found =
                if parameter.ty().is_pointer() { self.follow(function.module(), parameter) } else { Vec::new() };
            // Optimised code does not tell a first component from the argument itself.
            let doubted = |place| {
                if earlier.is_some() && place == Whereabouts::Itself { Whereabouts::Component(0) } else { place }
            };
            places.extend(found.into_iter().map(|place| (index, doubted(place))));
        }
        self.depth -= 1;
        self.known.insert(function, places.clone());
        places
    }

    fn follow(&mut self, module: Module, parameter: Value) -> Vec<Whereabouts> {
        let is_temporary = |value: Value| value.op() == Op::Alloca && is_descriptor(module, value.allocated_type());
        let (mut pending, mut seen, mut found) = (vec![(parameter, Whereabouts::Itself)], IndexSet::new(), Vec::new());
        while let Some((pointer, place)) = pending.pop() {
            if !seen.insert(pointer) {
                continue;
            }
            for user in pointer.users() {
                match user.op() {
                    Op::Gep => {
                        found.extend(is_descriptor(module, user.indexed_type()).then_some(place));
                        if let Some((offset, _)) = user.gep_offset(module).filter(|(_, terms)| terms.is_empty()) {
                            pending.push((user, place.moved(offset)));
                        }
                    }
                    Op::Select | Op::Phi => pending.push((user, place)),
                    Op::Load if user.ty().is_pointer() => {
                        found.extend(user.tbaa_fields().iter().any(|field| field.name == TBAA_NAME).then_some(place));
                        pending.extend(place.then(Whereabouts::ComponentBehind(0)).map(|behind| (user, behind)));
                    }
                    Op::Load | Op::Store if is_descriptor(module, user.accessed_value().ty()) => found.push(place),
                    Op::Call if user.callee_name().starts_with("llvm.memcpy.") => {
                        let (target, source) = (user.operand(0), user.operand(1));
                        found.extend((is_temporary(target) || is_temporary(source)).then_some(place));
                        pending.extend(is_temporary(target).then_some((target, place)));
                    }
                    Op::Call if let Some(callee) = user.callee().filter(|callee| callee.has_body()) => {
                        let arguments = user.arguments();
                        let given =
                            self.places_of(callee).into_iter().filter(|at| arguments.get(at.0) == Some(&pointer));
                        found.extend(given.filter_map(|(_, inner)| place.then(inner)));
                    }
                    _ => {}
                }
            }
        }
        found
    }
}

/// Says whether it marked any function.
pub fn mark(module: Module) -> bool {
    let has_fortran_name = |function: &Function| {
        let symbol = function.name();
        symbol.starts_with("_Q") || symbol.starts_with("_Fortran") || symbol.ends_with('_')
    };
    if !module.functions().iter().any(has_fortran_name) {
        return false;
    }
    let mut search = DescriptorSearch::default();
    let all: Vec<_> = module.functions().into_iter().filter(|function| function.has_body()).collect();
    let found: Vec<_> = all.into_iter().map(|function| (function, search.places_of(function))).collect();
    let mut is_changed = false;
    for (function, places) in found.into_iter().filter(|(_, places)| !places.is_empty()) {
        let mut text = function.parameters().len().to_string();
        for (index, place) in places {
            let [kind, offset] = place.numbers();
            text += &format!(" {index} {kind} {offset}");
        }
        function.set_text_attribute(ATTRIBUTE, &text);
        is_changed = true;
    }
    is_changed
}

/// The first parameter that is known to be a descriptor.
pub fn first_descriptor(function: Function) -> Option<usize> {
    noted(function)?.into_iter().filter(|&(_, place)| place == Whereabouts::Itself).map(|(index, _)| index).min()
}

/// Tests the descriptors before a request. With `follows`, a shadow that the call moves takes its argument's new bounds.
pub fn guard(call: &Call, follows: bool) {
    let (module, before) = (call.function.module(), Builder::before(call.call));
    let mut places: Vec<_> = DescriptorSearch::default().places_of(call.function).into_iter().collect();
    // The others are found through these.
    places.sort_by_key(|&(_, place)| place != Whereabouts::Itself);
    for (index, place) in places {
        let argument = &call.arguments[index];
        if argument.stride.is_some() || !argument.shadows.iter().chain([&argument.value]).all(|at| at.ty().is_pointer())
        {
            continue;
        }
        let [kind, offset] = place.numbers().map(|number| module.word(number as u64));
        let is_constant = argument.shadows.is_empty() && place == Whereabouts::Itself;
        for &shadow in argument.shadows.iter().chain(is_constant.then_some(&argument.value)) {
            let pair = [argument.value, shadow, kind, offset];
            let old =
                runtime::call(&before, "check_descriptors", &[&pair[..], &[module.word(index as u64 + 1)]].concat());
            if follows && !is_constant {
                call.call.isolate_result();
                runtime::call(&Builder::after(call.call), "follow_descriptor", &[&pair[..], &[old]].concat());
            }
        }
    }
}
