//! Runs a kernel on this thread: one block after another, with a fibre for each of its threads.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char};
use std::ops::Range;
use std::ptr;

use corosensei::stack::{DefaultStack, Stack};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use fastrand::Rng;

use super::Buffer;
use super::launch::{Launch, coordinates, volume};
use super::races::{Event, Kind, Race, Races};
use super::schedule::{self, Collective, WARP, Wait};
use super::workspace::Workspace;
use crate::error::{Error, Result};

/// Twice the local memory that CUDA allows a thread. Untouched pages cost nothing.
const STACK_BYTES: usize = 1 << 20;

/// The special registers, in the order in which a thread holds them.
pub(super) const REGISTERS: [&str; 20] = [
    "tid.x",
    "tid.y",
    "tid.z",
    "ntid.x",
    "ntid.y",
    "ntid.z",
    "ctaid.x",
    "ctaid.y",
    "ctaid.z",
    "nctaid.x",
    "nctaid.y",
    "nctaid.z",
    "laneid",
    "warpsize",
    "dynamic_smem_size",
    "lanemask.eq",
    "lanemask.lt",
    "lanemask.le",
    "lanemask.gt",
    "lanemask.ge",
];

/// A function of the executor that retargeted code calls.
#[derive(Clone, Copy)]
pub(super) enum Hook {
    Register,
    IsInSpace,
    Access,
    Collective,
    Stop,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Space {
    Global,
    Shared,
    Local,
}

enum Pause {
    Wait(Wait),
    Stop(String),
}

/// What the hooks know of the running thread.
#[derive(Clone)]
struct Thread {
    registers: [u32; REGISTERS.len()],
    stack: Range<usize>,
    event: Event,
}

/// What the hooks share with the scheduler during one launch.
#[derive(Default)]
struct State {
    thread: Option<Thread>,
    shared: Vec<Range<usize>>,
    atomics: u64,
    races: Option<Races>,
}

type Fibre = Coroutine<u32, Pause, (), DefaultStack>;

thread_local! {
    static STATE: RefCell<State> = RefCell::default();
    static YIELDER: Cell<*const Yielder<u32, Pause>> = const { Cell::new(ptr::null()) };
}

/// Where the module's variables are. They must outlive the executor.
pub(crate) struct Memory {
    pub shared: Vec<Range<usize>>,
    /// The bytes of dynamic shared memory that the launch asks for.
    pub dynamic_bytes: u32,
    /// What follows them, and must stay as it is.
    pub beyond: Range<usize>,
    pub workspace: Option<usize>,
    /// Those in global memory that a launch may change.
    pub state: Vec<Range<usize>>,
}

pub(crate) struct Executor {
    launch: Launch,
    memory: Memory,
    stacks: RefCell<Vec<DefaultStack>>,
    atomics: Cell<u64>,
    /// Orders the blocks and the threads, if they are shuffled.
    random: Option<RefCell<Rng>>,
}

impl Hook {
    pub fn parameters(self) -> usize {
        [1, 2, 3, 6, 1][self as usize]
    }

    pub fn address(self) -> usize {
        let hooks = [register as *const (), is_in_space as _, access as _, collective as _, stop as _];
        hooks[self as usize] as usize
    }
}

impl Space {
    pub fn named(name: &str) -> Option<Self> {
        let all = [("global", Self::Global), ("shared", Self::Shared), ("local", Self::Local)];
        all.into_iter().find(|known| known.0 == name).map(|known| known.1)
    }
}

impl State {
    fn thread(&self) -> &Thread {
        self.thread.as_ref().expect("hooks run only in fibres")
    }

