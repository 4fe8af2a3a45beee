//! The engine's limits and thresholds. Costs, and sizes that a format or a machine fixes, stay beside their use.

// Input past these is refused. `docs/limits.md` states them.

/// Instructions in all that a request reaches.
pub const LARGEST_PROGRAM: usize = 1_000_000;
/// Functions in one chain of calls, recursion aside.
pub const DEEPEST_CALL: usize = 10_000;
/// Loops inside one another.
pub const DEEPEST_LOOP: usize = 200;
/// Instructions in device code, once all calls are inlined.
pub const LARGEST_KERNEL: usize = 200_000;
/// Phases recurse along call chains and data flow. Only the part that is used becomes real memory.
pub const ENGINE_STACK_BYTES: usize = 1 << 30;
/// Functions that a pointer only may point to, and that cannot be differentiated. Each costs another analysis.
pub const MOST_REFUSED_GUESSES: usize = 32;
/// Numbers in a struct that a request's function returns.
pub const MOST_RETURNED_FIELDS: usize = 1024;
/// Functions that may hand a function on, before it reaches a request.
pub const MOST_WRAPPERS: usize = 8;

// Preparation. Past these, code is left as it is.

/// Instructions in a callee that is inlined.
pub const LARGEST_INLINED: usize = 250;
/// Instructions that all the calls of one callee add to a caller, as in a loop that the host has unrolled.
pub const MOST_INLINED_OF_ONE: usize = 1500;
/// Instructions in a callee that is inlined however often it is called.
pub const LARGEST_ACCESSOR: usize = 80;
/// Instructions in a caller that takes more callees.
pub const LARGEST_INLINED_INTO: usize = 10_000;
/// Instructions in a function that gets the slower passes.
pub const LARGEST_SIMPLIFIED: usize = 30_000;
/// Each turns some calls through pointers into direct ones.
pub const INLINING_ROUNDS: usize = 4;
/// Instructions in a library function that is inlined once the requests are served.
pub const LARGEST_INLINED_SHORTCUT: usize = 200;
/// Copies may add this many instructions, and as many again as the templates have. Then call sites share.
pub const SPARE_INSTRUCTIONS: usize = 40_000;
/// Calls through pointers with more targets than this share one function that tests for them.
pub const MOST_GUARDED_TARGETS: usize = 8;
/// Instances of one target of calls through pointers.
pub const MOST_GUARDED_COPIES: usize = 4;
/// The most selects between a load and the addresses that it may read.
pub const MOST_ADDRESS_CHOICES: usize = 8;
/// Bytes in an object that is cleared where a loop declares it.
pub const LARGEST_CLEARED_OBJECT: u64 = 1024;
/// Instructions in a loop that is split or peeled.
pub const LARGEST_RESHAPED_LOOP: usize = 400;
/// Shorter loops would spend their time on the tests.
pub const FEWEST_RESHAPED_TRIPS: u32 = 16;
/// Operations on floats before a cutoff, for the iterations that it skips to get a loop of their own.
pub const LEAST_SEARCHED_ARITHMETIC: usize = 3;
/// Conditions that a loop does not change, and that it gets a version for each value of.
pub const MOST_UNSWITCHED_CONDITIONS: usize = 2;
/// Instances of a function become one if that saves this many instructions.
pub const LEAST_SHARED_INSTRUCTIONS: usize = 600;
/// Pointers that are followed through variables, to tell whether two instances are alike.
pub const DEEPEST_LIKENESS: u32 = 2;
/// Instructions in a program that is analysed again for the sake of its loops.
pub const LARGEST_REFINED_PROGRAM: usize = 100_000;
/// Iterations that are peeled from one end of a loop.
pub const WIDEST_EDGE: i64 = 3;
/// Instructions in a function whose tail loop becomes a call again.
pub const LARGEST_RESTORED_RECURSION: usize = 2000;
/// Operations between a size and its half, in a function that divides its work.
pub const LONGEST_HALVING: u32 = 5;
/// Instructions in a function whose loops are peeled.
pub const LARGEST_PEELED_FUNCTION: usize = 10_000;
/// Iterations across which a carried load is turned into a load again.
pub const MOST_CARRIED_LOADS: usize = 8;
/// Operations in an arm of a branch that becomes a select.
pub const LONGEST_SELECT_CHAIN: u32 = 2;

