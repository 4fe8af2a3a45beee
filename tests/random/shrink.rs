//! Makes a failing program smaller, one edit at a time, for as long as it keeps failing.

use std::time::Instant;

use crate::ast::*;

pub fn shrink(mut program: Program, deadline: Instant, mut still_fails: impl FnMut(&Program) -> bool) -> Program {
    // Statements go first, since each takes many expressions with it.
    let mut expressions = false;
    loop {
        let before = program.clone();
        let mut number = 0;
        while let Some(candidate) = edited(&program, Edit { skip: number, expressions }) {
            if Instant::now() > deadline {
                return program;
            }
            if still_fails(&candidate) {
                program = candidate;
            } else {
                number += 1;
            }
        }
        if expressions && program == before {
            return program;
        }
        expressions = true;
    }
}

/// Walks a program and makes one of the possible edits, after passing over `skip` of them. Each edit makes the
/// program strictly simpler, so shrinking ends. The walk stops, with `Err`, once it has made its edit.
struct Edit {
    skip: usize,
    expressions: bool,
}

struct Done;
type Walk = Result<(), Done>;

fn edited(program: &Program, mut edit: Edit) -> Option<Program> {
    let mut program = program.clone();
    edit.program(&mut program).err().map(|Done| program)
}

impl Edit {
    /// Counts one possible edit, and makes it if its turn has come.
    fn offer(&mut self, make: impl FnOnce()) -> Walk {
        let Some(skip) = self.skip.checked_sub(1) else {
            make();
            return Err(Done);
        };
        self.skip = skip;
        Ok(())
    }

    fn replace<T: PartialEq>(&mut self, part: &mut T, simpler: T) -> Walk {
        if *part == simpler { Ok(()) } else { self.offer(|| *part = simpler) }
    }

    fn program(&mut self, program: &mut Program) -> Walk {
        let functions = program.functions.len();
        if functions > 1 && !program.functions[..functions - 1].iter().any(|f| calls(&f.body, functions)) {
            self.offer(|| program.functions.truncate(functions - 1))?;
        }
        self.replace(&mut program.arguments_alias, false)?;
        for at in (0..program.aims.len()).rev() {
            self.offer(|| _ = program.aims.remove(at))?;
            self.replace(&mut program.aims[at].offset, 0)?;
        }
        for function in &mut program.functions {
            self.replace(&mut function.body, Vec::new())?;
            self.replace(&mut function.is_far, false)?;
            self.block(&mut function.body)?;
            self.real(&mut function.result)?;
        }
        Ok(())
    }

    fn block(&mut self, block: &mut Block) -> Walk {
        for at in (0..block.len()).rev() {
            self.offer(|| drop(block.remove(at)))?;
            for inner in inner_blocks(&block[at]).into_iter().cloned().collect::<Vec<_>>() {
                self.offer(|| drop(block.splice(at..=at, inner)))?;
            }
            self.statement(&mut block[at])?;
        }
        Ok(())
    }

    fn statement(&mut self, statement: &mut Statement) -> Walk {
        match statement {
            Statement::Assign(place, value) | Statement::AddTo(place, value) => {
                self.real(value)?;
                self.place(place)
            }
            Statement::Accumulate(value)
            | Statement::Push(value)
            | Statement::Renew { factor: value, .. }
            | Statement::BlendRecord { with: value, .. }
            | Statement::Turn { with: value, .. }
            | Statement::SetCell(_, Cell::Double(value)) => self.real(value),
            Statement::SetCell(_, Cell::Floats(first, second)) => self.real(first).and_then(|()| self.real(second)),
            Statement::SetInteger(_, value)
            | Statement::Reallocate { spare: value, .. }
            | Statement::SetCell(_, Cell::Whole(value) | Cell::CopyOf(value)) => self.integer(value),
            Statement::SetCursor(_, pointer) | Statement::Keep(pointer) => self.pointer(pointer),
            Statement::SetHandle(_, pointer, tag) => self.pointer(pointer).and_then(|()| self.integer(tag)),
            Statement::SetView(_, view)
            | Statement::SetRecordView(_, view)
            | Statement::SetCell(_, Cell::Reference(view)) => self.view(view),
            Statement::Copy { to, from, .. } => self.argument(to).and_then(|()| self.view(from)),
            Statement::Clear { buffer, .. } | Statement::Effect(Effect::Refill { buffer, .. }) => self.argument(buffer),
            Statement::Call(call) => self.call(call),
            Statement::If(condition, taken, otherwise) => {
                self.block(taken)?;
                self.block(otherwise)?;
                self.condition(condition)
            }
            Statement::Switch(selector, arms) => {
                arms.iter_mut().try_for_each(|(arm, _)| self.block(arm))?;
                self.integer(selector)
            }
            Statement::Loop { kind, body, .. } => {
                self.block(body)?;
                self.replace(kind, LoopKind::Up(Count::Parameter))?;
                match kind {
                    LoopKind::While(condition) | LoopKind::Irreducible(_, condition) => self.condition(condition),
                    LoopKind::Decay(start) => self.real(start),
                    LoopKind::Resumed(_, start) => self.integer(start),
                    LoopKind::Maze(start, ways) => {
                        self.integer(start)?;
                        ways.iter_mut().try_for_each(|(condition, _)| self.condition(condition))
                    }
                    _ => Ok(()),
                }
            }
            Statement::ExitIf(condition, exit) => {
                self.condition(condition)?;
                if let Exit::Return(result) = exit { self.real(result) } else { Ok(()) }
            }
            Statement::SwapCursors
            | Statement::SwapOwned
            | Statement::SetSharedView { .. }
            | Statement::CopyRecord { .. }
            | Statement::CopyNumbers { .. }
            | Statement::Effect(_)
            | Statement::Pop => Ok(()),
        }
    }