    fn space_of(&self, address: usize) -> Space {
        match self.shared.iter().any(|variable| variable.contains(&address)) {
            true => Space::Shared,
            false if self.thread().stack.contains(&address) => Space::Local,
            false => Space::Global,
        }
    }
}

extern "C" fn register(index: usize) -> u64 {
    STATE.with_borrow(|state| state.thread().registers[index].into())
}

extern "C" fn is_in_space(address: usize, space: usize) -> u64 {
    STATE.with_borrow(|state| (state.space_of(address) as usize == space).into())
}

extern "C" fn access(address: usize, bytes: usize, kind: usize) -> u64 {
    STATE.with_borrow_mut(|state| {
        let (space, event) = (state.space_of(address), Event { kind: Kind::ALL[kind], ..state.thread().event });
        state.atomics += u64::from(event.kind == Kind::Atomic && space == Space::Global);
        if let Some(races) = state.races.as_mut().filter(|_| space != Space::Local) {
            races.record(address, bytes, event);
        }
    });
    0
}

fn pause(reason: Pause) -> u32 {
    let yielder = YIELDER.get();
    // SAFETY: the running fibre set this, and it points into that fibre's own stack.
    let result = unsafe { (*yielder).suspend(reason) };
    YIELDER.set(yielder);
    result
}

extern "C" fn collective(index: usize, site: u64, first: u64, second: u64, third: u64, fourth: u64) -> u64 {
    let operands = [first, second, third, fourth].map(|operand| operand as u32);
    pause(Pause::Wait(Wait { collective: Collective::ALL[index].0, site, operands })).into()
}

extern "C" fn stop(message: *const c_char) -> u64 {
    // SAFETY: the code is trusted to pass null or a string.
    let text = if message.is_null() { c"it reached a trap" } else { unsafe { CStr::from_ptr(message) } };
    pause(Pause::Stop(text.to_string_lossy().into_owned())).into()
}

impl Executor {
    pub(crate) fn new(launch: Launch, memory: Memory) -> Self {
        let random = launch.shuffle.map(Rng::with_seed).map(RefCell::new);
        Self { launch, memory, stacks: RefCell::default(), atomics: Cell::new(0), random }
    }

    /// How many atomics the last launch executed on global memory.
    pub(crate) fn atomics(&self) -> u64 {
        self.atomics.get()
    }

    /// Like [`Self::run`], with as large a workspace as a first launch on the same data asks for.
    ///
    /// # Safety
    ///
    /// Each buffer's bytes may be read, and written if it is mutable.
    pub(crate) unsafe fn run_with_workspace(
        &self,
        kernel: impl Fn() + Copy + 'static,
        buffers: &[Buffer],
    ) -> Result<()> {
        let Some(variable) = self.memory.workspace.map(ptr::with_exposed_provenance_mut::<Workspace>) else {
            return self.run(kernel, buffers);
        };
        // SAFETY: as the caller promises. The variable has that type, and no fibre runs between the launches.
        unsafe {
            let given = buffers.iter().filter(|buffer| buffer.is_mutable).map(|buffer| (buffer.start, buffer.bytes));
            let own = self
                .memory
                .state
                .iter()
                .map(|variable| (ptr::with_exposed_provenance_mut(variable.start), variable.len()));
            let copy = |(start, bytes): (*mut u8, usize)| (start, std::slice::from_raw_parts(start, bytes).to_vec());
            let before: Vec<_> = given.chain(own).map(copy).collect();
            variable.write(Workspace::MEASURING);
            self.run(kernel, buffers)?;
            for (start, bytes) in before {
                ptr::copy_nonoverlapping(bytes.as_ptr(), start, bytes.len());
            }
            let (bytes, mut space) = (variable.read().used, Vec::<u128>::new());
            let too_large = |_| Error::Launch(format!("there is no memory for a workspace of {bytes} bytes"));
            space.try_reserve_exact(bytes as usize / size_of::<u128>()).map_err(too_large)?;
            variable.write(Workspace {
                start: space.as_mut_ptr().expose_provenance() as u64,
                bytes,
                ..Workspace::default()
            });
            self.run(kernel, buffers)
        }
    }

    /// Calls `kernel` once for each thread. `buffers` give names to the addresses of races.
    pub(crate) fn run(&self, kernel: impl Fn() + Copy + 'static, buffers: &[Buffer]) -> Result<()> {
        let races = self.launch.detect_races.then(Races::default);
        STATE.set(State { shared: self.memory.shared.clone(), races, ..State::default() });
        let blocks = volume(self.launch.grid);
        // Steps of a prime that is larger than any axis of a grid visit each block once.
        let (first, step) = self.random.as_ref().map_or((0, 1), |random| (random.borrow_mut().u64(..), 4_294_967_311));
        let nth = |index: u64| ((u128::from(first) + u128::from(index) * step) % u128::from(blocks)) as u64;
        let outcome = (0..blocks).try_for_each(|index| self.run_block(nth(index), kernel));
        let state = STATE.take();
        self.atomics.set(state.atomics);
        outcome?;
        let races = state.races.map_or(Vec::new(), |races| races.found);
        if races.is_empty() {
            Ok(())
        } else {
            Err(Error::Races(races.iter().map(|race| describe(race, buffers)).collect()))
        }
    }

