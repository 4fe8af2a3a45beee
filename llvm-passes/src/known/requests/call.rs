//! Reads one call of an entry point.

use std::collections::VecDeque;

use super::descriptors::first_descriptor;
use super::markers::Marker;
use super::pairs::starts_pair;
use super::values::{can_become, operands_after_function};
use crate::ir::{Function, Type, Value};
use crate::model::limits::MOST_RETURNED_FIELDS;
use crate::model::{Activity, Budget, Diagnostic, Form, Mode, Options, Request};

/// The entry points of `bindings/fortran/adjoin.f90` that have no interface, and so pass plain addresses.
const WITHOUT_INTERFACE: [&str; 4] =
    ["f__adjoin_autodiff_", "f__adjoin_fwddiff_", "f__adjoin_autodiff_result_", "f__adjoin_fwddiff_result_"];

pub struct Argument {
    pub activity: Activity,
    pub value: Value,
    /// One for each direction, or with a stride the first alone.
    pub shadows: Vec<Value>,
    pub stride: Option<Value>,
    /// What a pointer stands for, if the caller asked for the adjoint of a struct that is passed in memory.
    pub returned_as: Option<Type>,
}

/// A marker, if there is one, and the values up to the next.
#[derive(Clone, Default)]
struct MarkedValues {
    marker: Option<Activity>,
    stride: Option<Value>,
    /// Each says whether it may be a part of a struct.
    values: Vec<(Value, bool)>,
}

pub struct Call {
    pub call: Value,
    pub function: Function,
    pub mode: Mode,
    pub arguments: Vec<Argument>,
    pub returns_primal: bool,
    active_result: bool,
    options: Options,
    pub budget: Option<Value>,
    pub width: u32,
}

fn integer_after(marker: &str, operand: Option<Value>, fix: &str) -> Result<Value, Diagnostic> {
    let integer = operand.filter(|&operand| operand.ty().is_integer() && Marker::of(operand).is_none());
    integer.ok_or_else(|| Diagnostic::bad_request(format!("the marker `{marker}` is not followed by an integer"), fix))
}

pub fn width_of(operand: Option<Value>) -> Result<u32, Diagnostic> {
    let fix = format!("give a constant from 1 to {}", Form::WIDEST);
    let width = integer_after("width", operand, &fix)?.as_integer();
    let width = width.ok_or_else(|| Diagnostic::bad_request("the width is not known at compile time", &fix))?;
    let fitting = u32::try_from(width).ok().filter(|width| (1..=Form::WIDEST).contains(width));
    fitting.ok_or_else(|| Diagnostic::bad_request(format!("the width is {width}"), &fix))
}

impl Call {
    pub fn read(call: Value, function: Function, mode: Mode, options: Options) -> Result<Self, Diagnostic> {
        Self::read_operands(call, operands_after_function(call), function, mode, options)
    }

