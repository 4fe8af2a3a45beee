//! Minimum cuts by Dinic's algorithm.
//!
//! petgraph's gives the flow but not the cut, and allocates for each path, of which there is one for each value.

use std::collections::VecDeque;

pub const SOURCE: usize = 0;
pub const SINK: usize = 1;
pub const UNLIMITED: u64 = u64::MAX / 4;

pub struct Network {
    /// Edge `e` and edge `e ^ 1` are each other's reverse.
    edges: Vec<(usize, u64)>,
    outgoing: Vec<Vec<usize>>,
}

impl Network {
    pub fn with_nodes(count: usize) -> Self {
        Self { edges: Vec::new(), outgoing: vec![Vec::new(); count] }
    }

    pub fn connect(&mut self, from: usize, to: usize, capacity: u64) {
        for (from, to, capacity) in [(from, to, capacity), (to, from, 0)] {
            self.outgoing[from].push(self.edges.len());
            self.edges.push((to, capacity));
        }
    }

    fn levels(&self) -> Vec<Option<u32>> {
        let mut levels = vec![None; self.outgoing.len()];
        levels[SOURCE] = Some(0);
        let mut queue = VecDeque::from([SOURCE]);
        while let Some(node) = queue.pop_front() {
            for &(next, room) in self.outgoing[node].iter().map(|&edge| &self.edges[edge]) {
                if room > 0 && levels[next].is_none() {
                    levels[next] = levels[node].map(|level| level + 1);
                    queue.extend((next != SINK).then_some(next));
                }
            }
        }
        levels
    }

    /// Any edge into the sink is taken, whatever its level, so that long and short paths share a phase.
    fn push(&mut self, node: usize, limit: u64, levels: &[Option<u32>], tried: &mut [usize]) -> u64 {
        if node == SINK {
            return limit;
        }
        let mut sent = 0;
        while let Some(&edge) = self.outgoing[node].get(tried[node]) {
            let (next, room) = self.edges[edge];
            if room > 0 && (next == SINK || levels[next] == levels[node].map(|level| level + 1)) {
                let pushed = self.push(next, room.min(limit - sent), levels, tried);
                self.edges[edge].1 -= pushed;
                self.edges[edge ^ 1].1 += pushed;
                sent += pushed;
                if sent == limit {
                    break;
                }
            }
            tried[node] += 1;
        }
        sent
    }

    /// The capacity of a minimum cut, and for each node whether it is on the source's side.
    pub fn cut(mut self) -> (u64, Vec<bool>) {
        let mut total = 0u64;
        loop {
            let levels = self.levels();
            if levels[SINK].is_none() {
                return (total, levels.iter().map(Option::is_some).collect());
            }
            total = total.saturating_add(self.push(SOURCE, UNLIMITED, &levels, &mut vec![0; levels.len()]));
        }
    }
}
