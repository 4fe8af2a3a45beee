//! An address as a number in a mixed radix, whose digits tell who uses it.
//!
//! `image[row * width + column]` has the digits `row` and `column`, and `column` has `blockIdx.x` and `threadIdx.x` as
//! its own. If no digit's range reaches the stride of the next, an address belongs to one thread. The strides and the
//! ranges depend on the launch, so the gradient tests that when it starts.

use std::collections::BTreeMap;

use num_integer::gcd;

use super::affine::{Address, Bound, Guards};
use super::polynomial::{Affine, Counter, Monomial, Polynomial};

#[derive(Clone)]
pub struct Part {
    pub counter: Counter,
    /// What it adds to its digit.
    pub stride: Polynomial,
    /// The most iterations of its loop.
    pub most: Option<u32>,
    /// Of this counter alone.
    pub bounds: Vec<Bound>,
}

/// One counter, or a sum of several that a branch bounds.
#[derive(Clone)]
pub struct Digit {
    /// In bytes.
    pub stride: Polynomial,
    pub parts: Vec<Part>,
    pub bound: Option<Bound>,
}

/// The bytes that one access uses, in all threads and iterations.
#[derive(Clone)]
pub struct Pattern {
    pub parameter: usize,
    /// Of its first byte.
    pub offset: Affine,
    pub digits: Vec<Digit>,
    pub fixed: Vec<(Counter, Polynomial)>,
    pub size: u64,
    /// The fewest bytes that an index counts.
    pub unit: u64,
}

/// The digits of several patterns together.
pub struct Layout {
    /// Each has the like digits of the patterns.
    pub digits: Vec<Vec<Digit>>,
    /// The strides and the counts of the distances between the patterns.
    pub spreads: Vec<(Polynomial, u64)>,
    /// The counters that an address must tell.
    pub owners: Vec<Counter>,
    /// Those of them that are in no digit, and so must take one value only.
    pub absent: Vec<Counter>,
    pub size: u64,
    pub unit: u64,
}

impl Pattern {
    /// `None` if nothing bounds one of the loops.
    pub fn of(address: Address, guards: Guards, size: u64, most: impl Fn(Counter) -> Option<u32>) -> Option<Self> {
        let (mut offset, Guards { mut bounds, fixed }) = (address.bytes, guards);
        for (counter, value) in &fixed {
            offset.constant = offset.constant.plus(&offset.terms.remove(counter).unwrap_or_default().times(value)?)?;
        }
        // The widest sums come first, and of those the ones that always hold.
        bounds.sort_by_key(|bound| (usize::MAX - bound.form.terms.len(), bound.except_first_of.is_some()));
        let part = |counter: Counter, stride: Polynomial| {
            let own = bounds.iter().filter(|bound| bound.form.terms.keys().eq([&counter]));
            Part { counter, stride, most: most(counter), bounds: own.cloned().collect() }
        };
        let (mut left, mut digits) = (offset.terms.clone(), Vec::new());
        for bound in bounds.iter().filter(|bound| bound.form.terms.len() > 1) {
            let Some(stride) = common_factor(&left, &bound.form) else { continue };
            left.retain(|counter, _| !bound.form.terms.contains_key(counter));
            let parts = bound.form.terms.iter().map(|(&counter, stride)| part(counter, stride.clone())).collect();
            digits.push(Digit { stride, parts, bound: Some(bound.clone()) });
        }
        for (counter, stride) in left {
            let only = part(counter, Polynomial::one());
            (counter.registers().is_some() || only.most.is_some() || !only.bounds.is_empty()).then_some(())?;
            digits.push(Digit { stride, parts: vec![only], bound: None });
        }
        Some(Self { parameter: address.parameter, offset, digits, fixed, size, unit: address.unit })
    }
}

/// What a sum is multiplied by, where its counters are among `terms`.
fn common_factor(terms: &BTreeMap<Counter, Polynomial>, sum: &Affine) -> Option<Polynomial> {
    let factor = terms.get(sum.terms.iter().find(|term| *term.1 == Polynomial::one())?.0)?;
    sum.terms
        .iter()
        .all(|(counter, own)| own.times(factor).is_some_and(|own| terms.get(counter) == Some(&own)))
        .then(|| factor.clone())
}

impl Digit {
    pub fn tells(&self, owners: &[Counter]) -> bool {
        self.parts.iter().any(|part| owners.contains(&part.counter))
    }

    fn is_like(&self, other: &Self, owners: &[Counter]) -> bool {
        let owner = |part: &Part| owners.contains(&part.counter).then_some(part.counter);
        let shape = |digit: &Self| Vec::from_iter(digit.parts.iter().map(|part| (owner(part), part.stride.clone())));
        self.stride == other.stride && (shape(self) == shape(other) || !(self.tells(owners) || other.tells(owners)))
    }
}

impl Layout {
    /// `None` if two owners plainly meet, or if the patterns do not place them alike.
    pub fn of(patterns: &[Pattern], owners: &[Counter]) -> Option<Self> {
        let mut digits: Vec<Vec<Digit>> = Vec::new();
        for pattern in patterns {
            let mut taken = Vec::new();
            for digit in &pattern.digits {
                let like = (0..digits.len()).find(|at| !taken.contains(at) && digits[*at][0].is_like(digit, owners));
                let at = like.unwrap_or(digits.len());
                digits.resize(digits.len().max(at + 1), Vec::new());
                digits[at].push(digit.clone());
                taken.push(at);
            }
        }
        let spreads = spreads(patterns)?;
        let telling = || digits.iter().filter(|like| like[0].tells(owners));
        if telling().any(|like| like.len() < patterns.len() || spreads.iter().any(|spread| spread.0 == like[0].stride))
        {
            return None;
        }
        let is_told = |&owner: &Counter| {
            let mut values = patterns[0].fixed.iter().filter(|fixed| fixed.0 == owner);
            telling().any(|like| like[0].tells(&[owner]))
                || values.any(|fixed| patterns.iter().all(|pattern| pattern.fixed.contains(fixed)))
        };
        let absent = owners.iter().copied().filter(|owner| !is_told(owner)).collect();
        let size = patterns.iter().map(|pattern| pattern.size).max()?;
        let unit = patterns.iter().map(|pattern| pattern.unit).min()?;
        Some(Self { digits, spreads, owners: owners.to_vec(), absent, size, unit })
    }
}

/// For each product of sizes in which the patterns' constants differ, the even steps that cover them.
fn spreads(patterns: &[Pattern]) -> Option<Vec<(Polynomial, u64)>> {
    let mut monomials: Vec<&Monomial> = patterns.iter().flat_map(|pattern| pattern.offset.constant.0.keys()).collect();
    monomials.sort();
    monomials.dedup();
    let mut spreads = Vec::new();
    for monomial in monomials {
        let coefficients = || patterns.iter().map(|pattern| pattern.offset.constant.0.get(monomial).map_or(0, |&c| c));
        let (least, most) = (coefficients().min()?, coefficients().max()?);
        let step = coefficients().map(|coefficient| coefficient - least).fold(0, gcd);
        if step > 0 {
            spreads.push((Polynomial::of([(monomial.clone(), step)])?, ((most - least) / step + 1) as u64));
        }
    }
    Some(spreads)
}
