//! Copies of the models that walk a table, one for each of the module's tables.
//!
//! In such a copy each offset is a constant, so the analysis sees the layout of a Fortran derived type. A call whose
//! table is not known goes to a function that tests for each.

use rustc_hash::FxHashMap;

use crate::ir::{Builder, Function, IntTest, Value};
use crate::runtime::{self, FOR_TABLE};

#[derive(Default)]
pub struct Tables {
    /// For each template of such a model, the model.
    models: FxHashMap<Function, Function>,
    copies: FxHashMap<(Function, Value), Function>,
}

fn walks_table(function: Function) -> bool {
    function.name().starts_with(FOR_TABLE)
}

fn is_table(value: Value) -> bool {
    let is_of_program = || {
        let name = value.name();
        name.starts_with("_Q") && (name.contains("XdtX") || name.contains(".dt.")) && !name.starts_with("_QM__fortran_")
    };
    value.is_global_variable() && value.is_read_only_global() && value.initializer().is_some() && is_of_program()
}

/// What stands for a model that walks a table.
pub fn dispatcher(model: Function) -> Option<Function> {
    let module = Some(model.module()).filter(|_| walks_table(model))?;
    let function = module.add_internal("adjoin.for_each_table", model.signature());
    let (builder, given) = (Builder::at_end(function.add_block("")), function.parameters());
    for table in module.globals().into_iter().filter(|&global| is_table(global)) {
        let [matched, next] = [""; 2].map(|name| function.add_block(name));
        builder.branch(builder.compare(IntTest::LLVMIntEQ, given[0], table), matched, next);
        builder.move_to_end(matched);
        builder.call(model, &[&[table], &given[1..]].concat());
        builder.finish(None);
        builder.move_to_end(next);
    }
    runtime::stop(&builder, "a Fortran variable has a type that was not compiled with the request");
    builder.finish(None);
    Some(function)
}

impl Tables {
    pub fn note_template(&mut self, original: Function, template: Function) {
        self.models.extend(walks_table(original).then_some((template, original)));
    }

    /// Such a template must not be inlined, since its table may yet become a constant.
    pub fn takes_table(&self, template: Function) -> bool {
        self.models.contains_key(&template)
    }

    /// Makes a call with a constant table one of that table's copy, which is simplified if it is new.
    pub fn specialise(&mut self, call: Value, simplify: impl FnOnce(Function)) {
        let Some(callee) = call.callee() else { return };
        let model = self.models.get(&callee).copied().or(walks_table(callee).then_some(callee));
        let Some((model, table)) = model.map(|model| (model, call.operand(0))).filter(|pair| is_table(pair.1)) else {
            return;
        };
        let make = || {
            let copy = model.clone_as(model.signature(), &model.name().replace(FOR_TABLE, "adjoin."));
            copy.parameters()[0].replace_uses_with(table);
            simplify(copy);
            copy
        };
        call.set_callee(*self.copies.entry((model, table)).or_insert_with(make));
    }
}
