//! Small types and helpers that every layer shares.

mod fill;
mod grouping;
mod id_set;
pub mod limits;
mod numbers;
mod serde_string;
mod text;
pub mod words;

pub(crate) use fill::fill;
pub use grouping::grouped;
pub use id_set::IdSet;
pub use numbers::{median, rounded};
pub(crate) use serde_string::serde_as_string;
pub use text::Text;
