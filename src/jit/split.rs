//! Runs the halves of a split derivative in this process.

use std::ptr;

use super::argument::Expected;
use super::{Argument, Number, Session, entry, find_pair, link, require_plain_signature};
use crate::error::{Error, Result};
use crate::llvm;
use crate::module::{Module, Role};
use crate::signature::Function;
use crate::split::Split;

const ENTRIES: [&str; 2] = ["adjoin.call_forward", "adjoin.call_reverse"];

/// The halves of a gradient as machine code in this process. It is trusted as [`Compiled`](crate::Compiled) is.
pub struct CompiledSplit {
    split: Split,
    /// For each of the original's parameters, whether it is only read.
    read_only: Vec<bool>,
    code: [entry::Code; 2],
    session: Session,
}

/// What one run of the forward half left for the reverse half.
pub struct Tape<'a> {
    compiled: &'a CompiledSplit,
    handle: u64,
    result: Option<Number>,
    /// The tape may hold addresses in the shadows, so it has its own. Each comes with its argument's position.
    shadows: Vec<(usize, Vec<u128>)>,
    /// A custom rule's reverse function may read these again.
    arguments: Vec<Argument<'a>>,
    _copies: Vec<Vec<u128>>,
}

impl Module {
    /// Like [`compile`](Self::compile), for the halves that [`split`](Self::split) added.
    ///
    /// ```
    /// use adjoin::{Language, Module, Number};
    ///
    /// let mut module = Module::from_source("double f(const double *x, double k) { return k * x[0] * x[1]; }", Language::C)?;
    /// let split = module.split(&module.function("f")?.request())?;
    /// let compiled = module.compile_split(&split)?;
    /// let mut tape = compiled.forward(vec![(&[2.0, 3.0]).into(), 10.0.into()])?;
    /// assert_eq!(tape.result(), Some(Number::Float(60.0)));
    /// for seed in [1.0, 2.0] {
    ///     let (mut dx, mut dk) = ([0.0; 2], 0.0);
    ///     tape.reverse(&mut [(&mut dx).into(), (&mut dk).into(), seed.into()])?;
    ///     assert_eq!((dx, dk), ([30.0 * seed, 20.0 * seed], 6.0 * seed));
    /// }
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn compile_split(&self, split: &Split) -> Result<CompiledSplit> {
        let derivative = &split.derivative;
        require_plain_signature(derivative)?;
        self.ir.with_dependent(|_, module| {
            let module = &module.clone();
            let [primal, forward] = find_pair(module, derivative)?;
            let reverse = module.get_function(&split.reverse.symbol).ok_or_else(|| derivative.missing())?;
            let entries = [(ENTRIES[0], forward, split.forward()), (ENTRIES[1], reverse, split.reverse())];
            let session = link(module, primal, entries, derivative.request.options, &self.link_flags)?;
            let read_only = (0..primal.count_params()).map(|index| llvm::is_read_only(primal, index)).collect();
            let code = [session.code(ENTRIES[0])?, session.code(ENTRIES[1])?];
            Ok(CompiledSplit { split: split.clone(), read_only, code, session })
        })
    }
}

