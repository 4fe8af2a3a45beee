//! The one alias relation, and the memory that unseen code can reach.
//!
//! The program's own objects are apart, and so are its globals. But the caller's pointers, and those that memory held
//! before the request, are *anonymous*: each may be another name for a global or for what another points to. Whether
//! a global can have such a name is known from the whole module. See `leaks.rs`.

use std::cell::{OnceCell, RefCell};

use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

use super::leaks::{Leaks, leaks_behind, leaks_of};
use super::private::family_of;
use super::records::named_records;
use super::{Goal, Origin};
use crate::ir::{Function, Op, Type, Value};

/// Whether two different objects may be the same memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Alias {
    No,
    /// Only if the caller or another file has arranged it. Where it would change a derivative, that is tested.
    Unlikely,
    May,
}

pub struct Outside {
    root: Option<Function>,
    /// For each parameter of the root, whether it promises not to alias.
    restricted: Vec<bool>,
    functions: FxHashSet<Function>,
    leaks: RefCell<FxHashMap<Value, Leaks>>,
    private: RefCell<FxHashMap<Value, Option<Origin>>>,
    records: OnceCell<IndexSet<Type>>,
    called_back: RefCell<FxHashMap<Value, bool>>,
    above_root: OnceCell<FxHashSet<Function>>,
    are_arguments_handed_out: OnceCell<bool>,
}

impl Outside {
    pub fn of(goal: &Goal, users_functions: &[Function]) -> Self {
        let functions = users_functions.iter().copied().collect();
        Self { root: Some(goal.root), restricted: goal.restricted.clone(), functions, ..Self::unrelated() }
    }

    /// For a function that is looked at apart from any request.
    pub fn unrelated() -> Self {
        let (functions, leaks, private, records, called_back, above_root, are_arguments_handed_out) =
            Default::default();
        Self {
            root: None,
            restricted: Vec::new(),
            functions,
            leaks,
            private,
            records,
            called_back,
            above_root,
            are_arguments_handed_out,
        }
    }

    fn is_leaked(&self, global: Value) -> bool {
        !self.leaks.borrow_mut().entry(global).or_insert_with(|| leaks_of(global, &self.functions)).is_empty()
    }

    /// What a global's pointers lead to, if only its family can reach that.
    pub fn private_memory(&self, holder: Origin) -> Option<Origin> {
        let Origin::Global(global) = holder else { return None };
        let mut known = self.private.borrow_mut();
        if !known.contains_key(&global) && !self.functions.is_empty() {
            let family = family_of(global, &self.functions).into_iter().flatten();
            known.extend(family.map(|member| (member, Some(Origin::Private(global)))));
        }
        *known.entry(global).or_default()
    }

    /// Whether no code writes a global by its name.
    pub fn is_never_assigned(&self, global: Value) -> bool {
        fn is_assigned(address: Value) -> bool {
            address.users().into_iter().any(|user| match user.op() {
                Op::Gep => is_assigned(user),
                Op::Store => user.operand(1) == address,
                Op::Call => user.callee_name().starts_with("llvm.mem") && user.operand(0) == address,
                op => matches!(op, Op::AtomicUpdate | Op::CompareExchange),
            })
        }
        global.is_internal() && !is_assigned(global)
    }

    /// The struct types that the module's functions name.
    pub fn records(&self) -> &IndexSet<Type> {
        self.records.get_or_init(|| named_records(self.functions.iter().copied()))
    }

    pub fn is_restricted(&self, origin: Origin) -> bool {
        origin.parameter().is_some_and(|at| self.restricted.get(at) == Some(&true))
    }

    /// For objects that were there before the request. `Analysis::alias` adds the program's own.
    pub fn alias(&self, first: Origin, second: Origin) -> Alias {
        let is_apart = |origin: Origin| {
            origin.is_read_only() || matches!(origin, Origin::Private(_)) || self.is_restricted(origin)
        };
        let has_shadow = first.is_shadowed_by_caller() || second.is_shadowed_by_caller();
        match (first, second) {
            _ if is_apart(first) || is_apart(second) => Alias::No,
            (Origin::Global(_) | Origin::Exception, Origin::Global(_) | Origin::Exception) => Alias::No,
            (Origin::Global(global), _) | (_, Origin::Global(global)) => match self.is_leaked(global) {
                true if !has_shadow => Alias::May,
                false if global.is_internal() => Alias::No,
                _ => Alias::Unlikely,
            },
            _ if has_shadow => Alias::Unlikely,
            _ => Alias::May,
        }
    }

    /// Whether unseen code can reach an object that it is not handed.
    pub fn is_known_to_unseen_code(&self, origin: Origin) -> bool {
        match origin {
            _ if origin.is_read_only() || origin.is_own() || self.is_restricted(origin) => false,
            Origin::Global(global) => !global.is_internal() || self.is_leaked(global) || self.is_called_back(global),
            Origin::Shadowed { .. } => *self.are_arguments_handed_out.get_or_init(|| self.find_handed_arguments()),
            Origin::Exception | Origin::Private(_) => false,
            _ => true,
        }
    }

    /// The program's functions that use a value, directly or through others.
    fn functions_above(&self, value: Value) -> FxHashSet<Function> {
        let (mut pending, mut seen) = (vec![value], FxHashSet::default());
        while let Some(value) = pending.pop() {
            for user in value.users() {
                let function = user.is_instruction().then(|| user.block().function());
                let is_ours = function.is_none_or(|function| self.functions.contains(&function));
                let above = function.map_or(user, Function::value);
                pending.extend((is_ours && seen.insert(above)).then_some(above));
            }
        }
        seen.into_iter().filter_map(Value::as_function).collect()
    }

    /// Whether unseen code can call a function that uses a global. It does not call the request again.
    fn is_called_back(&self, global: Value) -> bool {
        let above_root = self.above_root.get_or_init(|| {
            self.root
                .into_iter()
                .flat_map(|root| self.functions_above(root.value()).into_iter().chain([root]))
                .collect()
        });
        let is_callable = |function: &Function| {
            let is_start = ["main", "_QQmain"].contains(&function.name().as_str());
            !above_root.contains(function)
                && !is_start
                && (!function.is_discardable() || self.is_leaked(function.value()))
        };
        *self
            .called_back
            .borrow_mut()
            .entry(global)
            .or_insert_with(|| self.functions_above(global).iter().any(is_callable))
    }

    /// Whether the module hands to unseen code some memory that a request passes with a shadow.
    fn find_handed_arguments(&self) -> bool {
        let mut pointers = self.root.into_iter().flat_map(crate::known::requests::pointers_with_shadows);
        pointers.any(|pointer| leaks_behind(pointer, &self.functions).contains(Leaks::HANDED_OUT))
    }
}