    fn start(&self, block: u64, thread: usize, kernel: impl Fn() + 'static) -> Result<(Thread, Fibre)> {
        let spare = self.stacks.borrow_mut().pop();
        let stack = spare.map_or_else(|| DefaultStack::new(STACK_BYTES), Ok);
        let stack =
            stack.map_err(|error| Error::Launch(format!("there is no memory for a thread's stack: {error}")))?;
        let Launch { grid, block: shape, .. } = self.launch;
        let (lane, own) = ([(thread % WARP) as u32, WARP as u32, self.memory.dynamic_bytes], 1_u32 << (thread % WARP));
        let (lower, upper) = ([own, own - 1, own | (own - 1)], [!(own | (own - 1)), !(own - 1), 0]);
        let values = [coordinates(thread as u64, shape), shape, coordinates(block, grid), grid, lane, lower, upper];
        let known = Thread {
            registers: values.as_flattened()[..REGISTERS.len()].try_into().expect("the lengths agree"),
            stack: stack.limit().get()..stack.base().get(),
            event: Event { kind: Kind::Read, block, thread, block_epoch: 0, warp_epoch: 0 },
        };
        let body = move |yielder: &Yielder<u32, Pause>, _| {
            YIELDER.set(yielder);
            kernel();
        };
        Ok((known, Fibre::with_stack(stack, body)))
    }

    fn run_block(&self, block: u64, kernel: impl Fn() + Copy + 'static) -> Result<()> {
        for variable in self.memory.shared.iter().chain([&self.memory.beyond]).filter(|variable| !variable.is_empty()) {
            // SAFETY: these are the variable's bytes. As NaN, they show any read that comes before a write.
            unsafe { ptr::write_bytes(ptr::with_exposed_provenance_mut::<u8>(variable.start), 0xff, variable.len()) };
            STATE.with_borrow_mut(|state| {
                if let Some(races) = &mut state.races {
                    races.forget(variable.clone());
                }
            });
        }
        let mut threads = Vec::new();
        let count = volume(self.launch.block) as usize;
        let started = (0..count).try_for_each(|thread| self.start(block, thread, kernel).map(|new| threads.push(new)));
        let outcome = started.and_then(|()| self.schedule(&mut threads));
        for (_, mut fibre) in threads {
            // SAFETY: a fibre that has not finished holds only frames of the kernel, and nothing to drop.
            unsafe { fibre.force_reset() };
            self.stacks.borrow_mut().push(fibre.into_stack());
        }
        // SAFETY: these bytes were filled above.
        if self.memory.beyond.clone().any(|at| unsafe { ptr::with_exposed_provenance::<u8>(at).read() } != 0xff) {
            let bytes = self.memory.dynamic_bytes;
            return Err(Error::Launch(format!(
                "it writes past {bytes} bytes of dynamic shared memory: raise --shared"
            )));
        }
        outcome
    }

    fn schedule(&self, threads: &mut [(Thread, Fibre)]) -> Result<()> {
        let mut waits = vec![None; threads.len()];
        let mut ready: Vec<(usize, u32)> = (0..threads.len()).map(|thread| (thread, 0)).collect();
        let block = threads[0].0.event.block;
        let mut epoch = 0;
        while !ready.is_empty() {
            for random in self.random.iter() {
                random.borrow_mut().shuffle(&mut ready);
            }
            for (index, result) in ready.drain(..) {
                let (thread, fibre) = &mut threads[index];
                STATE.with_borrow_mut(|state| state.thread = Some(thread.clone()));
                waits[index] = match fibre.resume(result) {
                    CoroutineResult::Yield(Pause::Wait(wait)) => Some(wait),
                    CoroutineResult::Yield(Pause::Stop(why)) => {
                        return Err(Error::Launch(format!("thread {index} of block {block} stopped: {why}")));
                    }
                    CoroutineResult::Return(()) => None,
                };
            }
            for release in schedule::release(&waits).map_err(|why| Error::Launch(format!("in block {block}, {why}")))? {
                epoch += 1;
                for &(index, _) in &release.results {
                    let event = &mut threads[index].0.event;
                    match release.collective {
                        Collective::WarpBarrier => event.warp_epoch = epoch,
                        collective if collective.spans_block() => event.block_epoch = epoch,
                        _ => {}
                    }
                }
                ready.extend(release.results);
            }
        }
        Ok(())
    }
}

fn describe(race: &Race, buffers: &[Buffer]) -> String {
    let named = buffers.iter().find_map(|buffer| {
        let offset = race.address.checked_sub(buffer.start.addr()).filter(|&offset| offset < buffer.bytes)?;
        Some(format!("{}[{}]", buffer.name, offset / (buffer.bytes / buffer.length)))
    });
    let [first, second] =
        race.events.map(|by| format!("thread {} of block {} {}", by.thread, by.block, by.kind.verb()));
    format!("{}: {first} it, and {second} it", named.as_deref().unwrap_or("a __shared__ or __device__ variable"))
}
