//! Lays stored values out in records: one for each call of a function, and for each iteration of a loop.

use indexmap::IndexMap;

use crate::ir::{Module, Value};
use crate::model::Schedule;
use crate::model::limits::MOST_COLUMNS;
use crate::plan::{Fate, Route};
use crate::prepare::{Cfg, LoopId};

/// A record of a loop that is not counted starts with the address of the one before.
const LINK_BYTES: u64 = 8;

#[derive(Default)]
pub struct Record {
    pub offsets: IndexMap<Value, u64>,
    pub size: u64,
    /// Whether each value has an array of its own, which vectorises.
    pub in_columns: bool,
}

impl Record {
    fn of(module: Module, mut values: Vec<Value>, start: u64, in_columns: bool) -> Self {
        let size_of = |value: &Value| module.size(value.ty());
        values.sort_by_key(|value| std::cmp::Reverse(size_of(value).trailing_zeros().min(3)));
        let mut record = Self { offsets: IndexMap::new(), size: start, in_columns };
        for value in values {
            record.offsets.insert(value, record.size);
            record.size += size_of(&value);
        }
        record.size = record.size.next_multiple_of(if in_columns { 1 } else { 8 });
        record
    }
}

/// The key `None` is the function's frame. A scope that stores nothing has no record.
pub fn lay_out(
    module: Module,
    cfg: &Cfg,
    route: &Route,
    fates: &mut IndexMap<Value, Fate>,
) -> IndexMap<Option<LoopId>, Record> {
    let mut stored = IndexMap::<_, Vec<Value>>::new();
    for (&value, _) in fates.iter().filter(|(_, fate)| **fate == Fate::Stored) {
        stored.entry(cfg.scope_of(value)).or_default().push(value);
    }
    let mut records = IndexMap::new();
    for (&id, iterations) in route.loops.iter().rev() {
        let Some(values) = stored.swap_remove(&Some(id)) else { continue };
        if iterations.schedule == Schedule::Fused {
            records.insert(Some(id), Record::of(module, values, 0, false));
            continue;
        }
        let is_counted = iterations.last.is_some();
        let in_columns = is_counted && cfg.loops[id].is_innermost && values.len() <= MOST_COLUMNS;
        records.insert(Some(id), Record::of(module, values, if is_counted { 0 } else { LINK_BYTES }, in_columns));
        let exits =
            iterations.at_exit.iter().filter(|(exit, _)| route.enters_loops_at(**exit)).map(|(_, at_exit)| at_exit.1);
        for address in is_counted.then_some(iterations.record).into_iter().chain(exits) {
            fates.insert(address, Fate::Stored);
            stored.entry(cfg.scope_of(address)).or_default().push(address);
        }
    }
    records.extend(stored.swap_remove(&None).map(|values| (None, Record::of(module, values, 0, false))));
    assert!(stored.is_empty(), "a value is stored in a loop that is not reversed");
    records
}
