//! OpenMP, as clang and flang compile it for LLVM's libomp.
//!
//! A parallel region becomes an ordinary call, so that the other phases see the work of one thread. That is all
//! there is to see between two points where threads meet, since the program has no data race. Such a point becomes
//! a call of a *stand-in*, whose reverse calls the runtime. `emit/parallel` turns the region's calls back into forks.

pub mod routines;

pub use routines::{is_inert, is_setting, is_thread_library};

use crate::ir::{Builder, Function, Type, Value, types_of};

/// Function attributes, which copies and sweeps inherit. The first is on all that runs inside a region.
const IN_REGION: &str = "adjoin-in-region";
const ROLE: &str = "adjoin-role";

/// Calls of the runtime's `team_*` functions, whose first argument is null until there is a tape.
pub const TEAM_PREFIX: &str = "adjoin.team.";

/// Takes a `threadprivate` global, and then the rest of what libomp needs to find the thread's copy of it.
pub const THREAD_COPY: &str = "adjoin.thread_copy";
pub const FIND_THREAD_COPY: &str = "__kmpc_threadprivate_cached";

/// Whether each thread has its own copy of a global.
pub fn is_per_thread(global: Value) -> bool {
    let finds_copy = |user: &Value| user.is_instruction() && user.callee_name() == FIND_THREAD_COPY;
    global.is_thread_local()
        || (global.parent_module().function(FIND_THREAD_COPY).is_some() && global.users().iter().any(finds_copy))
}

/// What a function stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Region,
    Barrier,
    /// The start and the end of a turn, in which one thread runs alone.
    Enter,
    Leave,
    /// The start of a turn that stands for an atomic operation on what may be a float.
    EnterAtomic,
    /// An atomic addition to a float, written as a plain one.
    Sum,
    /// An empty turn, beside a call that may wait for other threads.
    Pass,
}

impl Role {
    const ALL: [Self; 7] =
        [Self::Region, Self::Barrier, Self::Enter, Self::Leave, Self::EnterAtomic, Self::Sum, Self::Pass];

    pub fn of(function: Function) -> Option<Self> {
        let name = function.text_attribute(ROLE)?;
        Self::ALL.into_iter().find(|role| format!("{role:?}") == name)
    }

    pub fn give_to(self, function: Function) {
        function.set_text_attribute(ROLE, &format!("{self:?}"));
    }

    /// Calls the stand-in for this role. `fill` writes its body, if this is its first use.
    pub fn call(self, builder: &Builder, arguments: &[Value], fill: impl FnOnce(&Builder, &[Value])) {
        let (module, types) = (builder.module, types_of(arguments));
        let name = types.iter().fold(format!("adjoin.{self:?}"), |name, ty| format!("{name}.{ty}"));
        let function = module.declare(&name, module.void().function(&types));
        if !function.has_body() {
            function.make_internal();
            function.add_attribute("nounwind");
            self.give_to(function);
            let inside = Builder::at_end(function.add_block(""));
            fill(&inside, &function.parameters());
            inside.finish(None);
        }
        builder.call(function, arguments);
    }

    pub fn mark(self, builder: &Builder) {
        self.call(builder, &[], |_, _| {});
    }
}

pub fn is_in_region(function: Function) -> bool {
    function.text_attribute(IN_REGION).is_some()
}

pub fn put_in_region(function: Function) {
    function.set_text_attribute(IN_REGION, "");
}

/// Whether the callee of a call runs inside a region.
pub fn calls_into_region(call: Value, callee: Function) -> bool {
    is_in_region(call.block().function()) || Role::of(callee) == Some(Role::Region)
}

/// Makes a finished function an ordinary one.
pub fn forget(function: Function) {
    for key in [IN_REGION, ROLE] {
        function.remove_attribute(key);
    }
}

pub fn call_team(builder: &Builder, name: &str, result: Type, arguments: &[Value]) -> Value {
    let module = builder.module;
    let arguments = [&[module.pointer().zero()], arguments].concat();
    let types = types_of(&arguments);
    let callee = module.declare(&format!("{TEAM_PREFIX}{name}"), result.function(&types));
    callee.add_attribute("nounwind");
    builder.call(callee, &arguments)
}
