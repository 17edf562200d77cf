use std::collections::BTreeSet;

use super::rule::Rule;
use crate::base::words;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::evidence::ByteCheck;
use crate::machine::{Endpoint, Machine, labels};
use crate::pci::Address;

pub(super) const RULE: Rule = Rule {
    name: "copy-corrupt",
    severity: "error",
    summary: "Copied bytes arrive changed.",
    meaning: "Incompressible data goes to each GPU and back, and with --deep between peers, and is \
        compared. Peer copies can arrive as zeros while CUDA reports success, usually because of \
        ACS or IOMMU translation. A corrupt host copy points at the GPU's memory or the host's.",
    fix: "Take the GPU out of service and test its memory (dcgmi diag -r 3) and the host's. If \
        only peer copies fail, set NCCL_P2P_DISABLE=1 and look at ACS and the IOMMU.",
    confirm: "nvbandwidth -t host_to_device_memcpy_ce device_to_device_memcpy_write_ce   \
        # it verifies its copies",
    topic: None,
    check,
};

/// Either copies with the host or copies between peers, never both.
struct CopyCorrupt<'a> {
    copies: Vec<&'a ByteCheck>,
}

impl<'a> CopyCorrupt<'a> {
    fn gpus(&self, machine: &'a Machine) -> Vec<&'a Endpoint> {
        let addresses = self.copies.iter().flat_map(|copy| ends(copy));
        addresses
            .filter_map(|address| machine.gpu_at(address))
            .collect()
    }
}

impl<'a> Finding<'a> for CopyCorrupt<'a> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Error, Scope::Hardware, self.gpus(context.machine))
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let gpus = labels(self.gpus(context.machine));
        let common = Wording {
            cost: "Jobs get wrong results, with no error.".into(),
            confirm: RULE.confirm.into(),
            seen: self.copies.iter().map(|copy| describe(copy)).collect(),
            ..Wording::default()
        };
        match self.copies[0].peer {
            None => Wording {
                message: format!("data copied to {gpus} and back arrives changed"),
                fix:
                    "Take it out of service, and test its memory (dcgmi diag -r 3) and the host's."
                        .into(),
                ..common
            },
            Some(_) => Wording {
                message: format!("peer copies between {gpus} arrive changed"),
                fix: "Set NCCL_P2P_DISABLE=1 now. Then try without ACS and IOMMU translation, \
                    which gives up DMA isolation, and tell the vendor."
                    .into(),
                ..common
            },
        }
    }
}

fn describe(copy: &ByteCheck) -> String {
    let onward = match copy.peer {
        Some(peer) => format!("on to {peer}"),
        None => "and back".into(),
    };
    format!(
        "{} of {} differed, copied to {} {onward}",
        words::counted(copy.wrong_bytes as usize, "byte"),
        words::size(copy.bytes),
        copy.gpu
    )
}

fn ends(copy: &ByteCheck) -> impl Iterator<Item = Address> + use<> {
    std::iter::once(copy.gpu).chain(copy.peer)
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let all = &context.machine.evidence.probes.byte_checks;
    let (with_host, mut between_peers): (Vec<&ByteCheck>, Vec<&ByteCheck>) = all
        .iter()
        .filter(|copy| copy.wrong_bytes > 0)
        .partition(|copy| copy.peer.is_none());

    // A GPU that corrupts on its own explains its peer copies too.
    let bad_alone: BTreeSet<Address> = with_host.iter().map(|copy| copy.gpu).collect();
    between_peers.retain(|copy| ends(copy).all(|end| !bad_alone.contains(&end)));

    let compared: BTreeSet<Address> = all.iter().flat_map(ends).collect();
    let blamed: BTreeSet<Address> = with_host
        .iter()
        .chain(&between_peers)
        .flat_map(|copy| ends(copy))
        .collect();
    for gpu in context.gpus().filter(|gpu| gpu.has_cuda()) {
        match gpu.address {
            Some(address) if blamed.contains(&address) => {}
            Some(address) if compared.contains(&address) => {
                checks.verified(gpu, "data came back from it unchanged");
            }
            _ if context.assessment(gpu).shown().is_empty() => {
                checks.unknown(gpu, Gap::told_elsewhere("no copy ran on it"));
            }
            _ => checks.unknown(gpu, Gap::minor("gputopo compared no data on it")),
        }
    }
    for copies in [with_host, between_peers] {
        if !copies.is_empty() {
            checks.found(CopyCorrupt { copies });
        }
    }
}
