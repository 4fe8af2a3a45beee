//! Each program uses a random subset of the language. With everything in every program, the analyses would
//! always fall back to their most general answer, and the precise paths would go untested.

use fastrand::Rng;

use crate::build::Linking;

pub struct Features {
    /// A few statements. One wrong guess of the analysis shows best where no other path makes up for it.
    pub small: bool,
    pub cursors: bool,
    pub views: bool,
    pub heap: bool,
    pub owned: bool,
    pub list: bool,
    pub globals: bool,
    pub aliases: bool,
    pub floats: bool,
    /// `long double`, `__float128` and `_Float16`.
    pub wide: bool,
    pub records: bool,
    pub structs: bool,
    pub cells: bool,
    pub bulk: bool,
    pub exits: bool,
    pub odd_loops: bool,
    /// Loops with several entries.
    pub entries: bool,
    pub recursion: bool,
    pub indirect_calls: bool,
    pub bits: bool,
    /// Pointers as integers: whole or tagged, under an alignment mask, and as distances between objects.
    pub addresses: bool,
    pub masks: bool,
    pub distances: bool,
    /// Inactive calls, and whether they may write over active floats.
    pub inactive: bool,
    pub overwrites: bool,
    /// What the other file is used for. Its effects alone take no active data.
    pub far_effects: bool,
    pub far_helpers: bool,
    pub far_structs: bool,
    pub far_keeps: bool,
}

impl Features {
    pub fn random(random: &mut Rng, linking: Linking) -> Self {
        let small = random.bool();
        let density = if small { random.f32() * 0.25 + 0.1 } else { random.f32() * 0.5 + 0.1 };
        let [far_effects, far_helpers, far_structs, far_keeps] = match (linking, random.u8(..8)) {
            (Linking::OneFile, _) => [false; 4],
            (Linking::Joined, 0) | (Linking::Unseen, 0..=4) => [true, false, false, false],
            (Linking::Joined, 1..=4) => [random.bool(), true, random.bool(), false],
            (_, 5) => [false, true, false, false],
            (_, 6) => [false, false, true, false],
            _ => [false, false, false, true],
        };
        let is_open = linking != Linking::Unseen || !far_effects || random.u8(..4) == 0;
        let mut on = || random.f32() < density;
        Self {
            small,
            cursors: on(),
            views: on(),
            heap: on(),
            owned: on(),
            list: on() && on(),
            // Unseen code may reach these, which would excuse a refusal.
            globals: on() && is_open,
            aliases: on() && is_open,
            floats: on(),
            wide: on() && (on() || on()),
            records: on(),
            structs: on() || far_structs,
            cells: on(),
            bulk: on(),
            exits: on(),
            odd_loops: on(),
            entries: on(),
            recursion: on(),
            indirect_calls: on(),
            bits: on() && on(),
            addresses: on() && (on() || on() || on()),
            masks: on() && (on() || on()),
            distances: on(),
            inactive: on(),
            overwrites: on() || on(),
            far_effects,
            far_helpers,
            far_structs,
            far_keeps,
        }
    }
}
