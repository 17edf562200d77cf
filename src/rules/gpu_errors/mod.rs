mod amdgpu;
mod nvswitch;

use std::fmt;

use super::rule::Rule;
use super::shared::{folding, loss};
use super::{bar_unassigned, copy_corrupt, gpu_lost, gpu_unusable, nvlink_down};
use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::evidence::{EventKind, Origin, Recovery, Xid};
use crate::machine::{Endpoint, Machine, labels};
use crate::vendor::nvidia;
use crate::vendor::nvidia::xid::{self, Source};

pub(super) const RULE: Rule = Rule {
    name: "gpu-errors",
    severity: "warning; note for an application's own Xids",
    summary: "The driver has logged an error of a GPU, or the GPU asks for a reset.",
    meaning: "This boot's log has an Xid that points to the hardware or the driver, or the driver \
        says that the GPU needs a reset or a reboot, or nvidia-smi has ERR! for two or more of its \
        readings. One alone is a sensor's. A fatal SXid of an NVSwitch counts too. \
        Xids 13, 31, 43 and their like are usually \
        the application's own fault, and are a note, as are those that need no action. An Xid \
        that explains another finding, such as a lost GPU, is shown with that finding instead. \
        Of an AMD GPU, an uncorrectable error or a failed reset counts, and a ring timeout or a \
        reset that worked is a note.",
    fix: "Save nvidia-bug-report, then reset the GPU or reboot. If it recurs, run `dcgmi diag -r \
        3` and give both to the vendor.",
    confirm: "sudo dmesg | grep Xid; nvidia-smi -q | grep -E 'Recovery Action|Reset Required'",
    topic: None,
    check,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Error {
    Xid(Xid),
    Needs(Recovery),
    Unreadable,
}

impl Error {
    fn source(self) -> Source {
        match self {
            Self::Xid(logged) => xid::meaning(logged).source,
            Self::Needs(_) | Self::Unreadable => Source::Device,
        }
    }
}

/// One error of one GPU, however often it came.
#[derive(Clone, Copy)]
struct Report<'a> {
    gpu: &'a Endpoint,
    error: Error,
    count: u64,
    origin: &'a Origin,
}

impl fmt::Display for Report<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: ", self.gpu.label())?;
        match self.error {
            Error::Xid(logged) => {
                write!(f, "Xid {}, {}", logged.number, xid::meaning(logged).words)?;
                if self.count > 1 {
                    write!(f, ", {} times", self.count)?;
                }
            }
            Error::Needs(recovery) => write!(f, "the driver asks for {}", action(recovery))?,
            Error::Unreadable => write!(f, "nvidia-smi has ERR! for several of its readings")?,
        }
        write!(f, " ({})", self.origin)
    }
}

fn action(recovery: Recovery) -> &'static str {
    match recovery {
        Recovery::Nothing => "nothing",
        Recovery::Reset => "a reset",
        Recovery::Reboot => "a reboot",
    }
}

/// GPUs with the same faults, or all that have errors which are no faults.
struct GpuErrors<'a> {
    reports: Vec<Report<'a>>,
}

impl GpuErrors<'_> {
    fn has(&self, source: Source) -> bool {
        let mut reports = self.reports.iter();
        reports.any(|report| report.error.source() == source)
    }

    fn is_fault(&self) -> bool {
        self.reports[0].error.source().is_fault()
    }

    /// "GPU 0 logged Xid 74 (an NVLink error) and needs a reset".
    fn message(&self) -> String {
        let gpus = grouped(&self.reports, |report| report.gpu.id);
        let mut xids = Vec::new();
        let mut needed = None;
        let mut is_unreadable = false;
        for alike in grouped(&self.reports, |report| report.error) {
            match alike[0].error {
                Error::Xid(logged) => xids.push(logged),
                Error::Needs(recovery) => needed = needed.max(Some(recovery)),
                Error::Unreadable => is_unreadable = true,
            }
        }
        let mut clauses = Vec::new();
        match xids[..] {
            [] => {}
            [only] => clauses.push(format!(
                "logged Xid {} ({})",
                only.number,
                xid::meaning(only).words
            )),
            _ => {
                let numbers = words::listed(xids.iter().map(|logged| logged.number));
                clauses.push(format!("logged Xids {numbers}"));
            }
        }
        if is_unreadable {
            let shows = words::by_count(gpus.len(), "shows", "show");
            clauses.push(format!("{shows} ERR! in nvidia-smi"));
        }
        if let Some(recovery) = needed {
            let needs = words::by_count(gpus.len(), "needs", "need");
            clauses.push(format!("{needs} {}", action(recovery)));
        }
        let gpus = labels(self.reports.iter().map(|report| report.gpu));
        format!("{gpus} {}", clauses.join(", and "))
    }
}

