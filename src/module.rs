//! A module, which hands requests to the engine.

use std::cell::RefCell;
use std::collections::HashSet;
use std::ffi::OsString;
use std::path::PathBuf;

use adjoin_passes::layout::{self, Purpose};
use adjoin_passes::{Declarations, Element, Form, Options, Phase, Report, Request};
use inkwell::context::Context;
use inkwell::module::{Linkage, Module as Ir};

use crate::declared::Declared;
use crate::error::{Error, Result};
use crate::llvm::{self, OwnedModule};
use crate::names;
use crate::signature::{Function, Type};

/// A verified LLVM module, to which derivatives are added.
pub struct Module {
    pub(crate) ir: OwnedModule,
    /// Compiled with every unused function of its headers, which nobody wants to see in the output.
    pub(crate) is_from_source: bool,
    /// How each derivative was made, in case it is to be differentiated in turn.
    made: Vec<(Request, u32)>,
    files_read: Vec<PathBuf>,
    /// The libraries and the objects that code is linked with, as the linker's driver takes them.
    pub(crate) link_flags: Vec<OsString>,
    /// The symbols that were defined before any derivative was.
    pub(crate) loaded_symbols: HashSet<String>,
    /// Those of them that have derivatives.
    pub(crate) differentiated: HashSet<String>,
}

/// A derivative that has been added to a [`Module`].
#[derive(Clone, Debug)]
pub struct Derivative {
    pub(crate) request: Request,
    pub(crate) width: u32,
    pub(crate) report: Report,
    pub(crate) primal: Function,
    pub(crate) function: Function,
    pub(crate) declared: Declared,
}

/// What one parameter of a derivative is for. An index counts the original's parameters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Primal(usize),
    Shadow(usize),
    /// Points to the adjoint of an `Out` parameter.
    Adjoint(usize),
    /// The seed in reverse mode, and a pointer to the result's tangent in forward mode.
    Result,
}

impl Role {
    /// With its direction. `None` for what concerns the tape.
    pub(crate) fn of(purpose: Purpose) -> Option<(Self, usize)> {
        match purpose {
            Purpose::Primal(index) => Some((Self::Primal(index), 0)),
            Purpose::Shadow(index, direction) => Some((Self::Shadow(index), direction as usize)),
            Purpose::Adjoint(index, direction) => Some((Self::Adjoint(index), direction as usize)),
            Purpose::Result(direction) => Some((Self::Result, direction as usize)),
            Purpose::Budget | Purpose::Handle | Purpose::KeepsTape => None,
        }
    }

    /// `prefix` marks a derivative.
    pub(crate) fn name(self, primal: &Function, prefix: &str) -> String {
        match self {
            Self::Primal(index) => primal.parameter_name(index),
            Self::Shadow(index) | Self::Adjoint(index) => format!("{prefix}_{}", primal.parameter_name(index)),
            Self::Result => format!("{prefix}_result"),
        }
    }
}

impl Module {
    pub(crate) fn new(ir: OwnedModule, is_from_source: bool, files_read: Vec<PathBuf>) -> Self {
        let loaded_symbols = ir.with_dependent(|_, module| {
            llvm::name_parameters(module);
            llvm::definitions(module).map(|global| global.get_name().to_string_lossy().into_owned()).collect()
        });
        Self {
            ir,
            is_from_source,
            made: Vec::new(),
            files_read,
            link_flags: Vec::new(),
            loaded_symbols,
            differentiated: HashSet::new(),
        }
    }

    /// The files that it was loaded from, and those that they included.
    pub fn files_read(&self) -> &[PathBuf] {
        &self.files_read
    }

    /// The folders in which its parts were compiled, which the names of their sources are relative to.
    pub fn source_folders(&self) -> Vec<PathBuf> {
        self.ir.with_dependent(|_, module| llvm::source_folders(module))
    }

    pub(crate) fn copy(&self) -> Result<Self> {
        let bitcode = self.ir.with_dependent(|_, module| module.write_bitcode_to_memory().as_slice().to_vec());
        let ir = OwnedModule::try_new(Context::create(), |context| llvm::parse(context, &bitcode, "copy"))?;
        let (made, link_flags) = (self.made.clone(), self.link_flags.clone());
        Ok(Self { made, link_flags, ..Self::new(ir, self.is_from_source, Vec::new()) })
    }

