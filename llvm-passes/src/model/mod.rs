//! Plain data that every phase shares: requests, reports, refusals, limits, and the derivative's parameters.

mod diagnostic;
pub mod layout;
pub mod limits;
mod notes;
mod phase;
mod progress;
mod reasons;
mod report;
mod request;

pub use diagnostic::{Diagnostic, Kind};
pub(crate) use diagnostic::{IN_SIGHT, internal, jump};
pub use notes::{Notes, SourcePlace};
pub use phase::{Observer, Phase};
pub(crate) use progress::Progress;
pub use reasons::{Arrangement, Cause, Reason};
pub use report::{Element, LoopReport, Note, Obstacle, Report, Schedule, Treatment};
pub(crate) use request::Lie;
pub use request::{Activity, Budget, Form, Mode, Options, Request};
