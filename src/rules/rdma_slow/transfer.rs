//! A run of perftest in its machine, and what its rate is held against.

use std::collections::BTreeMap;
use std::fmt;

use crate::base::{Text, grouped};
use crate::checks::{Gap, Subject};
use crate::evidence::{RdmaGpu, RdmaRun, Verb};
use crate::machine::{Endpoint, Machine};
use crate::thresholds::{LARGE_RDMA_BYTES, ONE_QUEUE_PAIR_GBIT_S, RDMA_LOW_RATIO};

const RUN_IN_FULL: &str = "run it one way, with `-s 8388608 -q 4`";

#[derive(Clone, Copy)]
pub(super) struct Transfer<'a> {
    pub run: &'a RdmaRun,
    pub nic: Option<&'a Endpoint>,
    /// `None` for host memory, and for a GPU that cannot be made out.
    pub gpu: Option<&'a Endpoint>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Yardstick {
    HostMemory,
    Port,
}

pub(super) struct Shortfall<'a> {
    pub transfer: Transfer<'a>,
    pub yardstick: Yardstick,
    pub due_gbit_s: f64,
}

pub(super) enum Judgement<'a> {
    Fast,
    Slow(Shortfall<'a>),
    Unproven(Gap),
}

/// For each NIC, the fastest run of each kind. A slower one may only have been set up worse.
pub(super) fn best_by_nic(machine: &Machine) -> Vec<Vec<Transfer<'_>>> {
    let nics: BTreeMap<&Text, &Endpoint> = machine
        .nics()
        .iter()
        .filter_map(|nic| Some((nic.port_name.as_ref()?, nic)))
        .collect();
    let mut by_nic = Vec::new();
    for runs in grouped(&machine.evidence.rdma.runs, |run| &run.nic) {
        let nic = runs[0].nic.as_ref().and_then(|name| nics.get(name));
        let kinds = grouped(runs, |run| (run.verb, run.is_both_ways, run.gpu));
        let fastest = kinds.into_iter().filter_map(|runs| {
            runs.into_iter()
                .max_by(|a, b| a.gbit_s.total_cmp(&b.gbit_s))
        });
        by_nic.push(
            fastest
                .map(|run| Transfer::new(machine, run, nic.copied()))
                .collect(),
        );
    }
    by_nic
}

fn find_gpu(machine: &Machine, used: RdmaGpu) -> Option<&Endpoint> {
    let gpus = machine.gpus();
    let mut on_bus = gpus
        .iter()
        .filter(|gpu| gpu.address.is_some_and(|it| Some(it.bus) == used.bus));
    match (on_bus.next(), on_bus.next()) {
        (Some(only), None) => Some(only),
        // nvidia-smi's matrix has no addresses, and is in PCI order.
        (None, _) if gpus.len() == used.gpus_seen => {
            gpus.get(used.position?).filter(|gpu| gpu.address.is_none())
        }
        _ => None,
    }
}

impl<'a> Transfer<'a> {
    fn new(machine: &'a Machine, run: &'a RdmaRun, nic: Option<&'a Endpoint>) -> Self {
        let gpu = run.gpu.and_then(|used| find_gpu(machine, used));
        Self { run, nic, gpu }
    }