impl CompiledSplit {
    /// Runs the function, with one argument for each of its parameters.
    pub fn forward<'a>(&'a self, arguments: Vec<Argument<'a>>) -> Result<Tape<'a>> {
        let derivative = &self.split.derivative;
        let primal = &derivative.primal;
        primal.expect_arguments("arguments", arguments.len())?;
        let (mut handle, mut slots, mut shadows, mut copies) = (0u64, Vec::new(), Vec::new(), Vec::new());
        let [roles, _] = self.split.roles();
        for role in roles {
            slots.push(match role {
                Some(Role::Shadow(index)) => {
                    let bytes = arguments[index].buffer("", index, false).map_or(0, |buffer| buffer.bytes);
                    let mut shadow = vec![0u128; bytes.div_ceil(size_of::<u128>())];
                    let address = shadow.as_mut_ptr().expose_provenance() as u64;
                    shadows.push((index, shadow));
                    address
                }
                Some(role @ Role::Primal(index)) => Expected::new(derivative, role, self.read_only[index])
                    .slot(&primal.parameters[index].kind, &arguments[index], None, &mut copies)
                    .map_err(|problem| Error::Argument { parameter: primal.describe_parameter(index), problem })?,
                _ => (&raw mut handle).expose_provenance() as u64,
            });
        }
        slots.push(0);
        // SAFETY: there is a slot of the right kind for each parameter, and one for the result. The code is trusted.
        unsafe { self.code[0](slots.as_mut_ptr()) }.then_some(()).ok_or(Error::Exception)?;
        let result = primal.result.as_ref().map(|kind| Number::from_slot(kind, slots[slots.len() - 1]));
        Ok(Tape { compiled: self, handle, result, shadows, arguments, _copies: copies })
    }
}

impl Drop for CompiledSplit {
    fn drop(&mut self) {
        self.session.release_tapes();
    }
}

impl Tape<'_> {
    /// What the function returned.
    pub fn result(&self) -> Option<Number> {
        self.result
    }

    /// Runs the reverse sweep, which may be done many times.
    ///
    /// It takes the shadow of each `Dup` and a place for the adjoint of each `Out`, and then the seed if the result is
    /// active. As in [`Compiled::call`](crate::Compiled::call), adjoints are added, and outputs' shadows are consumed.
    pub fn reverse(&mut self, derivatives: &mut [Argument]) -> Result<()> {
        let (split, [_, roles]) = (&self.compiled.split, self.compiled.split.roles());
        let parameters = split.reverse.parameters[1..roles.len() - 1].to_vec();
        let given = Function { parameters, ..split.reverse.clone() };
        given.expect_arguments("arguments", derivatives.len())?;
        let (mut slots, mut shadows, mut copied) = (vec![self.handle], self.shadows.iter_mut(), Vec::new());
        for (at, (role, derivative)) in roles.into_iter().flatten().zip(&*derivatives).enumerate() {
            let (kind, shadow) =
                (&given.parameters[at].kind, matches!(role, Role::Shadow(_)).then(|| shadows.next()).flatten());
            let primal = shadow.as_ref().map(|(index, _)| &self.arguments[*index]);
            let slot = Expected::new(&split.derivative, role, false).slot(kind, derivative, primal, &mut Vec::new());
            slots.push(slot.map_err(|problem| Error::Argument { parameter: given.describe_parameter(at), problem })?);
            if let Some(((_, own), buffer)) = shadow.zip(derivative.buffer("", at, false)) {
                slots[at + 1] = own.as_mut_ptr().expose_provenance() as u64;
                copied.push((buffer, own.as_mut_ptr().cast::<u8>()));
            }
        }
        // The tape is kept, and there is no result.
        slots.extend([1, 0]);
        // SAFETY: each buffer is borrowed mutably, and was checked to be as long as its argument, as is the tape's own
        // shadow. There is a slot of the right kind for each parameter, and the code is trusted.
        unsafe {
            for (buffer, own) in copied.iter() {
                ptr::copy_nonoverlapping(buffer.start, *own, buffer.bytes);
            }
            self.compiled.code[1](slots.as_mut_ptr()).then_some(()).ok_or(Error::Exception)?;
            for (buffer, own) in copied.iter() {
                ptr::copy_nonoverlapping(*own, buffer.start, buffer.bytes);
            }
        }
        Ok(())
    }
}

impl Drop for Tape<'_> {
    fn drop(&mut self) {
        if let Ok(address) = self.compiled.session.address(super::FREE_TAPE) {
            // SAFETY: the runtime defines the function with this type, and the handle is not used again.
            unsafe { std::mem::transmute::<usize, extern "C" fn(u64)>(address)(self.handle) }
        }
    }
}
