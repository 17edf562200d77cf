//! Machines for tests and benchmarks.

pub mod description;
pub mod forms;
pub mod machine;