    pub(super) fn subject(self) -> Subject<'a> {
        self.nic.map_or(Subject::Machine, Subject::Device)
    }

    /// `others` are all that went through the same NIC.
    pub(super) fn judge(self, others: &[Self]) -> Judgement<'a> {
        let run = self.run;
        if self.fills_models_link() {
            return Judgement::Fast;
        }
        let from_host = others.iter().find(|other| self.is_held_against(other));
        if let Some(host) = from_host
            && run.gbit_s < RDMA_LOW_RATIO * host.run.gbit_s
            && self.is_set_up_as_well_as(host.run)
        {
            return self.slow(Yardstick::HostMemory, host.run.gbit_s);
        }

        let Some(port_gbit_s) = self.port_gbit_s() else {
            return match from_host {
                Some(host) if run.gbit_s >= RDMA_LOW_RATIO * host.run.gbit_s => Judgement::Fast,
                Some(_) => unproven(
                    "the runs from GPU and host memory are not alike",
                    RUN_IN_FULL,
                ),
                None if self.nic.is_some_and(|nic| nic.nic.ports.is_empty()) => {
                    Judgement::Unproven(Gap::told_elsewhere("its port is not in the evidence"))
                }
                None => unproven(
                    "the port's rate is not in the evidence",
                    "add the output of `ibstat`",
                ),
            };
        };
        let due_gbit_s = self.directions() * port_gbit_s;
        let sure_gbit_s = match run.queue_pairs {
            Some(2..) => port_gbit_s,
            _ => port_gbit_s.min(ONE_QUEUE_PAIR_GBIT_S),
        };
        if run.gbit_s >= RDMA_LOW_RATIO * due_gbit_s {
            Judgement::Fast
        } else if run.largest_bytes < LARGE_RDMA_BYTES {
            unproven("small messages cannot fill a port", RUN_IN_FULL)
        } else if run.gbit_s >= RDMA_LOW_RATIO * sure_gbit_s {
            unproven(
                "one queue pair, or a run both ways, need not fill the port",
                RUN_IN_FULL,
            )
        } else if from_host.is_some_and(|host| host.run.gbit_s < RDMA_LOW_RATIO * sure_gbit_s) {
            Judgement::Unproven(Gap::told_elsewhere("RDMA from host memory is slow too"))
        } else {
            self.slow(Yardstick::Port, due_gbit_s)
        }
    }

    /// A port may be faster than the GPU was built to be, as 400 Gb/s is for an A100.
    fn fills_models_link(self) -> bool {
        let link = self.run.gpu.and_then(|used| used.model_link);
        link.is_some_and(|link| {
            self.run.gbit_s >= RDMA_LOW_RATIO * self.directions() * 8.0 * link.gb_s()
        })
    }

    fn slow(self, yardstick: Yardstick, due_gbit_s: f64) -> Judgement<'a> {
        Judgement::Slow(Shortfall {
            transfer: self,
            yardstick,
            due_gbit_s,
        })
    }

    fn is_held_against(self, other: &Self) -> bool {
        let (own, other) = (self.run, other.run);
        own.gpu.is_some()
            && other.gpu.is_none()
            && other.largest_bytes >= LARGE_RDMA_BYTES
            && own.verb == other.verb
            && own.is_both_ways == other.is_both_ways
    }

    fn is_set_up_as_well_as(self, other: &RdmaRun) -> bool {
        let has_enough_queues = self.run.queue_pairs >= other.queue_pairs
            || self.run.gbit_s < RDMA_LOW_RATIO * ONE_QUEUE_PAIR_GBIT_S;
        self.run.largest_bytes >= LARGE_RDMA_BYTES && has_enough_queues
    }

    /// perftest does not say which port it used, so this is the slowest that works.
    fn port_gbit_s(self) -> Option<f64> {
        let ports = self.nic?.nic.ports.iter();
        ports
            .filter_map(|port| port.working_gbit_s())
            .reduce(f64::min)
    }

    fn directions(self) -> f64 {
        if self.run.is_both_ways { 2.0 } else { 1.0 }
    }
}

fn unproven<'a>(why: &'static str, how: &'static str) -> Judgement<'a> {
    Judgement::Unproven(Gap::new("RDMA's rate", why, how))
}

/// "ib_write_bw on mlx5_0 reaches 75 Gb/s from GPU memory".
impl fmt::Display for Transfer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.run.verb.map_or("RDMA", Verb::tool))?;
        if let Some(nic) = &self.run.nic {
            write!(f, " on {nic}")?;
        }
        write!(f, " reaches {:.0} Gb/s", self.run.gbit_s)?;
        if self.run.is_both_ways {
            f.write_str(" both ways")?;
        }
        match (self.gpu, self.run.gpu) {
            (Some(gpu), _) => write!(f, " from the memory of {}", gpu.label()),
            (None, Some(_)) => f.write_str(" from GPU memory"),
            (None, None) => f.write_str(" from host memory"),
        }
    }
}

impl Shortfall<'_> {
    pub(super) fn one_way_due_gbit_s(&self) -> f64 {
        self.due_gbit_s / self.transfer.directions()
    }

    pub(super) fn phrase(&self) -> String {
        let Self { transfer, .. } = self;
        match self.yardstick {
            Yardstick::HostMemory => {
                format!("{transfer}, and {:.0} from host memory", self.due_gbit_s)
            }
            Yardstick::Port => format!("{transfer}, on a port of {}", self.one_way_due_gbit_s()),
        }
    }
}

/// The phrase with its file and line.
impl fmt::Display for Shortfall<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.transfer.run.origin, self.phrase())
    }
}
