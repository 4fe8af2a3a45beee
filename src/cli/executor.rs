//! `adjoin executor`, which the Python package runs: launches a kernel on the CPU for each message on standard input.
//!
//! A message is a line of JSON and then the bytes of its buffers. The answer is a line with `null` or an error, and
//! after `null` the buffers again.

use std::io::{self, BufRead, BufWriter, Read, Write};

use adjoin::{Launch, Mode};
use anyhow::Result;
use serde_json::json;

use crate::arguments::Input;
use crate::process::{Stage, enter, reserve_stdout};

/// The mode, the grid, the block, the bytes of dynamic shared memory, and the length of each buffer.
type Message = (String, [u32; 3], [u32; 3], u32, Vec<usize>);

pub fn serve(input: &Input) -> Result<()> {
    let module = input.load()?;
    let request = input.request(&module)?;
    let mut kernel = module.bind_kernel(&request)?;
    let (mut messages, mut answers, mut line) = (io::stdin().lock(), BufWriter::new(reserve_stdout()?), String::new());
    enter(Stage::Running);
    while messages.read_line(&mut line)? > 0 {
        let (mode, grid, block, shared_bytes, lengths): Message = serde_json::from_str(&line)?;
        let mut buffers: Vec<_> = lengths.into_iter().map(|bytes| vec![0; bytes]).collect();
        buffers.iter_mut().try_for_each(|buffer| messages.read_exact(buffer))?;
        let mode = [("reverse", Mode::Reverse), ("forward", Mode::Forward)].into_iter().find(|known| known.0 == mode);
        let launch = Launch { grid, block, ..Launch::new(1, 1) };
        let failure = kernel.launch(mode.map(|known| known.1), launch, shared_bytes, &mut buffers).err();
        writeln!(answers, "{}", json!(failure.as_ref().map(ToString::to_string)))?;
        buffers.iter().filter(|_| failure.is_none()).try_for_each(|buffer| answers.write_all(buffer))?;
        answers.flush()?;
        line.clear();
    }
    Ok(())
}
