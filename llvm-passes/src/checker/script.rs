//! The script that `runtime/checker.c` runs beside the program.
//!
//! Each byte of each value has a *label* in its function's frame, and an operand names one by its position. Orders
//! pile up until one needs something that only the running program knows. One call then runs them all.

use rustc_hash::FxHashMap;

use crate::ir::{Module, Value};

/// `a`, `b` and `c` are what the program passes. An *access* is a pointer's labels, a prediction and a site.
#[derive(Clone, Copy)]
pub enum Order {
    End,
    /// To, count.
    Clear,
    /// To, from, count.
    Move,
    /// To, from, count, and whether to take more than the bytes of computed floats.
    Merge,
    /// Skips the next order unless this bit of `a` is set.
    IfBit,
    /// Skips the next order unless `a` is this.
    IfEqual,
    /// To, count, and the format of active floats, or zero for bytes of an argument with a shadow.
    Seed,
    /// A result's last byte and format, and an operand's.
    Compute,
    /// Start, count, the formats that the analysis calls active, and a site.
    Claim,
    /// Start, count and site of an active result.
    Output,
    /// Where the arguments of the next call are.
    Pass,
    /// An access at `a`, to, count.
    Load,
    /// An access at `a`, from, count, the formats that are claimed for that memory, and whether the value is a float.
    Store,
    /// An access at `a` and one at `b`, both of `c` bytes, and the formats that are claimed for the first.
    Copy,
    /// An access of `b` bytes at `a`.
    Fill,
    /// To, a pointer's labels, and which byte behind `a` to look at.
    Peek,
    /// The label for the floats in `b` bytes at `a`, and their width.
    Mark,
    /// To, a number for the allocation of `b` bytes at `a`, whether it may be part of another, and whether it can
    /// outlive the request.
    Allocate,
    /// The block at `a`.
    Free,
    /// A number for the global of `b` bytes at `a`, and whether it is declared inactive.
    Global,
}

#[derive(Default)]
pub struct Script {
    words: Vec<u32>,
    pending: Vec<u32>,
    tables: FxHashMap<Vec<u32>, u32>,
    texts: Vec<u8>,
    text_starts: FxHashMap<String, u32>,
}

impl Script {
    pub fn add(&mut self, order: Order, operands: &[u32]) {
        self.pending.push(order as u32 | (operands.len() as u32) << 8);
        self.pending.extend(operands);
    }

    /// Ends the run of orders that have piled up, and says where it starts.
    pub fn end_run(&mut self) -> Option<u32> {
        if self.pending.is_empty() {
            return None;
        }
        self.add(Order::End, &[]);
        let start = self.words.len() as u32;
        self.words.append(&mut self.pending);
        Some(start)
    }

    /// Where some words are that no run reaches.
    pub fn table(&mut self, words: Vec<u32>) -> u32 {
        *self.tables.entry(words).or_insert_with_key(|words| {
            self.words.extend(words);
            (self.words.len() - words.len()) as u32
        })
    }

    /// Where the description of a site is.
    pub fn text(&mut self, text: String) -> u32 {
        *self.text_starts.entry(text).or_insert_with_key(|text| {
            self.texts.extend(text.bytes().chain([0]));
            (self.texts.len() - text.len() - 1) as u32
        })
    }

    /// The globals that hold the words and the texts.
    pub fn finish(self, module: Module) -> [Value; 2] {
        let words = module.add_bytes(&self.words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
        words.set_alignment(size_of::<u32>() as u64);
        [words, module.add_bytes(&self.texts)]
    }
}
