//! The errors that amdgpu logs. A loss and a failed start are `gpu-lost`'s.

use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::evidence::{AmdgpuEvent, Event, EventKind};
use crate::machine::{Endpoint, Machine, labels};
use crate::rules::shared::folding;
use crate::rules::shared::loss::{self, Sign};
use crate::rules::{gpu_lost, xgmi_down};
use crate::vendor::{Vendor, amd};

/// All lines of one kind about one GPU.
#[derive(Clone, Copy)]
struct Report<'a> {
    gpu: &'a Endpoint,
    error: AmdgpuEvent,
    event: &'a Event,
}

impl Report<'_> {
    fn is_fault(&self) -> bool {
        amd::log::is_fault(self.error)
    }
}

fn described(error: AmdgpuEvent) -> Option<&'static str> {
    match error {
        AmdgpuEvent::Uncorrectable => Some("an uncorrectable error"),
        AmdgpuEvent::XgmiError => Some("an uncorrectable xGMI error"),
        AmdgpuEvent::RingTimeout => Some("a ring timeout"),
        AmdgpuEvent::ResetFailed => Some("a reset that failed"),
        AmdgpuEvent::ResetWorked => Some("a reset that worked"),
        AmdgpuEvent::Started | AmdgpuEvent::LostFromBus | AmdgpuEvent::InitFailed => None,
    }
}

/// GPUs that logged the same kinds of error.
struct Logged<'a> {
    reports: Vec<Report<'a>>,
}

impl Logged<'_> {
    fn is_fault(&self) -> bool {
        self.reports.iter().any(Report::is_fault)
    }
}

impl<'a> Finding<'a> for Logged<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let gpus = self.reports.iter().map(|report| report.gpu);
        if self.is_fault() {
            Blame::devices(Severity::Warning, Scope::Hardware, gpus)
        } else {
            Blame::devices(Severity::Note, Scope::Job, gpus)
        }
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let gpus = labels(self.reports.iter().map(|report| report.gpu));
        let kinds = grouped(&self.reports, |report| report.error);
        let errors = words::listed(kinds.iter().filter_map(|alike| described(alike[0].error)));
        let signs = self.reports.iter().map(|report| Sign::Logged(report.event));
        let common = Wording {
            message: format!("{gpus} logged {errors}"),
            confirm: amd::SHOW_LOG.into(),
            seen: signs.map(|sign| sign.to_string()).collect(),
            ..Wording::default()
        };
        if self.is_fault() {
            Wording {
                cost: "Jobs there may have died or hung, and may again.".into(),
                fix: "Save the kernel log, then reboot. If it recurs, give the log to the vendor."
                    .into(),
                ..common
            }
        } else {
            Wording {
                cost: "The program that ran there was stopped.".into(),
                fix: "Suspect the GPU only if different programs hang on it alone.".into(),
                ..common
            }
        }
    }
}

pub(super) fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut by_gpu = Vec::new();
    for gpu in context.gpus().filter(|gpu| gpu.vendor == Some(Vendor::Amd)) {
        let reports = reports(machine, gpu);
        if let Some(index) = related_finding(machine, checks, gpu, &reports) {
            checks.unknown(gpu, Gap::told_elsewhere("another finding shows its errors"));
            for report in reports {
                folding::add_fact(checks, index, Sign::Logged(report.event));
            }
        } else if !reports.is_empty() {
            by_gpu.push(reports);
        } else if let Some(gap) = loss::log_gap(machine) {
            checks.unknown(gpu, gap);
        } else {
            checks.verified(gpu, "the kernel log shows no error of its own");
        }
    }
    for alike in grouped(by_gpu, |reports| {
        Vec::from_iter(reports.iter().map(|report| report.error))
    }) {
        let reports = alike.concat();
        checks.found(Logged { reports });
    }
}

fn reports<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> Vec<Report<'a>> {
    let mut reports = Vec::new();
    for event in loss::events_of(machine, gpu).filter(|event| !event.earlier) {
        if let EventKind::Amdgpu(error) = event.kind
            && described(error).is_some()
        {
            reports.push(Report { gpu, error, event });
        }
    }
    reports
}

fn related_finding(
    machine: &Machine,
    checks: &Checks,
    gpu: &Endpoint,
    reports: &[Report],
) -> Option<usize> {
    if loss::is_lost(machine, gpu) || loss::failed_start(machine, gpu).is_some() {
        return folding::finding_on(checks, &[gpu_lost::RULE.name], gpu);
    }
    let mut errors = reports.iter().map(|report| report.error);
    if errors.any(|error| error == AmdgpuEvent::XgmiError) {
        return folding::finding_on(checks, &[xgmi_down::RULE.name], gpu);
    }
    None
}
