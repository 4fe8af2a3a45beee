//! The commands in the README print what it says they print.

mod common;

use common::{Scratch, blocks};

const README: &str = include_str!("../README.md");

#[test]
fn each_command_prints_what_is_shown() {
    let scratch = Scratch::with(&[("volume.c", blocks(README, "c")[0])]);
    scratch.run(r#"ln -s "$ROOT/examples" examples"#).succeeds();
    let transcripts = blocks(README, "console");
    assert!(!transcripts.is_empty());
    for transcript in transcripts {
        scratch.replay(transcript);
    }
}
