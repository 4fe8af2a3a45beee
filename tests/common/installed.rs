//! Runs commands that need adjoin to be installed.

use super::{Outcome, Scratch};

impl Scratch {
    /// [`Scratch::run`], with a whole installation on `PATH`. It is in this folder, under a name with a space.
    pub fn run_installed(&self, command: &str) -> Outcome {
        self.run(&format!(
            r#"prefix="$PWD/adjoin prefix"
               mkdir -p "$prefix/bin" && cp -p "$ADJOIN" "$PLUGIN" "$prefix/bin" && adjoin unpack "$prefix" >/dev/null
               PATH="$prefix/bin:$PATH"
               {command}"#
        ))
    }
}
