//! *Streams*: the accesses of a loop whose addresses move evenly, and together.

use std::ops::Range;

use super::{Analyses, Block, Builder, IntTest, Loop, Op, Value};

/// Bytes between neighbours in a stream. Further apart, they are in different arrays.
const WIDEST_GAP: u64 = 256;

#[derive(Clone, Copy)]
pub struct Member {
    pub at: Value,
    pub pointer: Value,
    pub bytes: u64,
}

#[derive(Clone)]
pub struct Stream {
    pub leader: Value,
    /// Each with the bytes from the leader to its address.
    pub members: Vec<(Member, i64)>,
}

impl Member {
    /// For a load or a store.
    pub fn of(at: Value) -> Self {
        let bytes = at.block().function().module().stored_size(at.accessed_value().ty());
        Self { at, pointer: at.accessed_address(), bytes }
    }
}

impl Analyses {
    /// Groups accesses that are a constant and short distance apart.
    pub fn streams(&self, members: impl IntoIterator<Item = Member>) -> Vec<Stream> {
        let mut streams = Vec::<Stream>::new();
        for member in members {
            let near = |stream: &Stream| {
                self.constant_distance(stream.leader, member.pointer).filter(|&gap| Stream::is_near(gap))
            };
            match streams.iter_mut().find_map(|stream| Some((near(stream)?, stream))) {
                Some((distance, stream)) => stream.members.push((member, distance)),
                None => streams.push(Stream { leader: member.pointer, members: vec![(member, 0)] }),
            }
        }
        streams
    }
}

impl Stream {
    pub fn is_near(distance: i64) -> bool {
        distance.unsigned_abs() <= WIDEST_GAP
    }

    pub fn accesses(&self) -> impl Iterator<Item = Value> {
        self.members.iter().map(|(member, _)| member.at)
    }

    pub fn has_store(&self) -> bool {
        self.accesses().any(|at| at.op() == Op::Store)
    }

    /// The bytes of one iteration, counted from the leader.
    pub fn span(&self) -> Range<i64> {
        let spans = self.members.iter().map(|&(member, offset)| offset..offset + member.bytes as i64);
        spans.reduce(|a, b| a.start.min(b.start)..a.end.max(b.end)).expect("it has a member")
    }

    /// The same, for streams that leave no gap between their members.
    pub fn without_gaps(mut self) -> Vec<Self> {
        let mut parts = Vec::<Self>::new();
        self.members.sort_by_key(|&(_, offset)| offset);
        for (member, offset) in self.members {
            match parts.last_mut().filter(|part| part.span().end >= offset) {
                Some(part) => part.members.push((member, offset)),
                None => parts.push(Self { leader: self.leader, members: vec![(member, offset)] }),
            }
        }
        parts
    }

    /// Where its bytes start and end, if the leader is within these two.
    pub fn bounds(&self, builder: &Builder, [low, high]: [Value; 2]) -> [Value; 2] {
        let Range { start, end } = self.span();
        [builder.offset_by(low, start as u64), builder.offset_by(high, end as u64)]
    }

    /// Computes before a loop where all its bytes start and end. The leader must have a range there.
    pub fn expand_bounds(&self, analyses: &Analyses, shape: &Loop) -> [Value; 2] {
        let builder = Builder::before(shape.preheader.terminator());
        self.bounds(&builder, ordered_range(analyses, &builder, self.leader, shape.header))
    }
}

/// The lower and the higher of what a pointer is in a loop's first and last iterations. `builder` is before the loop.
pub fn ordered_range(analyses: &Analyses, builder: &Builder, pointer: Value, header: Block) -> [Value; 2] {
    let [first, last] = analyses.expand_range(pointer, header).expect("it has a range");
    match analyses.constant_step(pointer, header) {
        Some(..0) => [last, first],
        _ if first == last => [first, last],
        Some(_) => [first, last],
        None => {
            let ascends = builder.compare(IntTest::LLVMIntULE, first, last);
            [builder.select(ascends, first, last), builder.select(ascends, last, first)]
        }
    }
}

impl Builder {
    /// Whether two ranges of bytes share none.
    pub fn are_apart(&self, [start, end]: [Value; 2], [other_start, other_end]: [Value; 2]) -> Value {
        let is_below = |end, start| self.compare(IntTest::LLVMIntULE, end, start);
        self.binary(Op::Or, is_below(end, other_start), is_below(other_end, start))
    }

    /// The least range that covers two others.
    pub fn hull(&self, [start, end]: [Value; 2], [other_start, other_end]: [Value; 2]) -> [Value; 2] {
        let pick = |test, a, b| self.select(self.compare(test, a, b), a, b);
        [pick(IntTest::LLVMIntULT, start, other_start), pick(IntTest::LLVMIntUGT, end, other_end)]
    }

    /// Whether all the tests hold.
    pub fn all(&self, tests: impl IntoIterator<Item = Value>) -> Value {
        tests
            .into_iter()
            .reduce(|all, test| self.binary(Op::And, all, test))
            .unwrap_or(self.module.integer(1).integer(1))
    }
}
