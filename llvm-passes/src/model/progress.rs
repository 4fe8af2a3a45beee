//! Tells whoever waits for a long phase what it is doing.

use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_secs(20);
/// Steps between looks at the clock.
const TICKS: u32 = 256;

pub struct Progress {
    start: Instant,
    said: u32,
    ticks: u32,
}

impl Default for Progress {
    fn default() -> Self {
        Self { start: Instant::now(), said: 0, ticks: 0 }
    }
}

impl Progress {
    /// Counts one small step of the work.
    pub fn tick(&mut self, doing: impl FnOnce() -> String) {
        self.ticks = self.ticks.wrapping_add(1);
        if self.ticks.is_multiple_of(TICKS) {
            self.check(doing);
        }
    }

    pub fn check(&mut self, doing: impl FnOnce() -> String) {
        if self.start.elapsed() > PATIENCE * (self.said + 1) {
            self.said += 1;
            eprintln!("adjoin: warning: still {}, after {} s", doing(), self.start.elapsed().as_secs());
        }
    }
}
