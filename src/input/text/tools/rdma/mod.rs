//! The tools of rdma-core, iproute2 and perftest.

pub(crate) mod blocks;
pub(crate) mod perftest;
pub(crate) mod port_lines;
