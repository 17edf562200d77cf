//! The list of checks: what each rule answers for each subject that it applies to.
//!
//! It is the one source of the verdict and of all that is shown of it. A pass is earned by checks
//! that are verified, and is never what remains when no rule fires.

mod context;
mod finding;
mod gap;
mod list;
mod standing;
mod subject;
mod verdict;

pub use context::{Context, Options};
pub use finding::{Blame, Culprit, Finding, Fix, Scope, Severity, Suspect, Wording};
pub use gap::{Blocker, Gap, Listing};
pub use list::{Answer, Check, Checks, Raised};
pub use standing::{Standing, Standings, Topic};
pub use subject::Subject;
pub use verdict::Verdict;
