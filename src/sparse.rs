//! Sparse Jacobians and Hessians of functions with any plain signature.
//!
//! The runtime takes a function from one array of doubles to another. So C code is written that fills the parameters
//! from such an array, calls the function, and gathers its outputs.

use std::fmt::Write;

use adjoin_passes::{Element, Request};

use crate::binding::Linking;
use crate::error::{Error, Result};
use crate::evaluate::Value;
use crate::jit::{SparseLibrary, require_plain_signature};
use crate::matrix::Entry;
use crate::module::{Derivative, Module};
use crate::signature::Type;

pub(crate) const ENTRY: &str = "adjoin_call_sparse";

/// A matrix in compressed rows.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SparseMatrix {
    /// What each row stands for.
    pub rows: Vec<Entry>,
    /// What each column stands for.
    pub columns: Vec<Entry>,
    /// Where each row starts in the next two, and then where the last one ends.
    pub row_start: Vec<usize>,
    /// The column of each entry. Those of a row rise.
    pub column: Vec<usize>,
    /// The value of each entry, which may be zero at this point.
    pub value: Vec<f64>,
    /// How many directions it took.
    pub colours: usize,
}

/// Which sparse matrix is wanted of a function. Parameters are counted from zero.
#[derive(Clone, Debug, Default)]
pub struct SparseRequest {
    /// Otherwise it is the Jacobian.
    pub is_hessian: bool,
    /// The columns. The default is the active parameters that the function may read.
    pub inputs: Option<Vec<usize>>,
    /// The rows of a Jacobian after a float result, or the arrays that a Hessian weighs. The default is the active
    /// arrays that the function may write.
    pub outputs: Option<Vec<usize>>,
}

/// A sparse matrix that is compiled for every array size. It keeps its pattern from one point to the next.
pub struct Sparse {
    parts: Parts,
    library: SparseLibrary,
}

struct Parts {
    /// Tells the parameters' types.
    model: Derivative,
    inputs: Vec<usize>,
    outputs: Vec<usize>,
    read_only: Vec<bool>,
    is_hessian: bool,
}

fn in_c(element: Element) -> String {
    match element {
        Element::Float { bits: 16 } => "_Float16".to_owned(),
        Element::BFloat => "__bf16".to_owned(),
        Element::Float { bits: 32 } => "float".to_owned(),
        Element::Integer { bits: 1 } => "_Bool".to_owned(),
        Element::Integer { bits } => format!("int{bits}_t"),
        _ => "double".to_owned(),
    }
}

fn value_in_c(kind: &Type) -> String {
    match *kind {
        Type::Integer { bits: bits @ 2.., unsigned: true } => format!("uint{bits}_t"),
        Type::Integer { bits, .. } => in_c(Element::Integer { bits }),
        Type::Float => "float".to_owned(),
        Type::Double => "double".to_owned(),
        _ => "void *".to_owned(),
    }
}

impl Parts {
    /// The statements that make parameter `at` ready, and those that end its life.
    fn set_up(&self, at: usize) -> [String; 2] {
        let (element, each) = (self.model.element(at), format!("for (size_t i = 0; i < a[{at}].count; i++)"));
        let (ty, is_input) = (in_c(element), self.inputs.contains(&at));
        let is_kept = self.read_only[at] || self.model.primal.parameters[at].kind != Type::Pointer;
        let source = if is_input { format!("(x + a[{at}].input)") } else { format!("(({ty} *)a[{at}].data)") };
        if is_kept && (!is_input || ty == "double") {
            return [format!("{ty} *v{at} = ({ty} *){source};\n"), String::new()];
        }
        let start =
            format!("{ty} *v{at} = malloc(a[{at}].count * sizeof({ty}) + 1);\n{each} v{at}[i] = {source}[i];\n");
        [start, format!("free(v{at});\n")]
    }

    fn source(&self) -> String {
        let (primal, has_result) = (&self.model.primal, self.model.request.active_result);
        let types: Vec<_> = primal.parameters.iter().map(|parameter| value_in_c(&parameter.kind)).collect();
        let [starts, ends] =
            [0, 1].map(|part| (0..types.len()).map(|at| self.set_up(at)[part].clone()).collect::<String>());
        let argument =
            |(at, ty): (usize, &String)| if ty.ends_with('*') { format!("v{at}") } else { format!("*v{at}") };
        let arguments = types.iter().enumerate().map(argument).collect::<Vec<_>>().join(", ");
        let result = primal.result.as_ref().map_or("void".to_owned(), value_in_c);
        let mut work = match (has_result, self.is_hessian) {
            (false, _) => String::new(),
            (true, false) => "*y++ = ".to_owned(),
            (true, true) => "sum = ".to_owned(),
        };
        _ = writeln!(work, "adjoin_wrapped({arguments});");
        for at in &self.outputs {
            let each = format!("for (size_t i = 0; i < a[{at}].count; i++)");
            _ = if self.is_hessian {
                writeln!(work, "if (a[{at}].weights) {each} sum += a[{at}].weights[i] * v{at}[i];")
            } else {
                writeln!(work, "{each} y[i] = v{at}[i];\ny += a[{at}].count;")
            };
        }
        let (field, end, request) = match self.is_hessian {
            true => ("double field(const double *x, void *p)", "return sum;", "hessian(field, n, x, arrays, matrix)"),
            false => {
                ("void field(const double *x, double *y, void *p)", "", "jacobian(field, n, x, m, arrays, matrix)")
            }
        };
        format!(
            "#include <adjoin.h>\n#include <stdint.h>\n#include <stdlib.h>\n\
             typedef struct {{ void *data; size_t count, input; const double *weights; }} Array;\n\
             {result} adjoin_wrapped({});\n\
             static {field} {{\nconst Array *a = p;\ndouble sum = 0;\n{starts}{work}{ends}{end}\n}}\n\
             void adjoin_wrapper(Array *arrays, size_t n, const double *x, size_t m, adjoin_sparse *matrix) {{\n\
             if (arrays) __adjoin_sparse_{request}; else adjoin_sparse_free(matrix);\n}}\n",
            types.join(", ")
        )
    }
}

