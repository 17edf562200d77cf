//! The words for slow runs that have one cause.

use super::transfer::Shortfall;
use crate::base::words;
use crate::checks::{Blame, Context, Finding, Scope, Severity, Wording};
use crate::evidence::Verb;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    NicLink,
    GpuLink,
    Distance,
    Acs,
    Iommu,
    UnknownFromGpu,
    UnknownFromHost,
}

impl Cause {
    fn phrase(self) -> Option<&'static str> {
        Some(match self {
            Self::NicLink => "the NIC's PCIe link is slower than its port",
            Self::GpuLink => "the GPU's PCIe link is slower than the NIC",
            Self::Distance => "the GPU is far from the NIC, across the processor",
            Self::Acs => "ACS sends the traffic through the root complex",
            Self::Iommu => "the IOMMU translates the traffic",
            Self::UnknownFromGpu | Self::UnknownFromHost => return None,
        })
    }

    fn fix(self) -> &'static str {
        match self {
            Self::NicLink | Self::GpuLink => {
                "Move the card to a faster slot, if it supports one. `gputopo tree` shows its links."
            }
            Self::Distance => {
                "Pair each GPU with a NIC under its own switch: PIX or PXB in `gputopo matrix`."
            }
            Self::Acs => "Disable ACS on bare metal. For guests, enable ATS on the NIC.",
            Self::Iommu => "Boot with iommu=pt. That gives up DMA isolation.",
            Self::UnknownFromGpu => {
                "On both machines, check that the GPU and the NIC share a switch, and that ACS \
                redirect and IOMMU translation are off. `sudo gputopo doctor` checks all three."
            }
            Self::UnknownFromHost => {
                "Run against another machine, to rule out the far end and the network. Then check \
                the NIC's PCIe link, and bind the test to the NIC's NUMA node."
            }
        }
    }
}

pub(super) struct RdmaSlow<'a> {
    pub cause: Cause,
    /// At least one.
    pub shortfalls: Vec<Shortfall<'a>>,
}

impl RdmaSlow<'_> {
    /// The first run again, with large messages and several queue pairs.
    fn confirm(&self, context: Context) -> String {
        let transfer = self.shortfalls[0].transfer;
        let tool = transfer.run.verb.unwrap_or(Verb::Write).tool();
        let nic = transfer.run.nic.as_deref().unwrap_or("NIC");
        let memory = match (transfer.gpu, transfer.run.gpu) {
            (Some(gpu), _) if gpu.has_cuda() => {
                format!(" --use_cuda={}", context.machine.cuda_number(gpu))
            }
            (Some(gpu), _) => format!(" --use_rocm={}", gpu.index),
            (None, Some(_)) => " --use_cuda=GPU".into(),
            (None, None) => String::new(),
        };
        format!("{tool} -d {nic} -s 8388608 -q 4 --report_gbits{memory} SERVER")
    }
}

impl<'a> Finding<'a> for RdmaSlow<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let scope = match self.cause {
            Cause::Distance => Scope::Job,
            _ => Scope::Config,
        };
        let transfers = self.shortfalls.iter().map(|shortfall| shortfall.transfer);
        let devices = transfers.flat_map(|transfer| [transfer.nic, transfer.gpu]);
        Blame::devices(Severity::Warning, scope, devices.flatten())
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let first = &self.shortfalls[0];
        let mut message = first.phrase();
        if self.shortfalls.len() > 1 {
            let others = words::counted(self.shortfalls.len() - 1, "more slow run");
            message += &format!(" ({others})");
        }
        if let Some(cause) = self.cause.phrase() {
            message += &format!(": {cause}");
        }
        let share = words::percent(first.transfer.run.gbit_s, first.due_gbit_s);
        Wording {
            message,
            cost: format!("Traffic to other machines gets {share} of its rate."),
            fix: self.cause.fix().into(),
            confirm: self.confirm(context),
            seen: self.shortfalls.iter().map(Shortfall::to_string).collect(),
            ..Wording::default()
        }
    }
}