impl<'a> Finding<'a> for GpuErrors<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let gpus = self.reports.iter().map(|report| report.gpu);
        if self.is_fault() {
            Blame::devices(Severity::Warning, Scope::Hardware, gpus)
        } else if self.has(Source::Application) {
            Blame::devices(Severity::Note, Scope::Job, gpus)
        } else {
            Blame::devices(Severity::Note, Scope::Hardware, gpus)
        }
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let common = Wording {
            message: self.message(),
            confirm: RULE.confirm.into(),
            seen: self.reports.iter().map(Report::to_string).collect(),
            ..Wording::default()
        };
        if self.is_fault() {
            Wording {
                cost: "Jobs there may have died or hung, and may again.".into(),
                fix: RULE.fix.into(),
                ..common
            }
        } else if self.has(Source::Application) {
            Wording {
                message: format!("{}, usually an application's own fault", common.message),
                cost: "The program that caused it was stopped. The GPU goes on working.".into(),
                fix: "Run that program under compute-sanitizer. Suspect the GPU only if \
                    different programs fail on it alone."
                    .into(),
                ..common
            }
        } else {
            Wording {
                cost: "No cost to the GPU or its transfers is known.".into(),
                fix: "If it recurs, look the number up in NVIDIA's Xid catalogue.".into(),
                ..common
            }
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut faults_by_gpu = Vec::new();
    let mut lesser = Vec::new();
    for gpu in context.gpus().filter(|gpu| gpu.has_cuda()) {
        let (faults, others): (Vec<Report>, Vec<Report>) = reports(machine, gpu)
            .into_iter()
            .partition(|report| report.error.source().is_fault());
        if !faults.is_empty() {
            // Its lesser errors are what a fault leaves behind.
            let unexplained = fold(machine, checks, faults);
            if unexplained.is_empty() {
                checks.unknown(gpu, Gap::told_elsewhere("another finding shows its errors"));
            } else {
                faults_by_gpu.push(unexplained);
            }
        } else if loss::is_lost(machine, gpu) {
            checks.unknown(gpu, Gap::told_elsewhere("it has fallen off the bus"));
        } else if !others.is_empty() {
            lesser.extend(others);
        } else if let Some(gap) = loss::log_gap(machine) {
            checks.unknown(gpu, gap);
        } else {
            checks.verified(gpu, "the kernel log shows no error of its own");
        }
    }
    for alike in grouped(faults_by_gpu, |faults| {
        Vec::from_iter(faults.iter().map(|report| report.error))
    }) {
        let reports = alike.concat();
        checks.found(GpuErrors { reports });
    }
    for reports in grouped(lesser, |report| report.error.source()) {
        let finding = GpuErrors { reports };
        if finding.has(Source::Unknown) {
            checks.found_in_doubt(finding, Gap::told_elsewhere("its Xid is not known"));
        } else {
            checks.found(finding);
        }
    }
    nvswitch::check(machine, checks);
    amdgpu::check(context, checks);
}

/// A GPU's errors in this boot. A loss is `gpu-lost`'s.
fn reports<'a>(machine: &'a Machine, gpu: &'a Endpoint) -> Vec<Report<'a>> {
    let mut reports = Vec::new();
    for event in loss::events_of(machine, gpu).filter(|event| !event.earlier) {
        let error = match event.kind {
            kind if nvidia::log::is_loss(kind) => continue,
            EventKind::Xid(logged)
                if logged.number == xid::WORK_CLEANED_UP && nvswitch::has_failed(machine) =>
            {
                continue;
            }
            EventKind::Xid(logged) => Error::Xid(logged),
            // What the driver says now outranks what it once logged.
            EventKind::Needs(recovery) if gpu.record.recovery.is_none() => Error::Needs(recovery),
            _ => continue,
        };
        reports.push(Report {
            gpu,
            error,
            count: event.count,
            origin: &event.origin,
        });
    }
    if let Some(recovery) = gpu.record.recovery
        && recovery != Recovery::Nothing
    {
        reports.push(Report {
            gpu,
            error: Error::Needs(recovery),
            count: 1,
            origin: &gpu.record.origin,
        });
    }
    if gpu.record.unreadable {
        reports.push(Report {
            gpu,
            error: Error::Unreadable,
            count: 1,
            origin: &gpu.record.origin,
        });
    }
    reports
}

/// Adds each fault to a finding that it belongs with, and returns the rest.
fn fold<'a>(
    machine: &Machine,
    checks: &mut Checks<'a>,
    faults: Vec<Report<'a>>,
) -> Vec<Report<'a>> {
    let mut unexplained = Vec::new();
    for fault in faults {
        match related_finding(machine, checks, fault) {
            Some(index) => folding::add_fact(checks, index, fault),
            None => unexplained.push(fault),
        }
    }
    unexplained
}

fn related_finding(machine: &Machine, checks: &Checks, fault: Report) -> Option<usize> {
    const OF_ANY_FAULT: [&str; 4] = [
        gpu_lost::RULE.name,
        gpu_unusable::RULE.name,
        bar_unassigned::RULE.name,
        copy_corrupt::RULE.name,
    ];
    if let Some(index) = folding::finding_on(checks, &OF_ANY_FAULT, fault.gpu) {
        return Some(index);
    }
    let is_of_nvlink = fault.error.source() == Source::NvLink;
    if (is_of_nvlink || matches!(fault.error, Error::Needs(_)))
        && let Some(index) = folding::finding_on(checks, &[nvlink_down::RULE.name], fault.gpu)
    {
        return Some(index);
    }
    // When one GPU is lost, the others lose their NVLinks to it, and all ask for a reboot.
    if !is_of_nvlink && fault.error != Error::Needs(Recovery::Reboot) {
        return None;
    }
    let mut gpus = machine.gpus().iter();
    let lost = gpus.find(|gpu| loss::is_lost(machine, gpu))?;
    folding::finding_on(checks, &[gpu_lost::RULE.name], lost)
}
