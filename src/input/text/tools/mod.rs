//! A reader for each tool.

pub(super) mod amd;
pub(super) mod bandwidth_test;
pub(super) mod bug_report;
pub(super) mod collect_env;
pub(super) mod cuda_error;
pub(super) mod diagnosis;
pub(super) mod dmidecode;
pub(super) mod host_tools;
pub(super) mod hwloc;
pub(crate) mod kernel_log;
mod log_message;
pub(super) mod lscpu;
pub(super) mod lspci;
mod lspci_function;
mod lspci_path;
pub(super) mod lspci_tree;
pub(super) mod nccl;
pub(super) mod numactl;
pub(super) mod nvbandwidth;
pub(super) mod nvidia_smi;
pub(super) mod p2p_test;
pub(super) mod quoted_files;
pub(super) mod rdma;
pub(super) mod shown_files;
pub(super) mod simple_p2p;
pub(super) mod topo_matrix;
pub(super) mod topo_p2p;
