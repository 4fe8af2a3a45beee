//! Types a struct that is copied whole, by the struct types that the module's own functions name.

use indexmap::IndexSet;

use super::objects::{Access, ObjectId};
use super::offsets::{Offsets, Span};
use super::{Channels, Facts};
use crate::ir::{Function, Module, Type, Value};
use crate::model::limits::LARGEST_TYPED_STRUCT;

/// The floats and pointers of a struct, by offset.
pub type Fields = Vec<(Span, Channels)>;

pub fn named_records(functions: impl Iterator<Item = Function>) -> IndexSet<Type> {
    functions.flat_map(Function::instructions).filter_map(Value::record_type).collect()
}

fn fields_of(module: Module, record: Type) -> Fields {
    let mut fields = Vec::new();
    for (offset, ty) in module.leaves(record) {
        let channel =
            if ty.is_pointer() { Channels::POINTER } else { ty.float_kind().map_or(Channels::empty(), Channels::of) };
        let span = Span { at: Offsets::exactly(offset as i64), size: module.stored_size(ty) };
        fields.extend((!channel.is_empty()).then_some((span, channel)));
    }
    fields
}

/// The different layouts that fit the size of a copy, and all that is known of its bytes, which must be something.
pub fn layouts_for(copy: [&Access; 2], known: &Facts, records: &IndexSet<Type>, module: Module) -> Vec<Fields> {
    let cells = [known.relative_to(copy[0]), known.relative_to(copy[1])].concat();
    let mut layouts = Vec::new();
    for &record in
        records.iter().filter(|&&record| module.size(record) == copy[0].size && copy[0].size <= LARGEST_TYPED_STRUCT)
    {
        let fields = fields_of(module, record);
        let has = |&(cell, channel): &(Span, Channels)| {
            fields.iter().any(|&(field, held)| channel.contains(held) && cell.at.covers(field.at))
        };
        let clashes = |&(cell, channel): &(Span, Channels)| {
            fields.iter().any(|&(field, held)| !channel.contains(held) && cell.overlaps(field))
        };
        if !cells.is_empty() && cells.iter().all(has) && !cells.iter().any(clashes) && !layouts.contains(&fields) {
            layouts.push(fields);
        }
    }
    layouts
}

pub fn mark(facts: &mut Facts, (object, start): (ObjectId, Span), fields: &Fields) {
    for &(field, channel) in fields.iter().filter(|field| field.1.intersects(Channels::FLOATS)) {
        facts.mark(object, Span { at: start.at.plus(field.at), ..field }, channel);
    }
}
