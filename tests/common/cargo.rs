//! Runs Cargo on projects that take gradients.

use std::sync::Mutex;

use super::{Outcome, Scratch};

/// The first build of a profile compiles nalgebra.
const TIME_LIMIT_SECONDS: u32 = 900;
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/rust");

impl Scratch {
    /// [`Scratch::run`], for commands that build with Cargo. They share their dependencies' builds.
    pub fn build(&self, command: &str) -> Outcome {
        // Waiting on Cargo's own lock would count against the limit.
        static TURN: Mutex<()> = Mutex::new(());
        let _turn = TURN.lock();
        self.run_within(TIME_LIMIT_SECONDS, &format!("export CARGO_TARGET_DIR='{TARGET}'\n{command}"))
    }

    /// Runs a Cargo subcommand on the whole workspace of `bindings/rust`, so that dependencies have one set of features.
    pub fn cargo_in_bindings(&self, subcommand: &str, arguments: &str) -> Outcome {
        self.build(&format!(
            r#"export RUSTC_WORKSPACE_WRAPPER="$ADJOIN" RUSTDOCFLAGS="$(adjoin flags rustc)"
               cargo {subcommand} -q --locked --manifest-path "$ROOT/bindings/rust/Cargo.toml" --workspace --all-features {arguments}"#
        ))
    }

    /// Builds a program of that workspace, and gives its path.
    pub fn program_in_bindings(&self, name: &str, profile: &str) -> Result<String, Outcome> {
        let built = self.cargo_in_bindings("build", &format!("--bin {name} --profile {profile}"));
        let folder = if profile == "dev" { "debug" } else { profile };
        if built.status == Some(0) { Ok(format!("'{TARGET}/{folder}/{name}'")) } else { Err(built) }
    }
}
