//! The regions of a user's rule, which are inferred from its code and from that of its function.

use indexmap::IndexMap;

use super::Region;
use crate::analysis::{Footprint, Offsets, Span, Trace, UNBOUNDED, Use};
use crate::ir::{FloatKind, Module, Type};

/// What one of a sweep's parameters stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum Stands {
    Primal(usize),
    Shadow(usize),
    Other,
}

/// The uses of one object, each with whether it is through the shadow.
type Uses = Vec<(Span, Use, bool)>;

#[derive(Default)]
pub struct Survey {
    objects: IndexMap<(usize, Vec<Offsets>), Uses>,
    pub has_other_effects: bool,
}

impl Survey {
    pub fn add(&mut self, footprint: Footprint, parameters: &[Stands]) {
        self.has_other_effects |= footprint.has_other_effects;
        for Trace { parameter, path, span, how } in footprint.traces {
            let (parameter, is_shadow) = match parameters[parameter] {
                Stands::Primal(at) => (at, false),
                Stands::Shadow(at) => (at, true),
                Stands::Other => continue,
            };
            self.objects.entry((parameter, path)).or_default().push((span, how, is_shadow));
        }
    }

    pub fn writes_arguments(&self) -> bool {
        self.objects.values().flatten().any(|&(_, how, is_shadow)| how == Use::Write && !is_shadow)
    }

    /// The uses of an object, and of those that lead to it.
    fn around(&self, parameter: usize, path: &[Offsets]) -> impl Iterator<Item = &(Span, Use, bool)> {
        (0..=path.len()).filter_map(move |depth| self.objects.get(&(parameter, path[..depth].to_vec()))).flatten()
    }

    /// Memory that only unseen code uses is taken as an array of the `usual` floats.
    pub fn regions(&self, module: Module, usual: FloatKind) -> Vec<Region> {
        let mut regions = Vec::<Region>::new();
        for ((parameter, path), uses) in &self.objects {
            let is_written = |span: Span, wanted: Use| {
                uses.iter().any(|&(other, how, is_shadow)| how == wanted && !is_shadow && other.overlaps(span))
            };
            let may_be_written = self
                .around(*parameter, path)
                .any(|&(_, how, is_shadow)| how == Use::Unseen { may_write: true } && !is_shadow);
            let mut add = |at: Offsets, element: Type, has_shadow: bool| {
                let span = Span { at, size: module.stored_size(element) };
                let is_float = element.float_kind().is_some();
                let is_certain = is_written(span, if is_float { Use::Write } else { Use::PointerWrite });
                let region = Region {
                    parameter: *parameter,
                    path: path.clone(),
                    at,
                    element,
                    reads: true,
                    writes: is_certain || (is_float && may_be_written),
                    is_guess: !is_certain,
                    rereads: true,
                    bytes: None,
                    has_shadow,
                };
                match regions.iter_mut().find(|known| Region { has_shadow, ..(*known).clone() } == region) {
                    Some(known) => known.has_shadow |= has_shadow,
                    None => regions.push(region),
                }
            };
            let kind = uses.iter().find_map(|&(_, how, _)| if let Use::Floats(kind) = how { Some(kind) } else { None });
            let is_array = uses.iter().all(|&(_, how, _)| how != Use::Pointer);
            let is_shadow_unseen = self
                .around(*parameter, path)
                .any(|&(_, how, is_shadow)| is_shadow && matches!(how, Use::Unseen { .. }));
            for &(span, how, is_shadow) in uses {
                let mut add = |at, element| add(at, element, is_shadow || is_shadow_unseen);
                let each = |width: u64, bytes: u64| span.at.plus(Offsets::steps(width, bytes));
                match how {
                    Use::Floats(kind) => add(each(kind.width(), span.size), kind.ty(module)),
                    Use::Pointer => add(each(module.size(module.pointer()), span.size), module.pointer()),
                    Use::Integer(bytes) if is_shadow => add(span.at, module.integer(8 * bytes as u32)),
                    Use::Unseen { .. } if is_array => {
                        let kind = kind.unwrap_or(usual);
                        add(each(kind.width(), UNBOUNDED), kind.ty(module));
                    }
                    _ => {}
                }
            }
        }
        regions
    }
}
