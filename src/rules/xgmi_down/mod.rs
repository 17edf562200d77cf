mod hives;

use std::fmt;

use super::gpu_lost;
use super::rule::Rule;
use super::shared::{folding, loss};
use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Topic, Wording};
use crate::evidence::XgmiPorts;
use crate::machine::{Endpoint, Machine, labels};
use crate::vendor::{Vendor, amd};
use hives::Member;

pub(super) const RULE: Rule = Rule {
    name: "xgmi-down",
    severity: "error; warning where all like GPUs report as many links down",
    summary: "An Instinct GPU is cut off from its siblings' xGMI mesh, or one of its links is \
        reported down.",
    meaning: "Its peer copies then take PCIe or a detour, and every collective runs at that pace. \
        The GPUs that xGMI joins are a hive. A module is cut off if its hive is smaller than its \
        siblings', or if no module on bare metal has one. A card, or a GPU of unknown model, is cut \
        off only if a hive of three or seven, say, lacks just it. Unbridged cards, two hives of \
        four, a guest with one GPU, disabled ports and the unequal links of an MI250X are by \
        design. A hive can be whole with one link down, which only `amd-smi xgmi` shows.",
    fix: "Cut the power fully. If it stays, reseat the bridge of a PCIe card, and open a case for \
        a module.",
    confirm: "rocm-smi --showbus --showtopotype; amd-smi xgmi",
    topic: Some(Topic::Xgmi),
    check,
};

struct CutOff<'a> {
    members: Vec<Member<'a>>,
    /// The like GPUs that are still joined.
    others: Vec<&'a Endpoint>,
}

impl<'a> Finding<'a> for CutOff<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let gpus = self.members.iter().map(|member| member.gpu);
        Blame::devices(Severity::Error, Scope::Hardware, gpus)
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let gpus = labels(self.members.iter().map(|member| member.gpu));
        let message = if self.others.is_empty() {
            format!("no xGMI link joins {gpus}, although their baseboard wires them")
        } else {
            let are = words::by_count(self.members.len(), "is", "are");
            let others = labels(self.others.clone());
            format!("{gpus} {are} cut off from the xGMI mesh of {others}")
        };
        let mut seen = Vec::new();
        for member in &self.members {
            seen.push(format!(
                "{} reaches {} over xGMI ({})",
                member.gpu.label(),
                words::counted(member.hive.peers.len(), "GPU"),
                member.hive.origin
            ));
        }
        Wording {
            message,
            cost: "Peer copies fall back on PCIe, and every collective runs at that pace.".into(),
            fix: fix(self.members[0].gpu).into(),
            confirm: amd::SHOW_HIVES.into(),
            seen,
            ..Wording::default()
        }
    }
}

#[derive(Clone, Copy)]
struct Ports<'a> {
    gpu: &'a Endpoint,
    states: &'a XgmiPorts,
}

impl<'a> Ports<'a> {
    fn of(gpu: &'a Endpoint) -> Option<Self> {
        let states = gpu.record.xgmi.ports.as_ref()?;
        Some(Self { gpu, states })
    }
}

impl fmt::Display for Ports<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let XgmiPorts { up, down, origin } = self.states;
        let gpu = self.gpu.label();
        let down = words::counted(*down, "xGMI link");
        write!(f, "{gpu} has {down} down and {up} up ({origin})")
    }
}

struct LinksDown<'a> {
    ports: Vec<Ports<'a>>,
    /// Then the board may leave those ports unwired.
    is_on_all_alike: bool,
}

impl<'a> Finding<'a> for LinksDown<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let severity = if self.is_on_all_alike {
            Severity::Warning
        } else {
            Severity::Error
        };
        let gpus = self.ports.iter().map(|ports| ports.gpu);
        Blame::devices(severity, Scope::Hardware, gpus)
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let gpus = labels(self.ports.iter().map(|ports| ports.gpu));
        let mut fix = fix(self.ports[0].gpu).to_owned();
        if self.is_on_all_alike {
            fix = format!("See whether a like machine shows the same. If not: {fix}");
        }
        Wording {
            message: format!("xGMI is down on some links of {gpus}"),
            cost: "Copies that would take those links are slower, and so is every collective."
                .into(),
            fix: fix.into(),
            confirm: amd::SHOW_XGMI_STATES.into(),
            seen: self.ports.iter().map(Ports::to_string).collect(),
            ..Wording::default()
        }
    }
}

fn fix(gpu: &Endpoint) -> &'static str {
    if gpu.model.is_on_baseboard() {
        "Cut the power fully, and open a case with the vendor if the fault stays."
    } else if gpu.name.is_some() {
        "Power off and reseat the Infinity Fabric bridge."
    } else {
        RULE.fix
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let gpus = machine.gpus().iter();
    let amds = gpus.filter(|gpu| gpu.vendor == Some(Vendor::Amd) && !machine.is_held_by_vfio(gpu));
    for siblings in grouped(amds, |gpu| &gpu.name) {
        check_siblings(machine, checks, &siblings);
    }
}

