//! Runs Cargo on projects that take gradients.

use std::sync::Mutex;

use super::{Outcome, Scratch};

/// The first build of a profile compiles nalgebra.
const TIME_LIMIT_SECONDS: u32 = 900;

impl Scratch {
    /// [`Scratch::run`], for commands that build with Cargo. They share their dependencies' builds.
    pub fn build(&self, command: &str) -> Outcome {
        // Waiting on Cargo's own lock would count against the limit.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/rust");
        self.run_within(TIME_LIMIT_SECONDS, &format!("export CARGO_TARGET_DIR='{target}'\n{command}"))
    }

    /// Runs a Cargo subcommand in the workspace of `bindings/rust`.
    pub fn cargo_in_bindings(&self, subcommand: &str, arguments: &str) -> Outcome {
        self.build(&format!(
            r#"export RUSTC_WORKSPACE_WRAPPER="$ADJOIN" RUSTDOCFLAGS="$(adjoin flags rustc)"
               cargo {subcommand} -q --locked --manifest-path "$ROOT/bindings/rust/Cargo.toml" {arguments}"#
        ))
    }
}