// The analysis. Past these, its answer is coarser.

/// Instructions in a program whose branches on options are decided first.
pub const FEWEST_PRUNED_STEPS: usize = 5_000;
/// Constants that one value is known to be among.
pub const MOST_KNOWN_VALUES: usize = 6;
/// Operations between a branch and the loads that decide it.
pub const DEEPEST_KNOWN_VALUE: u32 = 6;
/// Phis, parameters and results between two of those.
pub const MOST_FOLLOWED_COPIES: usize = 64;
/// Targets that the points-to solver reads, for each instruction and in all, before large sets lose their offsets.
pub const PRECISE_WORK_PER_STEP: usize = 300;
pub const SPARE_PRECISE_WORK: usize = 2_000_000;
/// The same, in a second attempt after that has ended in a refusal.
pub const PATIENT_PRECISE_WORK: usize = 1_000_000_000;
/// Objects in a set that is not large.
pub const MOST_PRECISE_TARGETS: usize = 12;
/// Cells in one object. Past this, a new span is joined with its nearest neighbour.
pub const MOST_CELLS: usize = 96;
/// Bytes in a copy whose pointers are told apart.
pub const LARGEST_ITEMISED_COPY: u64 = 256;
/// Bytes after which the pattern of floats in an array must repeat.
pub const LONGEST_PERIOD: u64 = 1 << 14;
/// Bytes in a struct whose type is matched with a copy. A larger one is mostly arrays.
pub const LARGEST_TYPED_STRUCT: u64 = 4096;
/// Instructions in an inactive callee that is analysed. A larger one is watched, as unseen code is.
pub const LARGEST_OPENED: usize = 20_000;

// The linear form.

/// Memory that a call is not handed is watched on at most this many of its floats, evenly spread.
pub const MOST_SAMPLED: u64 = 1024;
/// Past this many in a body, the accesses to an object share a site, since each costs time in every phase.
pub const MOST_SITES: usize = 24;
/// Bytes between the accesses that share a site.
pub const WIDEST_SITE: u64 = 128;
/// Instructions between a load and the store that shows its thread to own the address.
pub const FURTHEST_OWNING_STORE: usize = 200;
/// How many logical operations may lie between a comparison and what it decides.
pub const DEEPEST_CONDITION: u32 = 4;
/// Runs of pointers in a copy that are each repeated in the shadow by a copy of their own.
pub const MOST_MIRRORED_RUNS: usize = 8;
/// A block with at most this many floats is handled one float at a time.
pub const MOST_ITEMISED_FLOATS: usize = 12;
/// Larger shadows of variables go on the tape. Forward mode leaves its own to `tidy/large_variables.rs`.
pub const LARGEST_SHADOW_ON_STACK: u64 = 1 << 16;

// The plan. Past these, a derivative is slower or larger.

