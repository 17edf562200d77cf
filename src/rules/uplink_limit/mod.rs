mod claimed;

use super::rule::Rule;
use super::shared::{commands, links};
use crate::base::grouped;
use crate::checks::{Blame, Checks, Context, Culprit, Finding, Gap, Scope, Severity, Wording};
use crate::machine::{Bottleneck, Endpoint, Hop, HopKind, Machine, labels};
use crate::pci::Link;
use crate::thresholds::{FASTEST_COMMON_HOST_GENERATION, NARROW_UPLINK_RATIO};

pub(super) const RULE: Rule = Rule {
    name: "uplink-limit",
    severity: "warning; note for a Gen5 host, or a limit that all like GPUs of a guest have",
    summary: "A hop further up is by design slower than the device's own link.",
    meaning: "A slot that hangs on the chipset, a riser with a switch, or a Thunderbolt enclosure \
        shows the GPU a good link and then squeezes its traffic through a slower one. Nothing is \
        broken, and nvidia-smi shows nothing. A NIC counts only if its ports are known not to fit \
        through. An uplink that cannot be judged, as a guest's or hwloc's, counts where measured \
        rates bear out what it claims.",
    fix: "Move the card to a slot that is wired to the processor.",
    confirm: "lspci -tv; sudo lspci -vv -s UPLINK | grep LnkCap",
    topic: None,
    check,
};

struct UplinkLimit<'a> {
    devices: Vec<&'a Endpoint>,
    uplink: Bottleneck<'a>,
    own_link: Link,
}

impl UplinkLimit<'_> {
    /// Whether the uplink has all lanes, at the best generation that common hosts offer.
    fn is_only_older(&self) -> bool {
        let link = self.uplink.link;
        link.width >= self.own_link.width && link.generation >= FASTEST_COMMON_HOST_GENERATION
    }
}

impl<'a> Finding<'a> for UplinkLimit<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let severity = if self.is_only_older() {
            Severity::Note
        } else {
            Severity::Warning
        };
        Blame::devices(severity, Scope::Config, self.devices.clone())
            .caused_by(Culprit::Links(vec![self.uplink.hop]))
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let Bottleneck { hop, link } = self.uplink;
        let (built_as, fix) = match hop.kind {
            HopKind::Tunnel => (
                "a Thunderbolt or USB4 tunnel".to_owned(),
                "Only a slot inside the machine is faster.",
            ),
            _ if self.is_only_older() => (format!("built for {link}"), "Nothing to repair."),
            _ => (
                format!("built for {link}"),
                "Move the card to a slot that is wired to the processor, with no chipset or riser \
                switch between.",
            ),
        };
        Wording {
            message: format!(
                "{} is {built_as}, slower than the {} link of {}",
                context.machine.hop_name(hop),
                self.own_link,
                labels(self.devices.clone())
            ),
            cost: format!(
                "At most {:.1} GB/s instead of {:.1}, shared by all behind it.",
                link.gb_s(),
                self.own_link.gb_s()
            ),
            fix: fix.into(),
            confirm: commands::lspci(hop.device, commands::LINK_LINES),
            seen: links::measured_behind(context, &[hop]),
            suspects: links::suspects_beside(context, hop),
            is_symptom: false,
        }
    }
}

fn check<'a>(context: Context<'a>, checks: &mut Checks<'a>) {
    let machine = context.machine;
    let mut limited = Vec::new();
    for device in context.endpoints() {
        if device.path.len() < 2 || device.is_coherent() {
            continue;
        }
        if claimed::has_claim(machine, device) {
            continue;
        }
        let own_link = machine.own_hop(device).and_then(Hop::best);
        let (Some(own_link), Some(uplink)) = (own_link, slowest_uplink(machine, device)) else {
            checks.unknown(
                device,
                Gap::told_elsewhere("the links above the device are not in the evidence"),
            );
            continue;
        };
        let uplink_gb_s = uplink.link.gb_s();
        let needed_gb_s = device.ports_gb_s.unwrap_or(f64::MAX).min(own_link.gb_s());
        if uplink_gb_s >= NARROW_UPLINK_RATIO * needed_gb_s {
            checks.verified(
                device,
                format!("its slowest uplink is built for {}", uplink.link),
            );
        } else if !device.is_gpu() && device.ports_gb_s.is_none() {
            checks.unknown(
                device,
                Gap::minor("the NIC's port rates are not in the evidence"),
            );
        } else {
            limited.push(UplinkLimit {
                devices: vec![device],
                uplink,
                own_link,
            });
        }
    }
    claimed::check(context, checks);
    let (older, narrow): (Vec<_>, Vec<_>) =
        limited.into_iter().partition(UplinkLimit::is_only_older);
    for behind_one in grouped(narrow, |finding| finding.uplink.hop.id) {
        report_as_one(checks, &behind_one);
    }
    // An older host is one cause for all its uplinks.
    report_as_one(checks, &older);
}

/// The first one's links speak for all.
fn report_as_one<'a>(checks: &mut Checks<'a>, findings: &[UplinkLimit<'a>]) {
    let Some(first) = findings.first() else {
        return;
    };
    let devices = findings.iter().flat_map(|finding| &finding.devices);
    checks.found(UplinkLimit {
        devices: devices.copied().collect(),
        uplink: first.uplink,
        own_link: first.own_link,
    });
}

/// The hop above a device's own that is built for the least.
fn slowest_uplink<'a>(machine: &'a Machine, device: &'a Endpoint) -> Option<Bottleneck<'a>> {
    machine
        .path(device)
        .skip(1)
        // Links with no state are from NCCL's files, whose switches vendors invent.
        .filter(|hop| hop.state().is_some())
        .filter_map(|hop| {
            Some(Bottleneck {
                hop,
                link: built_for(machine, hop)?,
            })
        })
        .min_by(|a, b| a.link.gb_s().total_cmp(&b.link.gb_s()))
}

fn built_for(machine: &Machine, hop: &Hop) -> Option<Link> {
    if hop.kind != HopKind::Tunnel {
        return hop.best();
    }
    // Thunderbolt 3 and 4 and USB4 leave Gen3 x4 for PCIe, and Thunderbolt 5 twice that.
    let is_thunderbolt_5 = hop.ends().all(|end| {
        machine
            .function(end)
            .is_some_and(|end| end.identity.mentions(&["thunderbolt 5", "barlow"]))
    });
    Some(Link {
        generation: if is_thunderbolt_5 { 4 } else { 3 },
        width: 4,
    })
}
