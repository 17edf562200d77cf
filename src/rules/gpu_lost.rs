use super::rule::Rule;
use super::shared::loss::{self, Sign};
use super::shared::{commands, links};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Subject, Wording};
use crate::evidence::{Event, EventKind, Function};
use crate::machine::{Endpoint, Machine};
use crate::vendor::{Vendor, amd};

pub(super) const RULE: Rule = Rule {
    name: "gpu-lost",
    severity: "error; warning for a GPU that is back, or that may only be asleep",
    summary: "A GPU has fallen off the bus, or the driver cannot start it.",
    meaning: "It fires when an awake GPU reads as all ones, when the driver calls it lost, or when \
        the log of this boot shows Xid 79, \"fallen off the bus\", amdgpu's \"device lost from bus\" \
        or a failed start, \
        as for missing power cables or a driver that does not support the GPU. One that the kernel \
        could not wake is a warning until it answers again. A GPU can have a perfect link and \
        still fail to start. A sleeping GPU reads as all ones too, and a log can hold earlier \
        boots in which addresses were different, so neither is proof alone. A GPU that a cgroup \
        hides or vfio holds is not expected to answer.",
    fix: "Save a capture and nvidia-bug-report first, then cut the power fully: a warm reboot \
        often leaves the GPU as it is. If it recurs, check power cables and cooling, then the \
        seating.",
    confirm: "sudo dmesg | grep -E 'Xid|fallen off|RmInitAdapter'; nvidia-smi -L",
    topic: None,
    check,
};

/// The rule's own command would miss the lines about power and support.
const SHOW_CAUSE: &str = "sudo dmesg | grep -E 'NVRM|power state'; nvidia-smi -L";

/// What differs with the driver.
struct Advice {
    log: &'static str,
    lister: &'static str,
    needs: &'static str,
    show_loss: &'static str,
    show_cause: &'static str,
}

impl Advice {
    fn for_gpu(gpu: &Endpoint) -> Self {
        if gpu.vendor == Some(Vendor::Amd) {
            return Self {
                log: "the kernel log",
                lister: "rocm-smi",
                needs: "its firmware files must be installed",
                show_loss: amd::SHOW_LOG,
                show_cause: amd::SHOW_LOG,
            };
        }
        Self {
            log: "nvidia-bug-report",
            lister: "nvidia-smi",
            needs: "Blackwell needs the open kernel module",
            show_loss: RULE.confirm,
            show_cause: SHOW_CAUSE,
        }
    }
}