    /// Finds a function by its symbol, or by as much of its name in the source as tells it from the others.
    ///
    /// ```
    /// use adjoin::{Error, Language, Module};
    ///
    /// let source = "namespace shape {
    ///     double area(double side) { return side * side; }
    ///     double area(double width, double height) { return width * height; }
    /// }";
    /// let module = Module::from_source(source, Language::Cpp)?;
    /// assert_eq!(module.function("area(double)")?.symbol, "_ZN5shape4areaEd");
    /// assert!(matches!(module.function("shape::area"), Err(Error::AmbiguousFunction { .. })));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn function(&self, name: &str) -> Result<Function> {
        self.ir.with_dependent(|_, module| {
            let (mut defined, declared): (Vec<_>, Vec<_>) =
                llvm::function_symbols(module).into_iter().partition(|&(_, function)| llvm::is_defined(function));
            // Inline functions come mostly from headers, so they are the last to be suggested.
            defined.sort_by_key(|(_, function)| function.get_linkage() == Linkage::LinkOnceODR);
            let resolve = |among: &[(String, _)]| {
                names::resolve(name, &among.iter().map(|(symbol, _)| symbol.as_str()).collect::<Vec<_>>())
            };
            let no_body = Error::NoBody { name: name.to_owned() };
            if declared.iter().any(|(symbol, _)| symbol == name) {
                return Err(no_body);
            }
            match resolve(&defined) {
                Ok(index) => Ok(Function::new(name, defined[index].1)),
                Err(Error::UnknownFunction { .. }) if resolve(&declared).is_ok() => Err(no_body),
                Err(error) => Err(error),
            }
        })
    }

    /// Adds the derivative that `request` describes. [`Function::request`] makes the usual one.
    ///
    /// The function may be a derivative that was added before, in either mode.
    pub fn differentiate(&mut self, request: &Request) -> Result<Derivative> {
        self.differentiate_wide(request, 1)
    }

    /// Adds a derivative that computes `width` directions in one run of the function.
    ///
    /// Each parameter that a derivative adds to the original's is repeated that many times, in place.
    ///
    /// ```
    /// use adjoin::{Language, Mode, Module};
    ///
    /// let mut module = Module::from_source("double f(double x) { return x * x; }", Language::C)?;
    /// let derivative = module.differentiate_wide(&module.function("f")?.request_in(Mode::Forward), 2)?;
    /// let (mut first, mut second) = (0.0, 0.0);
    /// let arguments = &mut [3.0.into(), 1.0.into(), 10.0.into(), (&mut first).into(), (&mut second).into()];
    /// module.compile(&derivative)?.call(arguments)?;
    /// assert_eq!((first, second), (6.0, 60.0));
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn differentiate_wide(&mut self, request: &Request, width: u32) -> Result<Derivative> {
        self.differentiate_as(request, Form::new(width, false))
    }

    /// Adds a derivative in the given form, such as one that checks the analysis as it runs.
    ///
    /// ```
    /// use adjoin::{Form, Language, Module};
    ///
    /// let mut module = Module::from_source("double f(double x) { return x * x; }", Language::C)?;
    /// let mut form = Form::default();
    /// form.checks_analysis = true;
    /// let derivative = module.differentiate_as(&module.function("f")?.request(), form)?;
    /// assert!(module.compile(&derivative)?.check(&[3.0.into()], None, None)?.passed());
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn differentiate_as(&mut self, request: &Request, form: Form) -> Result<Derivative> {
        let width = form.width;
        let primal = self.function(&request.function)?;
        primal.validate(request)?;
        let request = Request { function: primal.symbol.clone(), ..request.clone() };
        let derivative = self.ir.with_dependent(|_, module| {
            let name = &request.name;
            if module.get_function(name).is_some_and(llvm::is_defined) || module.get_global(name).is_some() {
                return Err(Error::NameTaken { name: name.clone() });
            }
            let report = Report { function: primal.symbol.clone(), ..self.add(module, &request, form)? };
            let added = module.get_function(&report.name).expect("the engine adds the function that it reports");
            let function = Function::new(&report.name, added);
            let mut derivative = Derivative::new(module, request, width, report, [primal, function]);
            derivative.name_parameters();
            Ok(derivative)
        })?;
        self.differentiated.insert(derivative.primal.symbol.clone());
        self.made.push((derivative.request.clone(), width));
        Ok(derivative)
    }

    /// What one phase of the engine makes of a request, as text for a person. The module is left as it is.
    ///
    /// ```
    /// use adjoin::{Form, Module, Phase};
    ///
    /// let module = Module::from_ir("define double @f(double %x) { %y = fneg double %x  ret double %y }", "f.ll")?;
    /// let linear = module.print_phase(&module.function("f")?.request(), Form::default(), Phase::Linear)?;
    /// assert!(linear.contains("%y"));
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn print_phase(&self, request: &Request, form: Form, phase: Phase) -> Result<String> {
        let primal = self.function(&request.function)?;
        primal.validate(request)?;
        let (request, text) = (Request { function: primal.symbol, ..request.clone() }, RefCell::default());
        let observer = |finished, result: &dyn std::fmt::Display| {
            if finished == phase {
                text.replace(result.to_string());
            }
        };
        let outcome = self.copy()?.ir.with_dependent(|_, ir| adjoin_passes::observe(ir, &request, form, &observer));
        outcome.map_err(Error::refused)?;
        Ok(text.into_inner())
    }

    /// A derivative of a derivative is taken of a private twin, in the plain form.
    fn add(&self, module: &Ir, request: &Request, form: Form) -> Result<Report> {
        let mut request = request.clone();
        if let Some((inner, width)) = self.made.iter().find(|(made, _)| made.name == request.function) {
            request.function = format!("adjoin.plain.{}", inner.name);
            if module.get_function(&request.function).is_none() {
                self.add(
                    module,
                    &Request { name: request.function.clone(), ..inner.clone() },
                    Form::new(*width, true),
                )?;
                if let Some(twin) = module.get_function(&request.function) {
                    twin.set_linkage(Linkage::Internal);
                }
            }
        }
        adjoin_passes::differentiate_as(module, &request, form).map_err(Error::refused)
    }

    /// Applies declarations to the module's functions and variables. Gives a warning for each that names nothing.
    ///
    /// ```
    /// use adjoin::{Language, Module};
    ///
    /// let source = "double gain(double x) { return 2 * x; }  double f(double x) { return gain(x) * x; }";
    /// let mut module = Module::from_source(source, Language::C)?;
    /// assert!(module.declare(&"inactive gain".parse().unwrap())?.is_empty());
    /// let derivative = module.differentiate(&module.function("f")?.request())?;
    /// assert_eq!(module.compile(&derivative)?.evaluate(&[3.0.into()], None)?.adjoints, [Some(6.0.into())]);
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn declare(&mut self, declarations: &Declarations) -> Result<Vec<String>> {
        self.ir.with_dependent(|_, module| adjoin_passes::declare(module, declarations).map_err(Error::refused))
    }

    /// Serves every `__adjoin_*` and `__enzyme_*` call in the module, as the plugin does.
    pub fn resolve_requests(&mut self, options: Options) -> Result<Vec<Report>> {
        self.ir.with_dependent(|_, module| adjoin_passes::resolve_requests(module, options).map_err(Error::all_refused))
    }
}