/// Each checkpointed loop is copied twice, with its callees. In all they may have this many instructions, and as many as
/// the program has.
pub const SPARE_CHECKPOINTED_INSTRUCTIONS: usize = 10_000;
/// A loop further in than this is left to those around it, unless it steps a state forwards.
pub const DEEPEST_CHECKPOINTED_LOOP: i32 = 2;
/// The same for one that does.
pub const DEEPEST_TIME_LOOP: i32 = 5;
/// Such a loop is worth it if it may run this often.
pub const FEWEST_TIME_STEPS: u32 = 32;
/// And if it has a call, or this many instructions.
pub const SHORTEST_TIME_STEP: usize = 24;
/// A loop that fills arrays is checkpointed if its tape is this many times their size.
pub const LEAST_TAPE_FOR_OUTPUT: f64 = 3.0;
/// Loads and calls that are remembered for a replay may run this many times in each iteration, by the estimate.
pub const MOST_JOURNALED_REPEATS: f64 = 16.0;
/// Recursive functions whose calls may be checkpointed.
pub const MOST_CHECKPOINTED_RECURSIONS: usize = 4;
/// The runtime marks noted objects in one word.
pub const MOST_NOTED_OBJECTS: usize = 64;
/// Blocks that may follow a fused loop.
pub const LONGEST_TAIL: usize = 64;
/// Linear operations in a loop whose order is reconsidered.
pub const LARGEST_REORDERED_LOOP: usize = 500;
/// Pairs of arrays that are tested before one loop: this many, or one for each of its instructions.
pub const MOST_OVERLAP_TESTS: usize = 24;
/// A loop with this many accesses that may have no shadow gets a version in which all have one.
pub const FEWEST_VERSIONED_GUARDS: usize = 5;
/// Elements between the ends of a scatter that becomes a gather.
pub const WIDEST_STENCIL: i64 = 8;
/// Operations between an address and the load that makes it worth a prefetch.
pub const LONGEST_PREFETCH_CHAIN: u32 = 8;
/// In one iteration.
pub const MOST_PREFETCHES: usize = 16;
/// The undo log is chosen by planning again, with at most this many needs in all.
pub const MOST_REPLANNED_NEEDS: usize = 400_000;
/// A frame of up to this many values is worth trying to do without.
pub const SMALLEST_FRAME: usize = 3;
/// Each block recomputes for itself, so long chains would take quadratic code.
pub const LONGEST_RECOMPUTED_CHAIN: u32 = 32;
/// More streams than this would run out of registers.
pub const MOST_COLUMNS: usize = 6;
/// A load that more writes than this may follow is simply stored.
pub const MOST_LATER_WRITES: usize = 1000;
/// Steps from a pointer back to its allocation.
pub const LONGEST_ADDRESS_CHAIN: usize = 32;

// Emission and tidying.

/// In bytes. Register allocation takes quadratic time over hundreds of values.
pub const LARGEST_FRAME_IN_REGISTERS: u64 = 1024;
/// Fewer partials are each guarded, and not tested together.
pub const FEWEST_TESTED_PARTIALS: usize = 3;
/// So are those that meet the same adjoint, if there are this many for each.
pub const FEWEST_PARTIALS_OF_ONE_GUARD: usize = 5;
/// Operations whose partials are tested together. All their values are live at once.
pub const LONGEST_TESTED_RUN: usize = 96;
/// Values that are followed back from one that is tested to be finite.
pub const MOST_IMPLIED_FINITE: usize = 2000;
/// In instructions of the original, since the loop is written twice.
pub const LARGEST_SPECULATED_LOOP: usize = 2000;
/// Directions that a cheap loop takes at once.
pub const DIRECTIONS_TOGETHER: u32 = 2;
/// It takes more if its copies would have more instructions of the original than this.
pub const LARGEST_SPLIT_LOOPS: usize = 1000;
/// Rows of a product whose sums advance together.
pub const JAMMED_ROWS: u32 = 8;
/// Instructions in the loop over one such row.
pub const LARGEST_JAMMED_LOOP: usize = 16;
/// Instructions in a derivative that gets the slower passes.
pub const LARGEST_CLEANED: usize = 30_000;
/// Instructions in all of a derivative whose loops the host may unroll, which doubles its time to compile.
pub const LARGEST_UNROLLED_DERIVATIVE: usize = 15_000;
/// Linear operations in a block of a reverse sweep without loops. Past this, both sweeps are left unoptimised.
pub const LONGEST_OPTIMISED_BLOCK: usize = 2000;
/// Instructions in a block that is not cut.
pub const LONGEST_BLOCK: usize = 4000;
/// Instructions in each piece of one that is.
pub const BLOCK_PIECE: usize = 500;
/// Clearing a shadow of this size takes far longer than allocating it.
pub const LARGEST_VARIABLE_ON_STACK: u64 = 1 << 16;
/// Less is not worth a test. Inlining leaves such variables outside the entry block.
pub const LARGEST_UNTESTED_VARIABLE: u64 = 256;
/// A shorter loop is unrolled instead.
pub const FEWEST_SEPARATED_TRIPS: u32 = 16;
/// LLVM tests each pair of streams that may overlap. From this many on, one sort does that instead.
pub const FEWEST_SORTED_PAIRS: usize = 17;
/// Streams of one loop that are sorted.
pub const MOST_SORTED_STREAMS: usize = 128;
/// Each store is compared with each load.
pub const MOST_SEPARATED_ACCESSES: usize = 128;

