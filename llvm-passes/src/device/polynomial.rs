//! Polynomials in the sizes of a launch, and sums of counters with those as coefficients.

use std::collections::BTreeMap;

use crate::prepare::LoopId;

/// Within these, a polynomial of sizes below 2^31 is evaluated in 64 bits.
const LARGEST_COEFFICIENT: u64 = 1 << 27;
const MOST_MONOMIALS: usize = 16;

/// The numbers of the sizes that are multiplied, in order.
pub type Monomial = Vec<usize>;

/// No coefficient is zero.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Polynomial(pub BTreeMap<Monomial, i64>);

/// A number that counts up from zero.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Counter {
    /// `threadIdx` along an axis.
    Thread(char),
    /// `blockIdx` along an axis.
    Block(char),
    Iteration(LoopId),
}

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Affine {
    pub terms: BTreeMap<Counter, Polynomial>,
    pub constant: Polynomial,
}

impl Counter {
    pub const OF_LAUNCH: [Self; 6] =
        [Self::Thread('x'), Self::Thread('y'), Self::Thread('z'), Self::Block('x'), Self::Block('y'), Self::Block('z')];

    /// The special registers that hold it, and how many values it takes.
    pub fn registers(self) -> Option<[String; 2]> {
        match self {
            Self::Thread(axis) => Some([format!("tid.{axis}"), format!("ntid.{axis}")]),
            Self::Block(axis) => Some([format!("ctaid.{axis}"), format!("nctaid.{axis}")]),
            Self::Iteration(_) => None,
        }
    }
}

impl Polynomial {
    pub fn of(monomials: impl IntoIterator<Item = (Monomial, i64)>) -> Option<Self> {
        let mut all = BTreeMap::new();
        for (monomial, coefficient) in monomials {
            let sum = all.entry(monomial).or_insert(0_i64);
            *sum = sum.checked_add(coefficient)?;
        }
        all.retain(|_, coefficient| *coefficient != 0);
        let is_modest = all.values().all(|coefficient| coefficient.unsigned_abs() <= LARGEST_COEFFICIENT);
        (is_modest && all.len() <= MOST_MONOMIALS).then_some(Self(all))
    }

    pub fn number(number: i64) -> Option<Self> {
        Self::of([(Vec::new(), number)])
    }

    pub fn one() -> Self {
        Self(BTreeMap::from([(Vec::new(), 1)]))
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        Self::of(self.0.clone().into_iter().chain(other.0.clone()))
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.0.iter().flat_map(|left| other.0.iter().map(move |right| (left, right)));
        Self::of(pairs.map(|(left, right)| {
            let mut sizes = [&left.0[..], right.0].concat();
            sizes.sort_unstable();
            (sizes, left.1 * right.1)
        }))
    }
}

impl Affine {
    pub fn constant(constant: Polynomial) -> Self {
        Self { terms: BTreeMap::new(), constant }
    }

    pub fn counter(counter: Counter) -> Self {
        Self { terms: BTreeMap::from([(counter, Polynomial::one())]), constant: Polynomial::default() }
    }

    pub fn as_constant(&self) -> Option<&Polynomial> {
        self.terms.is_empty().then_some(&self.constant)
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        let mut terms = self.terms.clone();
        for (&counter, coefficient) in &other.terms {
            let sum = terms.entry(counter).or_default();
            *sum = sum.plus(coefficient)?;
        }
        terms.retain(|_, coefficient| !coefficient.0.is_empty());
        Some(Self { terms, constant: self.constant.plus(&other.constant)? })
    }

    pub fn times(&self, factor: &Polynomial) -> Option<Self> {
        let terms = self.terms.iter().map(|(&counter, coefficient)| Some((counter, coefficient.times(factor)?)));
        Self::default().plus(&Self { terms: terms.collect::<Option<_>>()?, constant: self.constant.times(factor)? })
    }

    pub fn scaled(&self, factor: i64) -> Option<Self> {
        self.times(&Polynomial::number(factor)?)
    }
}
