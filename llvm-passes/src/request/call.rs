//! Reads one call of an entry point, and replaces it with a call of the derivative.

use std::collections::VecDeque;

use super::halves::starts_pair;
use super::markers::Marker;
use crate::api::{Activity, Budget, Form, Mode, Options, Request};
use crate::diagnostic::{Diagnostic, Kind, shortened};
use crate::emit::holds_floats;
use crate::ir::{Builder, Function, Op, Type, Value, demangle};

pub struct Argument {
    pub activity: Activity,
    pub value: Value,
    /// One for each direction, or with a stride the first alone.
    pub shadows: Vec<Value>,
    stride: Option<Value>,
    /// What a pointer stands for, if the caller asked for the adjoint of a struct that is passed in memory.
    pub returned_as: Option<Type>,
}

/// A marker, if there is one, and the values up to the next.
#[derive(Clone, Default)]
struct Group {
    marker: Option<Activity>,
    stride: Option<Value>,
    /// Each says whether it may be a part of a struct.
    values: Vec<(Value, bool)>,
}

pub struct Call {
    pub call: Value,
    pub function: Function,
    mode: Mode,
    pub arguments: Vec<Argument>,
    returns_primal: bool,
    active_result: bool,
    options: Options,
    budget: Option<Value>,
    pub width: u32,
}

pub fn bad(cause: String, fix: &str) -> Diagnostic {
    Diagnostic::new(Kind::BadRequest, cause, fix)
}

pub fn result_address(call: Value) -> Option<(Value, Type)> {
    call.argument_type_attribute(0, "sret").map(|ty| (call.operand(0), ty))
}

/// The operand that says what to differentiate.
pub fn function_operand(call: Value) -> Option<Value> {
    call.arguments().get(usize::from(result_address(call).is_some())).copied()
}

/// Each comes with its position.
pub fn operands_after_function(call: Value) -> Vec<(usize, Value)> {
    call.arguments().into_iter().enumerate().skip(1 + usize::from(result_address(call).is_some())).collect()
}

pub fn can_become(value: Value, ty: Type) -> bool {
    let is_word = |ty: Type| ty.is_pointer() || ty.is_integer();
    let is_float = |ty: Type| ty.float_kind().is_some() && !ty.is_vector();
    value.ty() == ty
        || (is_word(value.ty()) && is_word(ty))
        || (is_float(ty) && (is_float(value.ty()) || value.as_integer().is_some()))
}

/// Undoes the promotions of a variadic call.
pub fn converted(builder: &Builder, value: Value, ty: Type) -> Value {
    match (value.ty(), ty) {
        (from, to) if from == to => value,
        (from, _) if from.is_pointer() => {
            builder.cast(if ty.is_pointer() { Op::AddrSpaceCast } else { Op::PtrToInt }, value, ty)
        }
        (_, to) if to.is_pointer() => builder.cast(Op::IntToPtr, value, ty),
        (from, to) if from.is_integer() && to.is_integer() => builder.resize_signed(value, ty),
        (from, _) if from.is_integer() => builder.cast(Op::SIToFP, value, ty),
        _ => builder.resize_float(value, ty),
    }
}

fn integer_after(marker: &str, operand: Option<Value>, fix: &str) -> Result<Value, Diagnostic> {
    let integer = operand.filter(|&operand| operand.ty().is_integer() && Marker::of(operand).is_none());
    integer.ok_or_else(|| bad(format!("the marker `{marker}` is not followed by an integer"), fix))
}

fn width_of(operand: Option<Value>) -> Result<u32, Diagnostic> {
    let fix = format!("give a constant from 1 to {}", Form::WIDEST);
    let width = integer_after("width", operand, &fix)?.as_integer();
    let width = width.ok_or_else(|| bad("the width is not known at compile time".to_owned(), &fix))?;
    let fitting = u32::try_from(width).ok().filter(|width| (1..=Form::WIDEST).contains(width));
    fitting.ok_or_else(|| bad(format!("the width is {width}"), &fix))
}