    pub fn read_operands(
        call: Value,
        operands: Vec<(usize, Value)>,
        function: Function,
        mode: Mode,
        options: Options,
    ) -> Result<Self, Diagnostic> {
        let mut read = Self {
            call,
            function,
            mode,
            arguments: Vec::new(),
            returns_primal: false,
            active_result: true,
            options,
            budget: None,
            width: 1,
        };
        let mut groups = VecDeque::from([MarkedValues::default()]);
        let (mut operands, mut shadows) = (operands.into_iter(), None);
        while let Some((position, operand)) = operands.next() {
            let mut next = || operands.next().map(|(_, operand)| operand);
            match Marker::of(operand) {
                Some(Marker::TapeBudget) => {
                    read.budget = Some(integer_after("tape_budget", next(), "give the budget in bytes")?);
                }
                Some(Marker::Width) => read.width = width_of(next())?,
                Some(Marker::Strided) => {
                    let stride = integer_after("dupv", next(), "give the bytes from one shadow to the next")?;
                    groups.push_back(MarkedValues {
                        marker: Some(Activity::Dup),
                        stride: Some(stride),
                        values: Vec::new(),
                    });
                }
                Some(Marker::Activity(activity)) => {
                    groups.push_back(MarkedValues { marker: Some(activity), ..MarkedValues::default() })
                }
                Some(Marker::PrimalReturn) => read.returns_primal = true,
                Some(Marker::ActiveResult(is_active)) => read.active_result = is_active,
                Some(Marker::StoreEverything) => read.options = Options::STORE_EVERYTHING,
                Some(Marker::NoEffect) => {}
                Some(Marker::Interleave) => shadows = Some(VecDeque::new()),
                Some(Marker::Vector | Marker::Scalar | Marker::Buffer) => {
                    let cause = "the markers `vector`, `scalar` and `buffer` are for a batch";
                    return Err(Diagnostic::bad_request(cause, "use const or dup in a derivative"));
                }
                None if let Some(shadows) = &mut shadows => {
                    shadows.push_back((operand, !call.argument_has(position, "noundef")))
                }
                Some(Marker::Allocated | Marker::Tape | Marker::NoFree) => {
                    let cause = "the markers `allocated`, `tape` and `nofree` are for split mode".to_owned();
                    return Err(Diagnostic::bad_request(cause, "call __adjoin_augmentfwd, and then __adjoin_reverse"));
                }
                None => {
                    if let Some(group) = groups.back_mut() {
                        group.values.push((operand, !call.argument_has(position, "noundef")));
                    }
                }
            }
        }
        if let Some(shadows) = shadows {
            read.hand_out(shadows, &mut groups);
        }
        if function.parameter_has(0, "sret") && read.read_arguments(groups.clone(), 0).is_err() {
            return Err(Diagnostic::bad_request(
                format!(
                    "`{}` returns a struct that holds pointers, or over {MOST_RETURNED_FIELDS} fields",
                    read.name()
                ),
                "return a float, or write the result through a pointer",
            ));
        }
        read.read_arguments(groups.clone(), 0).or_else(|fault| read.read_split_structs(groups).ok_or(fault))?;
        read.require_interface()?;
        Ok(read)
    }

    /// Puts each shadow after its argument. Any that are left make too many arguments.
    fn hand_out(&self, mut shadows: VecDeque<(Value, bool)>, groups: &mut VecDeque<MarkedValues>) {
        for group in groups.iter_mut().filter(|group| group.marker == Some(Activity::Dup)) {
            let count = group.values.len() * if group.stride.is_some() { 1 } else { self.width as usize };
            group.values.extend(shadows.drain(..count.min(shadows.len())));
        }
        groups.push_back(MarkedValues { values: shadows.into(), ..MarkedValues::default() });
    }

    fn require_interface(&self) -> Result<(), Diagnostic> {
        if !WITHOUT_INTERFACE.contains(&self.call.callee_name().as_str()) {
            return Ok(());
        }
        let mut pairs = self.arguments.iter().zip(self.function.signature().parameters());
        let by_value = pairs.position(|(argument, ty)| argument.value.ty().is_pointer() && !ty.is_pointer());
        let (index, kind) = match (first_descriptor(self.function), by_value) {
            (Some(index), _) => (index, "assumed-shape, allocatable, pointer or polymorphic"),
            (_, Some(index)) => (index, "passed by value"),
            _ => return Ok(()),
        };
        Err(Diagnostic::bad_request(
            format!(
                "argument {} of `{}` is {kind}, and this entry point passes plain addresses",
                index + 1,
                self.name()
            ),
            "use adjoin_gradient, or declare an entry point of your own with an interface",
        ))
    }

    fn name(&self) -> String {
        self.function.source_name()
    }

    fn default_activity(&self, ty: Type) -> Activity {
        match (ty.is_pointer(), self.function.module().holds_floats(ty), self.mode) {
            (true, ..) | (_, true, Mode::Forward) => Activity::Dup,
            (_, true, Mode::Reverse) => Activity::Out,
            _ => Activity::Const,
        }
    }

    /// A struct in two registers is two parameters, and its shadow follows both. Only clang tells which those are.
    fn read_split_structs(&mut self, groups: VecDeque<MarkedValues>) -> Option<()> {
        let splittable = groups.iter().filter(|group| self.may_be_split(group)).count();
        (1..1u32 << splittable.min(8)).find_map(|choice| self.read_arguments(groups.clone(), choice).ok())
    }

    fn may_be_split(&self, group: &MarkedValues) -> bool {
        let is_dup = group.marker == Some(Activity::Dup) && group.stride.is_none();
        is_dup && group.values.len() >= 2 * (1 + self.width as usize)
    }