fn check_siblings<'a>(machine: &'a Machine, checks: &mut Checks<'a>, siblings: &[&'a Endpoint]) {
    let members: Vec<Member> = siblings.iter().filter_map(|gpu| Member::of(gpu)).collect();
    let cut_off = hives::cut_off(machine, &members);
    let mut ports: Vec<Ports> = siblings.iter().filter_map(|gpu| Ports::of(gpu)).collect();
    // Some versions of amd-smi call every link down in a guest, where they cannot read them.
    if ports.iter().all(|ports| ports.states.up == 0) {
        ports.clear();
    }

    let has_mesh = members.iter().any(|member| member.hive_size() > 1);
    let mut others = Vec::new();
    for &gpu in siblings {
        let own_ports = ports.iter().find(|ports| ports.gpu.id == gpu.id);
        if loss::is_lost(machine, gpu) {
            if gpu.model.has_peer_links || has_mesh {
                checks.unknown(gpu, Gap::told_elsewhere("it has fallen off the bus"));
            }
        } else if !cut_off.iter().any(|member| member.gpu.id == gpu.id) {
            others.push(gpu);
            if own_ports.is_some_and(|ports| ports.states.down > 0) {
                continue;
            }
            let group = Group {
                size: siblings.len(),
                has_mesh,
                has_cut_off: !cut_off.is_empty(),
            };
            answer_for_sound_gpu(checks, gpu, own_ports, group);
        }
    }

    let mut members = cut_off;
    members.retain(|member| !loss::is_lost(machine, member.gpu));
    let cause = members.first().map(|member| member.gpu);
    if cause.is_some() {
        others.retain(|gpu| Member::of(gpu).is_some_and(|member| member.hive_size() > 1));
        // Beside a whole hive, they belong to the one that is short.
        if others.iter().any(|gpu| is_in_short_hive(gpu)) {
            others.retain(|gpu| is_in_short_hive(gpu));
        }
        checks.found(CutOff { members, others });
    }
    let lost = siblings.iter().find(|gpu| loss::is_lost(machine, gpu));
    report_links_down(checks, ports, cause.or(lost.copied()));
}

fn is_in_short_hive(gpu: &Endpoint) -> bool {
    Member::of(gpu).is_some_and(|member| member.missing_from_hive() > 0)
}

/// How the like GPUs stand as a whole.
#[derive(Clone, Copy)]
struct Group {
    size: usize,
    has_mesh: bool,
    has_cut_off: bool,
}

/// For a GPU that is not cut off, and has no link down. One that needs no xGMI gets no answer.
fn answer_for_sound_gpu<'a>(
    checks: &mut Checks<'a>,
    gpu: &'a Endpoint,
    ports: Option<&Ports>,
    group: Group,
) {
    let is_module = gpu.model.is_on_baseboard();
    match (Member::of(gpu), ports) {
        (Some(member), _) if member.hive_size() > 1 => {
            let size = member.hive_size();
            if member.missing_from_hive() > 0 && !is_module && !group.has_cut_off {
                checks.unknown(gpu, odd_hive());
            } else {
                checks.verified(gpu, format!("it is in an xGMI hive of {size} GPUs"));
            }
        }
        (_, Some(ports)) => {
            let up = words::counted(ports.states.up, "xGMI link");
            checks.verified(gpu, format!("it has {up} up, and none down"));
        }
        _ if group.size < 2 => {}
        (Some(_), None) if is_module || (gpu.name.is_none() && group.has_mesh) => {
            checks.unknown(gpu, unlinked());
        }
        // A card with no link is merely unbridged.
        (Some(_), None) => {}
        (None, None) if gpu.model.has_peer_links || group.has_mesh => {
            checks.unknown(gpu, not_shown());
        }
        (None, None) => {}
    }
}

/// The links to a GPU that is lost or cut off are down because of that `cause`.
fn report_links_down<'a>(
    checks: &mut Checks<'a>,
    mut ports: Vec<Ports<'a>>,
    cause: Option<&Endpoint>,
) {
    let is_on_all_alike = ports.len() > 1 && grouped(&ports, |ports| ports.states.down).len() == 1;
    ports.retain(|ports| ports.states.down > 0);
    let rules = [RULE.name, gpu_lost::RULE.name];
    if let Some(index) = cause.and_then(|gpu| folding::finding_on(checks, &rules, gpu)) {
        for ports in ports {
            let why = "another finding shows its links that are down";
            checks.unknown(ports.gpu, Gap::told_elsewhere(why));
            folding::add_fact(checks, index, ports);
        }
    } else if !ports.is_empty() {
        checks.found(LinksDown {
            ports,
            is_on_all_alike,
        });
    }
}

const LEAD: &str = "The xGMI links of";

fn not_shown() -> Gap {
    let how = format!("add the output of `{}`, run on the host", amd::SHOW_HIVES);
    Gap::of_devices(LEAD, "the evidence does not show them all", how)
}

fn odd_hive() -> Gap {
    let why = "no bridge makes a hive of that size, so a GPU is hidden, missing or cut off";
    let how = format!("read `{}` on the host", amd::SHOW_XGMI_STATES);
    Gap::of_devices(LEAD, why, how)
}

fn unlinked() -> Gap {
    let why = "there are none, which is by design only in a guest or on an unbridged card";
    let how = format!("read `{}` on the host", amd::SHOW_XGMI_STATES);
    Gap::of_devices(LEAD, why, how)
}
