//! Machines for tests and benchmarks.

mod capture;
pub mod description;
pub mod forms;
pub mod machine;
mod tree;
