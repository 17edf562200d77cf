//! Small types and helpers that every layer shares.

mod fill;
mod grouping;
mod id_set;
pub(crate) mod limits;
mod numbers;
mod serde_string;
mod text;
pub(crate) mod words;

pub(crate) use fill::fill;
pub(crate) use grouping::grouped;
pub(crate) use id_set::IdSet;
pub(crate) use numbers::{median, rounded};
pub(crate) use serde_string::serde_as_string;
pub use text::Text;
