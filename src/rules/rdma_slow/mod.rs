mod finding;
mod transfer;

use super::rule::Rule;
use super::shared::folding::{add_fact, finding_on};
use crate::base::grouped;
use crate::checks::{Checks, Context, Gap};
use crate::machine::{Endpoint, Machine, PairClass};
use crate::thresholds::HIGH_SHARE;
use finding::{Cause, RdmaSlow};
use transfer::{Judgement, Shortfall, Transfer, Yardstick};

pub(super) const RULE: Rule = Rule {
    name: "rdma-slow",
    severity: "warning",
    summary: "RDMA from GPU memory is far below RDMA from host memory, or below the port.",
    meaning: "It reads ib_write_bw, ib_read_bw and ib_send_bw, and fires under 70% of a like run \
        from host memory, or of the port's rate. Messages under 64 KiB prove nothing, one queue \
        pair need not pass 200 Gb/s, and a run both ways need not beat one way. No GPU \
        need pass the link that its model is built for. Where a link, ACS \
        or the IOMMU has a finding already, the rate joins that one. The other machine and the \
        network are half of each run, and are not in the evidence.",
    fix: "Use a GPU and a NIC under one switch, with ACS redirect and IOMMU translation off. Run \
        against another machine, to rule out the far end.",
    confirm: "ib_write_bw -d NIC -s 8388608 -q 4 --report_gbits --use_cuda=GPU SERVER",
    topic: None,
    check,
};

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut unexplained = Vec::new();
    for transfers in transfer::best_by_nic(machine) {
        for transfer in &transfers {
            let subject = transfer.subject();
            match transfer.judge(&transfers) {
                Judgement::Fast => checks.verified(subject, transfer.to_string()),
                Judgement::Unproven(gap) => checks.unknown(subject, gap),
                Judgement::Slow(shortfall) => {
                    match explaining_finding(checks, cause(machine, &shortfall), shortfall.transfer)
                    {
                        Some(index) => {
                            add_fact(checks, index, shortfall);
                            let gap = Gap::told_elsewhere("another finding explains its slow RDMA");
                            checks.unknown(subject, gap);
                        }
                        None => unexplained.push(shortfall),
                    }
                }
            }
        }
    }
    for shortfalls in grouped(unexplained, |shortfall| cause(machine, shortfall)) {
        checks.found(RdmaSlow {
            cause: cause(machine, &shortfalls[0]),
            shortfalls,
        });
    }
}

/// The index of a finding that already names the cause.
fn explaining_finding(checks: &Checks, cause: Cause, transfer: Transfer) -> Option<usize> {
    const LINKS: [&str; 4] = ["link-width", "link-speed", "slot-limit", "uplink-limit"];
    match cause {
        Cause::NicLink => finding_on(checks, &LINKS, transfer.nic?),
        Cause::GpuLink => finding_on(checks, &LINKS, transfer.gpu?),
        Cause::Acs => finding_on(checks, &["acs-redirect"], transfer.gpu?),
        Cause::Iommu => finding_on(checks, &["iommu-translation"], transfer.gpu?),
        Cause::Distance | Cause::UnknownFromGpu | Cause::UnknownFromHost => None,
    }
}

fn cause(machine: &Machine, shortfall: &Shortfall) -> Cause {
    let transfer = shortfall.transfer;
    if shortfall.yardstick == Yardstick::Port && is_too_narrow(machine, transfer.nic, shortfall) {
        return Cause::NicLink;
    }
    if transfer.run.gpu.is_none() {
        return Cause::UnknownFromHost;
    }
    if is_too_narrow(machine, transfer.gpu, shortfall) {
        return Cause::GpuLink;
    }
    let (Some(gpu), Some(nic)) = (transfer.gpu, transfer.nic) else {
        return Cause::UnknownFromGpu;
    };
    let turning_hops = machine.turning_hops(gpu, nic);
    let mut turning_ports = turning_hops
        .iter()
        .flatten()
        .filter_map(|hop| machine.function(hop.port));
    if are_distant(machine, gpu, nic) {
        Cause::Distance
    } else if turning_ports.any(|port| port.registers.acs_redirect == Some(true)) {
        Cause::Acs
    } else if machine.translates_dma(gpu) {
        Cause::Iommu
    } else {
        Cause::UnknownFromGpu
    }
}

/// Whether a device's PCIe links cannot carry what was due.
fn is_too_narrow(machine: &Machine, device: Option<&Endpoint>, shortfall: &Shortfall) -> bool {
    let ceiling_gb_s = device.and_then(|device| machine.ceiling_gb_s(device));
    ceiling_gb_s.is_some_and(|gb_s| HIGH_SHARE * 8.0 * gb_s < shortfall.one_way_due_gbit_s())
}

/// Whether their traffic crosses the processor. Grace's is meant to.
fn are_distant(machine: &Machine, gpu: &Endpoint, nic: &Endpoint) -> bool {
    !gpu.is_coherent() && machine.pair_class(gpu, nic) >= Some(PairClass::Phb)
}