impl Module {
    fn sparse_parts(&self, request: &Request, wanted: &SparseRequest) -> Result<Parts> {
        let mut module = self.copy()?;
        let forward = module.function(&request.function)?.in_mode(request, adjoin_passes::Mode::Forward);
        let model = module.differentiate(&Request { name: "adjoin.sparse".to_owned(), ..forward })?;
        require_plain_signature(&model)?;
        let [inputs, outputs] = module.inputs_and_outputs(&model)?;
        let inputs = wanted.inputs.as_ref().map_or(Ok(inputs), |chosen| model.chosen(chosen, false))?;
        let outputs = wanted.outputs.as_ref().map_or(Ok(outputs), |chosen| model.chosen(chosen, true))?;
        let read_only = module.ir.with_dependent(|_, ir| crate::access::read_only_parameters(ir, &model))?;
        Ok(Parts { model, inputs, outputs, read_only, is_hessian: wanted.is_hessian })
    }

    fn link_sparse(&self, parts: &Parts, linking: &Linking) -> Result<Vec<u8>> {
        let mut module = self.copy()?;
        module.wrap(&parts.model.primal.symbol, &parts.source())?;
        let wrapper = module.function("adjoin_wrapper")?;
        module.keep_only_callees_of(&wrapper)?;
        module.resolve_requests(parts.model.request.options)?;
        module.link_entries(&[(ENTRY, wrapper)], linking)
    }

    /// A shared library for another language, whose entry `adjoin_call_sparse` is like those of a [`Binding`](crate::Binding).
    ///
    /// That takes a table, the number of inputs, their values as doubles, the number of outputs, and an
    /// `adjoin_sparse`. For each parameter the table has its address, its length, its offset among the inputs, and
    /// the address of its weights or null. With a null table it frees the matrix.
    pub fn bind_sparse(&self, request: &Request, wanted: &SparseRequest, linking: &Linking) -> Result<Vec<u8>> {
        self.link_sparse(&self.sparse_parts(request, wanted)?, linking)
    }

    /// Compiles a sparse matrix of the function that `request` names, which takes clang. This module is left as it is.
    ///
    /// ```
    /// use adjoin::{Language, Module, SparseRequest, Value};
    ///
    /// let source = "void f(const double *x, double *y) { y[0] = x[0] * x[1], y[1] = 4 * x[1]; }";
    /// let module = Module::from_source(source, Language::C)?;
    /// let mut jacobian = module.sparse(&module.function("f")?.request(), &SparseRequest::default())?;
    /// let matrix = jacobian.at(&[Value::from_iter([2.0, 3.0]), Value::from_iter([0.0; 2])], None)?;
    /// assert_eq!((matrix.row_start, matrix.column, matrix.value), (vec![0, 2, 3], vec![0, 1, 1], vec![3.0, 2.0, 4.0]));
    /// # Ok::<(), adjoin::Error>(())
    /// ```
    pub fn sparse(&self, request: &Request, wanted: &SparseRequest) -> Result<Sparse> {
        let parts = self.sparse_parts(request, wanted)?;
        Ok(Sparse { library: SparseLibrary::open(&self.link_sparse(&parts, &Linking::default())?)?, parts })
    }
}

impl Sparse {
    /// The matrix at a point, which has one entry for each parameter. A Hessian is that of the result, plus each array's
    /// final contents times its `weights`.
    pub fn at(&mut self, at: &[Value], weights: Option<&[Option<Value>]>) -> Result<SparseMatrix> {
        let Parts { model, inputs, outputs, is_hessian, .. } = &self.parts;
        let doubles = |value: &Value| value.numbers().iter().map(|number| number.as_f64()).collect::<Vec<_>>();
        let shadows = model.shadows(at, weights)?;
        let (mut arrays, mut x) = (Vec::new(), Vec::new());
        for (index, value) in at.iter().enumerate() {
            if matches!(value, Value::Array(_)) && model.primal.parameters[index].kind != Type::Pointer {
                let problem = "takes a number, but got an array".to_owned();
                return Err(Error::Argument { parameter: model.primal.describe_parameter(index), problem });
            }
            let given = weights.and_then(|weights| weights[index].as_ref()).and(shadows[index].as_ref());
            arrays.push((model.array_of(index, value)?, 0, given.map(doubles)));
        }
        for &index in inputs {
            arrays[index].1 = x.len();
            x.extend(doubles(&at[index]));
        }
        let columns = model.entries(at, false, inputs.iter().copied());
        let rows = if *is_hessian { columns.clone() } else { model.entries(at, true, outputs.iter().copied()) };
        let (row_start, column, value, colours) = self.library.run(&arrays, &x, rows.len())?;
        Ok(SparseMatrix { rows, columns, row_start, column, value, colours })
    }
}