impl Argument {
    fn shadows(&self, builder: &Builder, ty: Type, width: u32) -> Vec<Value> {
        let given: Vec<_> = self.shadows.iter().map(|&shadow| converted(builder, shadow, ty)).collect();
        let Some(stride) = self.stride else { return given };
        let stride = builder.resize_signed(stride, builder.module.integer(64));
        std::iter::successors(Some(given[0]), |&last| Some(builder.offset(last, stride))).take(width as usize).collect()
    }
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
        let mut groups = VecDeque::from([Group::default()]);
        let mut operands = operands.into_iter();
        while let Some((position, operand)) = operands.next() {
            let mut next = || operands.next().map(|(_, operand)| operand);
            match Marker::of(operand) {
                Some(Marker::TapeBudget) => {
                    read.budget = Some(integer_after("tape_budget", next(), "give the budget in bytes")?);
                }
                Some(Marker::Width) => read.width = width_of(next())?,
                Some(Marker::Strided) => {
                    let stride = integer_after("dupv", next(), "give the bytes from one shadow to the next")?;
                    groups.push_back(Group { marker: Some(Activity::Dup), stride: Some(stride), values: Vec::new() });
                }
                Some(Marker::Activity(activity)) => {
                    groups.push_back(Group { marker: Some(activity), ..Group::default() })
                }
                Some(Marker::PrimalReturn) => read.returns_primal = true,
                Some(Marker::ActiveResult(is_active)) => read.active_result = is_active,
                Some(Marker::StoreEverything) => read.options = Options::STORE_EVERYTHING,
                Some(Marker::NoEffect) => {}
                Some(Marker::Allocated | Marker::Tape | Marker::NoFree) => {
                    let cause = "the markers `allocated`, `tape` and `nofree` are for split mode".to_owned();
                    return Err(bad(cause, "call __adjoin_augmentfwd, and then __adjoin_reverse"));
                }
                None => groups
                    .back_mut()
                    .into_iter()
                    .for_each(|group| group.values.push((operand, !call.argument_has(position, "noundef")))),
            }
        }
        if function.parameter_has(0, "sret") && read.read_arguments(groups.clone(), 0).is_err() {
            return Err(bad(
                format!("`{}` returns a struct through memory", read.name()),
                "return a float, or write the result through a pointer",
            ));
        }
        read.read_arguments(groups.clone(), 0).or_else(|fault| read.read_split_structs(groups).ok_or(fault))?;
        Ok(read)
    }

    fn name(&self) -> String {
        shortened(&demangle(&self.function.name()))
    }

    fn default_activity(&self, ty: Type) -> Activity {
        match (ty.is_pointer(), holds_floats(self.function, ty), self.mode) {
            (true, ..) | (_, true, Mode::Forward) => Activity::Dup,
            (_, true, Mode::Reverse) => Activity::Out,
            _ => Activity::Const,
        }
    }

    /// A struct in two registers is two parameters, and its shadow follows both. Only clang tells which those are.
    fn read_split_structs(&mut self, groups: VecDeque<Group>) -> Option<()> {
        let splittable = groups.iter().filter(|group| self.may_be_split(group)).count();
        (1..1u32 << splittable.min(8)).find_map(|choice| self.read_arguments(groups.clone(), choice).ok())
    }

    fn may_be_split(&self, group: &Group) -> bool {
        let is_dup = group.marker == Some(Activity::Dup) && group.stride.is_none();
        is_dup && group.values.len() >= 2 * (1 + self.width as usize)
    }

    fn read_arguments(&mut self, groups: VecDeque<Group>, mut split: u32) -> Result<(), Diagnostic> {
        let (types, name) = (self.function.signature().parameters(), self.name());
        let count_fault = |how: &str| {
            let fix = "pass each argument once, and a shadow after each one that is dup; pointers are dup unless marked const";
            bad(format!("too {how} arguments for `{name}`, which has {} parameters", types.len()), fix)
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
            Err(bad(format!("argument {} of `{}` has type {ty}, {problem}", index + 1, self.name()), fix))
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
            active_result: self.active_result && holds_floats(self.function, self.function.signature().result()),
            options: Options {
                tape_budget: self.budget.map_or(self.options.tape_budget, |_| Budget::Parameter),
                ..self.options
            },
        }
    }

    pub fn replace_with_call_of(&self, derivative: Function) {
        let (call, builder) = (self.call, Builder::before(self.call));
        let (module, returned) = (builder.module, self.function.signature().result());
        let mut outputs = Vec::new();
        let mut output = |ty: Type| {
            let slot = builder.variable(ty);
            builder.store(ty.zero(), slot);
            outputs.push((slot, ty));
            slot
        };
        let (mut passed, mut positions) = (Vec::new(), Vec::new());
        for (argument, ty) in self.arguments.iter().zip(self.function.signature().parameters()) {
            positions.push(passed.len());
            passed.push(converted(&builder, argument.value, ty));
            passed.extend(argument.shadows(&builder, ty, self.width));
            let returned_as = argument.returned_as.or((argument.activity == Activity::Out).then_some(ty));
            passed.extend((0..self.width).filter_map(|_| returned_as.map(&mut output)));
        }
        for _ in (0..self.width).filter(|_| self.request().active_result) {
            passed.push(if self.mode == Mode::Forward { output(returned) } else { ones(&builder, returned) });
        }
        passed.extend(self.budget.map(|bytes| builder.resize_unsigned(bytes, module.integer(64))));
        let result = self.call_instead(derivative, &passed, &positions);
        let builder = Builder::after(call);
        let primal = (self.returns_primal && !returned.is_void()).then_some(result);
        let parts: Vec<_> =
            primal.into_iter().chain(outputs.iter().map(|&(slot, ty)| builder.load(ty, slot))).collect();
        deliver(&builder, call, &parts);
    }

    /// Puts a call of a derivative before this one. `positions` says where the function's own arguments are.
    pub fn call_instead(&self, derivative: Function, arguments: &[Value], positions: &[usize]) -> Value {
        self.call.isolate_result();
        let result = self.call.call_like(derivative, arguments);
        result.copy_convention(None, self.function, None);
        positions
            .iter()
            .enumerate()
            .for_each(|(from, &to)| result.copy_convention(Some(to), self.function, Some(from)));
        result
    }
}