    fn read_arguments(&mut self, groups: VecDeque<MarkedValues>, mut split: u32) -> Result<(), Diagnostic> {
        let (types, name) = (self.function.signature().parameters(), self.name());
        let is_fortran = self.call.block().function().name().starts_with("_Q");
        let count_fault = |how: &str| {
            let fix = if is_fortran {
                "follow each argument with its shadow, or put adjoin_const before it; integers need that too"
            } else {
                "pass each argument once, and a shadow after each one that is dup; pointers are dup unless marked const"
            };
            Diagnostic::bad_request(
                format!("too {how} arguments for `{name}`, which has {} parameters", types.len()),
                fix,
            )
        };
        self.arguments.clear();
        for group in groups {
            let may_be_split = self.may_be_split(&group);
            let mut is_tried_split = may_be_split && split & 1 == 1;
            split >>= u32::from(may_be_split);
            let (mut marker, mut stride, mut values) = (group.marker, group.stride, &group.values[..]);
            while let Some(&(_, is_part)) = values.first() {
                let index = self.arguments.len();
                let &ty = types.get(index).ok_or_else(|| count_fault("many"))?;
                let activity_of = |ty| marker.unwrap_or_else(|| self.default_activity(ty));
                let is_pair = starts_pair(self.function, index);
                let is_split = std::mem::take(&mut is_tried_split)
                    || (is_pair && is_part && types[index..][..2].iter().any(|&ty| activity_of(ty) == Activity::Dup));
                let (activity, parts) = (activity_of(ty), 1 + usize::from(is_split));
                let shadows = if stride.is_some() { 1 } else { self.width as usize };
                let count = parts * if is_split || activity == Activity::Dup { 1 + shadows } else { 1 };
                let taken = values.split_off(..count).ok_or_else(|| count_fault("few"))?;
                for part in 0..parts {
                    let &ty = types.get(index + part).ok_or_else(|| count_fault("many"))?;
                    // Only a whole word may be an address.
                    let is_plain = ty.integer_bits().is_some_and(|bits| bits < 64 || marker.is_none());
                    let activity = if !is_split {
                        activity
                    } else if is_plain {
                        Activity::Const
                    } else {
                        Activity::Dup
                    };
                    let own = taken[part..].iter().step_by(parts).map(|&(value, _)| value).collect();
                    self.add_argument(activity, ty, own, stride)?;
                }
                marker = marker.filter(|&activity| is_pair && !is_split && activity != Activity::Dup);
                stride = None;
            }
        }
        if self.arguments.len() < types.len() { Err(count_fault("few")) } else { Ok(()) }
    }

    /// Takes the argument's value, and then its shadows.
    fn add_argument(
        &mut self,
        activity: Activity,
        ty: Type,
        mut values: Vec<Value>,
        stride: Option<Value>,
    ) -> Result<(), Diagnostic> {
        let index = self.arguments.len();
        let fault = |problem: String, fix| {
            Err(Diagnostic::bad_request(
                format!("argument {} of `{}` has type {ty}, {problem}", index + 1, self.name()),
                fix,
            ))
        };
        if stride.is_some() && !ty.is_pointer() {
            return fault("and cannot be dupv".to_owned(), "use dup, with a value for each direction");
        }
        if let Some(wrong) = values.iter().find(|&&given| !can_become(given, ty)) {
            return fault(
                format!("but is given {}", wrong.ty()),
                "pass a value of the parameter's type, and check the markers before it",
            );
        }
        let returned_as = self.function.parameter_type_attribute(index, "byval").filter(|_| activity == Activity::Out);
        let shadows = if activity == Activity::Dup { values.split_off(1) } else { Vec::new() };
        let activity = if returned_as.is_some() { Activity::Dup } else { activity };
        self.arguments.push(Argument { activity, value: values[0], shadows, stride, returned_as });
        Ok(())
    }

    /// With an empty name.
    pub fn request(&self) -> Request {
        Request {
            function: self.function.name(),
            name: String::new(),
            mode: self.mode,
            activities: self.arguments.iter().map(|argument| argument.activity).collect(),
            active_result: self.active_result
                && self.function.module().holds_floats(self.function.signature().result()),
            options: Options {
                tape_budget: self.budget.map_or(self.options.tape_budget, |_| Budget::Parameter),
                ..self.options
            },
        }
    }
}
