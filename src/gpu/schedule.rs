//! Decides which waiting threads of a block may go on, and what barriers, shuffles and votes give them.

pub(super) const WARP: usize = 32;

/// An operation at which a thread waits for others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Collective {
    Barrier,
    BarrierAll,
    BarrierAny,
    BarrierCount,
    WarpBarrier,
    ActiveMask,
    ShuffleUp,
    ShuffleDown,
    ShuffleButterfly,
    ShuffleIndex,
    VoteAll,
    VoteAny,
    Ballot,
}

/// A thread that has reached a collective.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub collective: Collective,
    /// Numbers the instructions in program order.
    pub site: u64,
    pub operands: [u32; 4],
}

/// Threads that pass a collective together.
pub(super) struct Release {
    pub collective: Collective,
    /// Each thread, and its result.
    pub results: Vec<(usize, u32)>,
}

impl Collective {
    /// With the names of their intrinsics, after `llvm.nvvm.`.
    pub const ALL: [(Self, &str); 18] = [
        (Self::Barrier, "barrier.cta.sync.all"),
        (Self::Barrier, "barrier.cta.sync.aligned.all"),
        (Self::BarrierAll, "barrier.cta.red.and.aligned.all"),
        (Self::BarrierAny, "barrier.cta.red.or.aligned.all"),
        (Self::BarrierCount, "barrier.cta.red.popc.aligned.all"),
        (Self::WarpBarrier, "bar.warp.sync"),
        (Self::ActiveMask, "activemask"),
        (Self::ShuffleUp, "shfl.sync.up.i32"),
        (Self::ShuffleUp, "shfl.sync.up.f32"),
        (Self::ShuffleDown, "shfl.sync.down.i32"),
        (Self::ShuffleDown, "shfl.sync.down.f32"),
        (Self::ShuffleButterfly, "shfl.sync.bfly.i32"),
        (Self::ShuffleButterfly, "shfl.sync.bfly.f32"),
        (Self::ShuffleIndex, "shfl.sync.idx.i32"),
        (Self::ShuffleIndex, "shfl.sync.idx.f32"),
        (Self::VoteAll, "vote.all.sync"),
        (Self::VoteAny, "vote.any.sync"),
        (Self::Ballot, "vote.ballot.sync"),
    ];

    pub fn spans_block(self) -> bool {
        matches!(self, Self::Barrier | Self::BarrierAll | Self::BarrierAny | Self::BarrierCount)
    }
}

/// The lane that a shuffle reads, as the PTX manual defines it.
fn source_lane(wait: &Wait, lane: u32) -> u32 {
    let (by, clamp, segment) = (wait.operands[2] & 31, wait.operands[3] & 31, wait.operands[3] >> 8 & 31);
    let limit = (lane & segment) | (clamp & !segment);
    let source = match wait.collective {
        Collective::ShuffleUp => return lane.checked_sub(by).filter(|&source| source >= limit).unwrap_or(lane),
        Collective::ShuffleDown => lane + by,
        Collective::ShuffleButterfly => lane ^ by,
        _ => (lane & segment) | (by & !segment),
    };
    if source <= limit { source } else { lane }
}

fn lanes_where(warp: &[Option<Wait>], test: impl Fn(&Wait) -> bool) -> u32 {
    (0..).zip(warp).filter(|(_, wait)| wait.as_ref().is_some_and(&test)).map(|(lane, _)| 1 << lane).sum()
}

/// The lanes that pass `wait` together, if they have all arrived. Lanes that have finished do not count.
fn group_of(warp: &[Option<Wait>], wait: &Wait) -> Option<u32> {
    if wait.collective == Collective::ActiveMask {
        return Some(lanes_where(warp, |other| other.site == wait.site));
    }
    let named = wait.operands[0] & lanes_where(warp, |_| true);
    let arrived = lanes_where(warp, |other| other.site == wait.site && other.operands[0] == wait.operands[0]);
    (named == arrived).then_some(named)
}

/// The earliest collective goes first, so that lanes which have parted meet again.
fn release_warp(first: usize, warp: &[Option<Wait>]) -> Option<Release> {
    let mut previous = None;
    let mut is_new =
        |wait: &Wait| previous.replace((wait.site, wait.operands[0])) != Some((wait.site, wait.operands[0]));
    let ready = warp.iter().flatten().filter(|wait| !wait.collective.spans_block() && is_new(wait));
    let (wait, group) = ready.filter_map(|wait| Some((wait, group_of(warp, wait)?))).min_by_key(|pair| pair.0.site)?;
    let votes = group & lanes_where(warp, |other| other.operands[1] != 0);
    let result = |lane: u32, own: &Wait| match wait.collective {
        Collective::ActiveMask | Collective::WarpBarrier => group,
        Collective::VoteAll => (votes == group).into(),
        Collective::VoteAny => (votes != 0).into(),
        Collective::Ballot => votes,
        // What comes from an absent lane is undefined, and these bits are a NaN.
        _ => match source_lane(own, lane) {
            source if group >> source & 1 == 1 => warp[source as usize].map_or(u32::MAX, |other| other.operands[1]),
            _ => u32::MAX,
        },
    };
    let members = (0..).zip(warp).filter(|(lane, _)| group >> lane & 1 == 1);
    let results = members.filter_map(|(lane, own)| Some((first + lane as usize, result(lane, own.as_ref()?))));
    Some(Release { collective: wait.collective, results: results.collect() })
}

/// Takes each thread's wait, or `None` if it has finished. The answer is empty once they all have.
pub(super) fn release(threads: &[Option<Wait>]) -> Result<Vec<Release>, &'static str> {
    let warps = threads.chunks(WARP).enumerate();
    let released: Vec<_> = warps.filter_map(|(index, warp)| release_warp(index * WARP, warp)).collect();
    let waiting = || threads.iter().flatten();
    let Some(first) = waiting().next().filter(|_| released.is_empty()) else { return Ok(released) };
    if !waiting().all(|wait| wait.collective.spans_block()) {
        return Err("a shuffle, a vote or __syncwarp names lanes that do not reach it");
    }
    if waiting().any(|wait| wait.site != first.site) {
        return Err("threads of one block wait at different barriers");
    }
    let votes = waiting().filter(|wait| wait.operands[1] != 0).count();
    let result = match first.collective {
        Collective::BarrierAll => (votes == waiting().count()).into(),
        Collective::BarrierAny => (votes > 0).into(),
        _ => votes as u32,
    };
    let results = (0..threads.len()).filter(|&thread| threads[thread].is_some()).map(|thread| (thread, result));
    Ok(vec![Release { collective: first.collective, results: results.collect() }])
}