// Device code.

/// With this many snapshots, 8,385 iterations are each run twice more at most, and 366,145 three times.
pub const MOST_DEVICE_SNAPSHOTS: u64 = 128;
/// However large each is.
pub const FEWEST_DEVICE_SNAPSHOTS: u64 = 8;
/// What a loop's snapshots take, unless the fewest take more.
pub const DEVICE_SNAPSHOT_BYTES: u64 = 4 << 10;
/// The most that they take in local memory. Larger ones go to the workspace.
pub const LARGEST_LOCAL_SNAPSHOTS: u64 = 32 << 10;
/// The part of a thread's record that is in local memory, where trip counts do not bound it.
pub const DEVICE_RECORD_BYTES: u64 = 4 << 10;
/// The same, in the version of a kernel that runs only if arrays overlap.
pub const FALLBACK_RECORD_BYTES: u64 = 256;
/// The size of a record that trip counts bound.
pub const LARGEST_DEVICE_RECORD: u64 = 32 << 10;
/// What CUDA allows a block in shared variables of constant size.
pub const MOST_STATIC_SHARED_BYTES: u64 = 48 << 10;
/// What any GPU allows it in all.
pub const MOST_SHARED_BYTES: u64 = 227 << 10;
/// Set aside for the shadow of dynamic shared memory. With 48 KiB beside it, that fits the smallest GPU.
pub const SPARE_SHARED_BYTES: u64 = 16 << 10;
/// Instructions that are followed to find the affine form of an address or a bound.
pub const MOST_AFFINE_STEPS: u32 = 400;
/// Iterations that are replayed together.
pub const LARGEST_REPLAYED_GROUP: u64 = 4;
/// What they may hand to their reverse.
pub const REPLAYED_GROUP_BYTES: u64 = 384;

// Estimates, and how far a pattern is followed.

/// Long enough to hide the work between two strips.
pub const STRIP_ITERATIONS: u64 = 512;
/// Copies of a sum that are followed, to see whether it rounds.
pub const MOST_COPIES_OF_SUM: u32 = 4;
/// The longest chain of `<<` that is followed to its stream.
pub const LONGEST_STREAM_CHAIN: usize = 1000;
/// Calls through which a Fortran argument is followed, to find its descriptors.
pub const DEEPEST_DESCRIPTOR_CALL: usize = 100;
/// What a loop is assumed to multiply the work by.
pub const ASSUMED_TRIPS: u64 = 16;
/// Loops further in add nothing to that estimate.
pub const DEEPEST_COUNTED_LOOP: usize = 8;

/// The most unknowns of an implicit solve that is always dense, and so needs only the tangents of its residual. The
/// same as `SMALL` in `runtime/implicit.c`.
pub const LARGEST_SMALL_SYSTEM: i64 = 32;

/// The length of the longest SVE vector that a derivative can meet, in units of 128 bits. No processor has more.
pub const MOST_VECTOR_GRANULES: u32 = 4;