impl Derivative {
    pub(crate) fn new(
        module: &Ir,
        request: Request,
        width: u32,
        mut report: Report,
        [primal, function]: [Function; 2],
    ) -> Self {
        let declared = module.get_function(&primal.symbol).map(|ir| Declared::of(&primal, ir)).unwrap_or_default();
        declared.correct(&primal, &mut report.elements);
        Self { request, width, report, primal, function, declared }
    }

    /// The type of the integers that a parameter is or points to, or with `None` that of the result.
    ///
    /// Without full debug information, only booleans and narrow integers are known to be unsigned.
    pub fn integer_type(&self, parameter: Option<usize>) -> Option<Type> {
        let in_ir = parameter.map_or(self.primal.result.as_ref(), |index| Some(&self.primal.parameters[index].kind))?;
        let is_unsigned = |kind| matches!(kind, Some(&Type::Integer { unsigned: true, .. }));
        let unsigned = is_unsigned(Some(in_ir)) || is_unsigned(self.declared.number(parameter));
        match (in_ir, parameter.map(|index| self.element(index))) {
            (&Type::Integer { bits, .. }, _) | (_, Some(Element::Integer { bits })) => {
                Some(Type::Integer { bits, unsigned })
            }
            _ => None,
        }
    }

    /// What was asked for.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// What the engine found and planned.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// The function that was differentiated.
    pub fn primal(&self) -> &Function {
        &self.primal
    }

    /// The function that was added.
    pub fn function(&self) -> &Function {
        &self.function
    }

    /// One entry for each parameter of the added function.
    pub(crate) fn roles(&self) -> Vec<Role> {
        self.directed_roles().into_iter().map(|(role, _)| role).collect()
    }

    /// The roles, each with the direction that it belongs to.
    pub(crate) fn directed_roles(&self) -> Vec<(Role, usize)> {
        let purposes = layout::whole(&self.request, self.width, self.primal.returns_floats());
        purposes.into_iter().map(|purpose| Role::of(purpose).unwrap_or((Role::Result, 0))).collect()
    }

    /// The error for using this with a module that it was not added to.
    pub(crate) fn missing(&self) -> Error {
        Error::UnknownFunction { name: self.function.symbol.clone(), suggestions: Vec::new() }
    }

    fn name_parameters(&mut self) {
        for ((role, direction), parameter) in self.directed_roles().into_iter().zip(&mut self.function.parameters) {
            let prefix = if self.width == 1 { "d".to_owned() } else { format!("d{direction}") };
            parameter.name = role.name(&self.primal, &prefix);
        }
    }
}