/// Replaces a call of an entry point with the parts of its result.
pub fn deliver(builder: &Builder, call: Value, parts: &[Value]) {
    if let Some((address, ty)) = result_address(call) {
        builder.store(fit(builder, parts, ty), address);
    }
    call.replace_with(if call.ty().is_void() { call } else { fit(builder, parts, call.ty()) });
}

fn ones(builder: &Builder, ty: Type) -> Value {
    if ty.is_aggregate() {
        return (0..ty.member_count())
            .fold(ty.zero(), |all, index| builder.with_member(all, index, ones(builder, ty.member(index))));
    }
    if ty.float_kind().is_some() { ty.float(1.0) } else { ty.zero() }
}

/// The parts of a result as the declared type, which the ABI may have packed into registers.
pub fn fit(builder: &Builder, parts: &[Value], ty: Type) -> Value {
    let is_float = |ty: Type| ty.float_kind().is_some() && !ty.is_vector();
    match parts.first() {
        None => ty.zero(),
        Some(&first) if is_float(ty) && is_float(first.ty()) => builder.resize_float(first, ty),
        Some(_) => {
            let all = builder.module.structure(&parts.iter().map(|part| part.ty()).collect::<Vec<_>>());
            builder.reinterpret(
                (0..).zip(parts).fold(all.zero(), |all, (index, &part)| builder.with_member(all, index, part)),
                ty,
            )
        }
    }
}