enum Loss<'a> {
    OffTheBus(Vec<Sign<'a>>),
    FailedStart(&'a Event),
    Unpowered(&'a Event),
    Unsupported(&'a Event),
    /// With nothing to say that it woke later.
    FailedWake(&'a Event),
    /// With nothing to say that it was awake.
    AllOnes,
    /// It fell off the bus at some time, and nothing shows it lost now.
    Past(Sign<'a>),
}

struct GpuLost<'a> {
    gpu: &'a Endpoint,
    loss: Loss<'a>,
}

impl<'a> Finding<'a> for GpuLost<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let (severity, scope) = match self.loss {
            Loss::OffTheBus(_) | Loss::FailedStart(_) | Loss::Unpowered(_) => {
                (Severity::Error, Scope::Hardware)
            }
            Loss::Unsupported(_) => (Severity::Error, Scope::Config),
            Loss::FailedWake(_) | Loss::AllOnes | Loss::Past(_) => {
                (Severity::Warning, Scope::Hardware)
            }
        };
        Blame::devices(severity, scope, [self.gpu])
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let gpu = self.gpu.label();
        let reseat = links::reseat_gpu(context.machine, self.gpu);
        let if_it_recurs = format!("If it recurs, check its power cables and cooling. {reseat}");
        let Advice {
            log,
            lister,
            needs,
            show_loss,
            show_cause,
        } = Advice::for_gpu(self.gpu);
        let log = if commands::is_windows(context.machine) {
            "Windows's System log"
        } else {
            log
        };
        let common = Wording {
            cost: "The GPU cannot be used.".into(),
            confirm: show_loss.into(),
            ..Wording::default()
        };
        match &self.loss {
            Loss::OffTheBus(signs) => Wording {
                message: format!("{gpu} has fallen off the bus"),
                fix: format!("Save {log}, then cut the power fully. {if_it_recurs}").into(),
                seen: signs.iter().map(Sign::to_string).collect(),
                ..common
            },
            Loss::FailedStart(event) => Wording {
                message: format!("{gpu} is on the bus, but the driver cannot start it"),
                fix: format!(
                    "Cut the power fully. Check that the driver supports this GPU ({needs}), then \
                    try the card in another machine."
                )
                .into(),
                seen: vec![Sign::Logged(event).to_string()],
                ..common
            },
            Loss::Unpowered(event) => Wording {
                message: format!("{gpu} cannot start: its power cables are not all connected"),
                fix: "Cut the power, then check each power cable at the card and at the supply, \
                    and that it is the kind that the card takes."
                    .into(),
                seen: vec![Sign::Logged(event).to_string()],
                confirm: show_cause.into(),
                ..common
            },
            Loss::Unsupported(event) => Wording {
                message: format!("{gpu} is not supported by the installed driver"),
                fix: "Install a driver that lists this GPU. Before Turing, that is one with the \
                    proprietary kernel module. In a guest with a vGPU, it is the vGPU driver."
                    .into(),
                seen: vec![Sign::Logged(event).to_string()],
                confirm: show_cause.into(),
                ..common
            },
            Loss::FailedWake(event) => Wording {
                message: format!("{gpu} did not wake, and nothing shows that it has since"),
                fix: format!("If `{lister}` does not list it, cut the power fully. {if_it_recurs}")
                    .into(),
                seen: vec![Sign::Logged(event).to_string()],
                confirm: show_cause.into(),
                ..common
            },
            Loss::AllOnes => Wording {
                message: format!("{gpu} reads as all ones: it is lost, unless it was powered down"),
                fix: format!("Cut the power fully. {if_it_recurs}").into(),
                confirm: commands::lspci(self.gpu.address, "rev ff"),
                ..common
            },
            Loss::Past(sign) => Wording {
                message: format!("{gpu} fell off the bus earlier; nothing shows it lost now"),
                cost: "Whatever ran on it died, and may again.".into(),
                fix: if_it_recurs.into(),
                seen: vec![sign.to_string()],
                ..common
            },
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    for gpu in context.gpus().filter(|gpu| !machine.is_held_by_vfio(gpu)) {
        match machine.function(gpu.address) {
            Some(function) => check_gpu(machine, checks, gpu, function),
            None => match proven_loss(machine, gpu) {
                Some(loss) => checks.found(GpuLost { gpu, loss }),
                None => checks.verified(gpu, "a tool that asks the driver lists it"),
            },
        }
    }
    if context.gpus().any(Endpoint::has_cuda)
        && let Some(gap) = loss::log_gap_line(machine)
    {
        checks.unknown(Subject::Machine, gap);
    }
}

fn check_gpu<'a>(
    machine: &'a Machine,
    checks: &mut Checks<'a>,
    gpu: &'a Endpoint,
    function: &Function,
) {
    let may_be_asleep =
        machine.is_laptop || machine.has_integrated_gpu || function.asleep == Some(true);
    if let Some(loss) = proven_loss(machine, gpu) {
        checks.found(GpuLost { gpu, loss });
    } else if let Some(event) = loss::failed_wake(machine, gpu) {
        checks.found(GpuLost {
            gpu,
            loss: Loss::FailedWake(event),
        });
    } else if function.all_ones && may_be_asleep {
        let gap = Gap::new(
            format!("Whether {} is lost", gpu.label()),
            "it reads as all ones, as a sleeping GPU does too",
            format!(
                "wake it with `{}`, and read it again at once",
                Advice::for_gpu(gpu).lister
            ),
        );
        checks.unknown(gpu, gap);
    } else if function.all_ones {
        checks.found(GpuLost {
            gpu,
            loss: Loss::AllOnes,
        });
    } else if let Some(sign) = loss::sign_of_past_loss(machine, gpu) {
        checks.found(GpuLost {
            gpu,
            loss: Loss::Past(sign),
        });
    } else if gpu.record.answering {
        checks.verified(gpu, "it answers the driver");
    } else if !function.readings.is_empty() {
        checks.verified(gpu, "it answers on the bus");
    } else {
        checks.unknown(
            gpu,
            Gap::minor("neither the driver nor its config space speaks for it"),
        );
    }
}

fn proven_loss<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> Option<Loss<'a>> {
    // NVML calls such a GPU lost too, and this is the cause.
    if let Some(event) = loss::standing_event(machine, gpu, EventKind::Unpowered) {
        return Some(Loss::Unpowered(event));
    }
    let signs = loss::signs_of_loss(machine, gpu);
    if !signs.is_empty() {
        return Some(Loss::OffTheBus(signs));
    }
    // A GPU with no BAR cannot start, and `bar-unassigned` names that cause.
    if !loss::signs_of_missing_bar(machine, gpu).is_empty() {
        return None;
    }
    if let Some(event) = loss::failed_start(machine, gpu) {
        return Some(Loss::FailedStart(event));
    }
    loss::refusal(machine, gpu).map(Loss::Unsupported)
}