    fn call(&mut self, call: &mut Call) -> Walk {
        match call.callee {
            Callee::Direct(_) => {}
            Callee::Chosen(_, first, second) => {
                self.replace(&mut call.callee, Callee::Direct(first))?;
                self.replace(&mut call.callee, Callee::Direct(second))?;
            }
            Callee::Table(_) => self.replace(&mut call.callee, Callee::Direct(1))?,
        }
        self.real(&mut call.scalar)?;
        self.place(&mut call.result)?;
        self.argument(&mut call.a)?;
        self.argument(&mut call.b)?;
        self.view(&mut call.c)
    }

    /// Offers `simplest`, then each operand, in place of an expression.
    fn simplify<T: Clone + PartialEq>(&mut self, part: &mut T, simplest: T, operands: Vec<T>) -> Walk {
        if !self.expressions {
            return Ok(());
        }
        std::iter::once(simplest).chain(operands).try_for_each(|simpler| self.replace(part, simpler))
    }

    fn real(&mut self, real: &mut Real) -> Walk {
        let operands = match real {
            Real::Unary(_, operand) => vec![(**operand).clone()],
            Real::Binary(_, operands) | Real::Select(_, operands) => operands.to_vec(),
            Real::Constant(_) | Real::Parameter => Vec::new(),
            _ => vec![Real::Parameter],
        };
        self.simplify(real, Real::Constant(50), operands)?;
        match real {
            Real::Unary(_, operand) => self.real(operand),
            Real::Binary(_, operands) => operands.iter_mut().try_for_each(|operand| self.real(operand)),
            Real::Select(condition, options) => {
                self.condition(condition)?;
                options.iter_mut().try_for_each(|option| self.real(option))
            }
            Real::Load(place) => self.place(place),
            Real::Read(view, index) => self.view(view).and_then(|()| self.index(index)),
            Real::Cell(integer) | Real::FromInteger(integer) => self.integer(integer),
            Real::Kept(index) | Real::Half(index) => self.index(index),
            Real::Constant(_) | Real::Parameter | Real::ListValue | Real::Decaying(_) | Real::Wind | Real::Noise => {
                Ok(())
            }
        }
    }

    fn place(&mut self, place: &mut Place) -> Walk {
        self.simplify(place, Place::Variable(0), Vec::new())?;
        match place {
            Place::Element(buffer, index) => self.argument(buffer).and_then(|()| self.index(index)),
            Place::Number(_, _, index) => self.index(index),
            _ => Ok(()),
        }
    }

    fn index(&mut self, index: &mut Index) -> Walk {
        self.simplify(index, Index::Constant(0), Vec::new())?;
        if let Index::Masked(integer) = index { self.integer(integer) } else { Ok(()) }
    }

    fn integer(&mut self, integer: &mut Integer) -> Walk {
        let operands = if let Integer::Binary(_, operands) = integer { operands.to_vec() } else { Vec::new() };
        self.simplify(integer, Integer::Constant(1), operands)
    }

    fn argument(&mut self, argument: &mut Argument) -> Walk {
        match argument {
            Argument::Lasting(pointer) => self.pointer(pointer),
            Argument::Owned(_) => self.simplify(argument, Argument::Lasting(Pointer::To(Buffer::A)), Vec::new()),
        }
    }

    fn pointer(&mut self, pointer: &mut Pointer) -> Walk {
        let options = match pointer {
            Pointer::Select { options, .. } => options.to_vec(),
            Pointer::Disguised(_, inner) => vec![(**inner).clone()],
            _ => Vec::new(),
        };
        self.simplify(pointer, Pointer::To(Buffer::A), options)?;
        match pointer {
            Pointer::Select { condition, .. } => self.condition(condition),
            Pointer::Disguised(_, inner) => self.pointer(inner),
            _ => Ok(()),
        }
    }

    fn view(&mut self, view: &mut View) -> Walk {
        let options = if let View::Select(_, options) = view { options.to_vec() } else { Vec::new() };
        self.simplify(view, View::Table, options)?;
        match view {
            View::Of(pointer) => self.pointer(pointer),
            View::Select(condition, _) => self.condition(condition),
            _ => Ok(()),
        }
    }

    fn condition(&mut self, condition: &mut Condition) -> Walk {
        // One of these two holds and the other does not, and the optimiser cannot tell which.
        let opaque = [Integer::Parameter, Integer::Binary("+", Box::new([Integer::Parameter, Integer::Constant(1)]))];
        let [odd, even] = opaque.map(Condition::Odd);
        if *condition == odd || *condition == even {
            return Ok(());
        }
        let mut simpler = vec![even];
        if let Condition::Both(parts) | Condition::Either(parts) = condition {
            simpler.extend(parts.iter().cloned());
        }
        self.simplify(condition, odd, simpler)?;
        if let Condition::Less(sides) = condition { sides.iter_mut().try_for_each(|x| self.real(x)) } else { Ok(()) }
    }
}

fn inner_blocks(statement: &Statement) -> Vec<&Block> {
    match statement {
        Statement::If(_, taken, otherwise) => vec![taken, otherwise],
        Statement::Switch(_, arms) => arms.iter().map(|(arm, _)| arm).collect(),
        Statement::Loop { body, .. } => vec![body],
        _ => Vec::new(),
    }
}

/// Whether `block` may call the last of `functions` functions.
fn calls(block: &Block, functions: usize) -> bool {
    block.iter().any(|statement| match statement {
        Statement::Call(call) => call.callee.targets(functions).contains(&(functions - 1)),
        _ => inner_blocks(statement).into_iter().any(|inner| calls(inner, functions)),
    })
}
