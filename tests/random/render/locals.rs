//! The variables of a function: their names, their first values and their ends.

use super::FunctionWriter;
use super::files::preset_name;
use crate::ast::*;
use crate::kinds::Kind;

/// A local variable. Each is declared only if the function names it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Local {
    Real(u8),
    Decaying(u8),
    Integer(u8),
    Counter(u8),
    LongCounter(u8),
    Buffer(Buffer),
    Numbers(Format, u8),
    Struct(u8),
    Noise,
    Slab,
    Handle(u8),
    Cursor(u8),
    View(u8),
    Records,
    Cells,
    List,
}

impl FunctionWriter<'_> {
    pub(super) fn local(&mut self, local: Local) -> String {
        self.locals.insert(local);
        if let Local::Buffer(buffer) = local {
            self.usage.buffers.insert(buffer);
        }
        match local {
            Local::Real(number) => format!("v{number}"),
            Local::Decaying(level) => format!("u{level}"),
            Local::Integer(number) => format!("k{number}"),
            Local::Counter(level) => format!("i{level}"),
            Local::LongCounter(level) => format!("t{level}"),
            Local::Buffer(Buffer::A) => "a".into(),
            Local::Buffer(Buffer::B) => "b".into(),
            Local::Buffer(Buffer::Stack(number)) => format!("stack{number}"),
            Local::Buffer(Buffer::Malloc) => "heap".into(),
            Local::Buffer(Buffer::Calloc) => "zeroed".into(),
            Local::Buffer(Buffer::Global) => format!("p{}_global", self.program.seed),
            Local::Buffer(Buffer::Owned(number)) => format!("owned{number}"),
            Local::Buffer(Buffer::Preset(pointer)) => preset_name(self.program, pointer),
            Local::Buffer(Buffer::Storage) => "w->storage".into(),
            Local::Buffer(Buffer::Aligned { on_heap }) => {
                self.usage.note(Kind::PointersAsIntegers);
                format!("aligned{}", u8::from(on_heap))
            }
            Local::Buffer(Buffer::SlabHead) => format!("{}->head", self.local(Local::Slab)),
            Local::Buffer(Buffer::SlabItems) => format!("{}->items", self.local(Local::Slab)),
            Local::Slab => "slab".into(),
            Local::Handle(number) => {
                self.usage.note(Kind::PointersAsIntegers);
                format!("handle{number}")
            }
            Local::Numbers(format, number) => {
                self.usage.note(Kind::MixedFloats);
                self.usage.has_single_precision |= format == Format::Float;
                format!("{}{number}", if format == Format::Float { "floats" } else { "longs" })
            }
            Local::Struct(shape) => {
                self.usage.has_single_precision |= shape >= SHAPES_WITHOUT_FLOAT;
                format!("small{shape}")
            }
            Local::Noise => "noise".into(),
            Local::Cursor(number) => format!("cursor{number}"),
            Local::View(number) => format!("view{number}"),
            Local::Records => "records".into(),
            Local::Cells => "cells".into(),
            Local::List => "list".into(),
        }
    }

    pub(super) fn declare(&mut self, local: Local) {
        let name = self.local(local);
        let each = "for (int j = 0; j < LENGTH; j++)";
        let allocation = format!("double *{name} = malloc(LENGTH * sizeof(double));");
        self.line(match local {
            Local::Real(0) => format!("double {name} = s;"),
            Local::Real(_) => format!("double {name} = a[1];"),
            Local::Decaying(_) => format!("double {name} = 0.5;"),
            Local::Integer(number) => format!("unsigned {name} = n + {number};"),
            Local::Counter(_) | Local::LongCounter(_) => format!("int {name} = 0;"),
            Local::Buffer(Buffer::A | Buffer::B | Buffer::Global | Buffer::Preset(_) | Buffer::Storage) => return,
            Local::Buffer(Buffer::SlabHead | Buffer::SlabItems) => return,
            Local::Buffer(Buffer::Aligned { on_heap }) => {
                let alignment = self.program.alignment;
                let room = format!("LENGTH + {alignment} / 8");
                let raw =
                    if on_heap { format!("*{name}_raw = malloc(8 * ({room}))") } else { format!("{name}_raw[{room}]") };
                let start = format!("(double *)(((Address){name}_raw + {alignment} - 1) & -(Address){alignment})");
                format!("double {raw}; double *{name} = {start}; {each} {name}[j] = 0.8 * b[j];")
            }
            Local::Slab => format!("Slab *{name} = new_slab({}, a, b);", self.slab_bytes()),
            Local::Handle(number) => format!("Address {name} = tag{number}({}, n);", ["a", "b"][usize::from(number)]),
            Local::Struct(shape) => format!("Shape{shape} {name} = {{.x = s, .k = n}};"),
            Local::Noise => format!("Noise {name} = {{n, 0.3}};"),
            Local::Buffer(Buffer::Stack(0)) => format!("double {name}[LENGTH]; {each} {name}[j] = 0.7 * a[j];"),
            Local::Buffer(Buffer::Stack(_)) => format!("double {name}[LENGTH] = {{0.4, -0.9, 0.2}};"),
            Local::Buffer(Buffer::Calloc) => format!("double *{name} = calloc(LENGTH, sizeof(double));"),
            Local::Buffer(Buffer::Owned(1)) => format!("{allocation} memcpy({name}, c, LENGTH * sizeof(double));"),
            Local::Buffer(Buffer::Malloc | Buffer::Owned(_)) => format!("{allocation} {each} {name}[j] = -b[j];"),
            Local::Numbers(format, 0) => format!("{} {name}[LENGTH]; {each} {name}[j] = b[j];", type_name(format)),
            Local::Numbers(format, _) => {
                format!("{} *{name} = malloc(LENGTH * sizeof *{name}); {each} {name}[j] = a[j];", type_name(format))
            }
            Local::Cursor(number) => format!("double *{name} = {};", ["a", "b"][usize::from(number)]),
            Local::View(number) => format!("const double *{name} = {};", ["c", "a"][usize::from(number)]),
            Local::Records => format!("Record {name}[2] = {{{{n, 0.5f, s, c}}, {{3, 0.25f, 0.6, b, {{a[0], 0.1}}}}}};"),
            Local::Cells => format!("Cell {name}[2] = {{{{WHOLE, {{.whole = n}}}}, {{REAL, {{.real = s}}}}}};"),
            Local::List => format!("Node *{name} = 0;"),
        });
    }

    /// The slab's size, and its alignment.
    pub(super) fn slab_bytes(&self) -> u16 {
        self.program.alignment.max(256)
    }

    pub(super) fn leave(&mut self, result: &Real) {
        let result = self.tame(result);
        self.line(format!("sum += {result};"));
        for local in self.locals.clone() {
            let name = self.local(local);
            self.line(match local {
                Local::Buffer(Buffer::Malloc | Buffer::Calloc | Buffer::Owned(_)) => format!("free({name});"),
                Local::Numbers(_, 1) | Local::Slab => format!("free({name});"),
                Local::Buffer(Buffer::Aligned { on_heap: true }) => format!("free({name}_raw);"),
                Local::List => format!("free_list({name});"),
                _ => continue,
            });
        }
        // A helper's result is stored, and its sum has no bound.
        self.line(if self.index == 0 { "return sum;" } else { "return sin(sum);" }.into());
    }
}

fn type_name(format: Format) -> &'static str {
    match format {
        Format::Float => "float",
        Format::LongDouble => "long double",
    }
}
