//! NVML and CUDA, in a worker process of their own: either can hang or crash, and must not take the diagnosis along.

mod client;
mod cuda;
mod host_buffer;
mod lane;
mod nvml;
pub mod placement;
mod protocol;
mod samples;
pub mod worker;

pub use client::{Call, Worker};
pub use protocol::{Copy, Fault, Home, Length, Rates, Reply, Request, Sample};
pub use samples::RUN;
