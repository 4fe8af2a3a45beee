//! The parameters of a derivative, and of the two halves of a split one. Whatever declares or calls one asks here.

use super::{Activity, Budget, Request};

/// What a parameter is for. A `usize` is the position of one of the original's, and a `u32` is a direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Primal(usize),
    /// Or a tangent.
    Shadow(usize, u32),
    /// The address that an adjoint is added to.
    Adjoint(usize, u32),
    /// The seed, or in forward mode the address for the result's tangent.
    Result(u32),
    Budget,
    /// A split tape: where to store it in the forward half, and the tape itself in the reverse one.
    Handle,
    KeepsTape,
}

fn derivative_of(index: usize, activity: Activity, direction: u32) -> Option<Purpose> {
    match activity {
        Activity::Const => None,
        Activity::Dup => Some(Purpose::Shadow(index, direction)),
        Activity::Out => Some(Purpose::Adjoint(index, direction)),
    }
}

/// `has_floats` says whether the original's result holds any.
pub fn whole(request: &Request, width: u32, has_floats: bool) -> Vec<Purpose> {
    let mut purposes = Vec::new();
    for (index, &activity) in request.activities.iter().enumerate() {
        purposes.push(Purpose::Primal(index));
        purposes.extend((0..width).filter_map(|direction| derivative_of(index, activity, direction)));
    }
    if request.active_result && has_floats {
        purposes.extend((0..width).map(Purpose::Result));
    }
    if request.options.tape_budget == Budget::Parameter {
        purposes.push(Purpose::Budget);
    }
    purposes
}

pub fn forward_half(request: &Request) -> Vec<Purpose> {
    let mut purposes = whole(request, 1, false);
    purposes.retain(|purpose| matches!(purpose, Purpose::Primal(_) | Purpose::Shadow(..) | Purpose::Budget));
    purposes.push(Purpose::Handle);
    purposes
}

pub fn reverse_half(request: &Request, has_floats: bool) -> Vec<Purpose> {
    let mut derivatives = whole(request, 1, has_floats);
    derivatives.retain(|purpose| !matches!(purpose, Purpose::Primal(_) | Purpose::Budget));
    [vec![Purpose::Handle], derivatives, vec![Purpose::KeepsTape]].concat()
}

/// Each of the original's parameters, with its position in a layout.
pub fn primals(purposes: &[Purpose]) -> impl Iterator<Item = (usize, usize)> {
    purposes.iter().enumerate().filter_map(|(position, purpose)| match purpose {
        Purpose::Primal(index) => Some((*index, position)),
        _ => None,
    })
}

/// The argument that has a purpose.
pub fn find<T: Copy>(purposes: &[Purpose], arguments: &[T], wanted: Purpose) -> Option<T> {
    purposes.iter().position(|&purpose| purpose == wanted).map(|position| arguments[position])
}
