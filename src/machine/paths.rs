//! Walks from each endpoint up to its root, and makes a hop of each link on the way.

use std::collections::BTreeMap;

use super::slots::Slots;
use super::{Endpoint, Hop, HopId, HopKind, quirks};
use crate::evidence::{Evidence, Function, Reading};
use crate::pci::{Address, Link, PortKind};

/// The hops of all paths so far. Paths share their uplinks.
pub(super) struct Paths<'a> {
    evidence: &'a Evidence,
    slots: Slots<'a>,
    is_guest: bool,
    hops: Vec<Hop>,
    /// By the first function of its lower end.
    hop_ids: BTreeMap<Address, HopId>,
}

/// The two ends of a link.
struct Ends<'a> {
    port: Option<&'a Function>,
    device: &'a Function,
    is_root_port: bool,
}

/// Pairs a function and its ancestors into links. Where the kinds of ports are not known, they
/// alternate from the device up: port, upstream port, port.
fn links_in<'a>(ancestry: &[&'a Function], reaches_root: bool) -> Vec<Ends<'a>> {
    let mut links = Vec::new();
    let mut upwards = ancestry.iter().copied().peekable();
    while let Some(device) = upwards.next() {
        let port = upwards.next_if(|above| {
            matches!(
                above.registers.port,
                None | Some(PortKind::Root | PortKind::Downstream)
            )
        });
        let is_root_port = port.is_some() && upwards.peek().is_none() && reaches_root;
        links.push(Ends {
            port,
            device,
            is_root_port,
        });
    }
    links
}

/// Whether a GPU's first link is inside its card, so that the real one is the next.
fn starts_on_card(endpoint: &Endpoint, links: &[Ends]) -> bool {
    match (endpoint.vendor, links) {
        (
            Some(vendor),
            [
                Ends {
                    port: Some(port),
                    device,
                    ..
                },
                _,
                ..,
            ],
        ) => vendor.is_port_on_card(&device.identity, &port.identity),
        _ => false,
    }
}

impl<'a> Paths<'a> {
    pub(super) fn new(evidence: &'a Evidence, is_guest: bool) -> Self {
        Self {
            evidence,
            slots: Slots::new(evidence),
            is_guest,
            hops: Vec::new(),
            hop_ids: BTreeMap::new(),
        }
    }

    /// Returns the endpoint's path. `ancestry` is its function, then each bridge above it.
    pub(super) fn add(&mut self, endpoint: &Endpoint, ancestry: &[&Function]) -> Vec<HopId> {
        let mut links = links_in(ancestry, endpoint.root_bus.is_some());
        if starts_on_card(endpoint, &links) {
            links.remove(0);
        }
        let mut path = Vec::new();
        for ends in links {
            // Only the first link is the endpoint's own.
            let owner = if path.is_empty() {
                Some(endpoint)
            } else {
                None
            };
            let id = self.find_or_add_hop(&ends, owner);
            if !path.contains(&id) {
                self.hops[id].serves.push(endpoint.id);
                path.push(id);
            }
        }
        path
    }

    /// The path of a GPU that has no address: its own link, if its driver's tool shows that.
    pub(super) fn add_unaddressed(&mut self, gpu: &Endpoint) -> Vec<HopId> {
        if gpu.record.readings.is_empty() {
            return Vec::new();
        }
        let id = self.hops.len();
        let mut hop = Hop {
            id,
            serves: vec![gpu.id],
            ..Hop::default()
        };
        describe_gpu_end(&mut hop, &Function::default(), gpu);
        hop.choose_reading(&Vec::from_iter(&gpu.record.readings));
        self.hops.push(hop);
        vec![id]
    }

    pub(super) fn into_hops(mut self, endpoints: &[Endpoint]) -> Vec<Hop> {
        for hop in &mut self.hops {
            if hop.serves.iter().all(|&id| endpoints[id].is_coherent()) {
                hop.kind = HopKind::Bypassed;
            }
        }
        self.hops
    }

    fn find_or_add_hop(&mut self, ends: &Ends, owner: Option<&Endpoint>) -> HopId {
        let key = ends.device.address.first_function();
        if let Some(&id) = self.hop_ids.get(&key) {
            return id;
        }
        let id = self.hops.len();
        self.hops.push(Hop {
            id,
            ..self.describe(ends, owner)
        });
        self.hop_ids.insert(key, id);
        id
    }

    /// `owner` is the endpoint whose own link this is.
    fn describe(&self, ends: &Ends, owner: Option<&Endpoint>) -> Hop {
        let device = ends.device;
        let mut hop = Hop {
            port: ends.port.map(|port| port.address),
            device: Some(device.address),
            is_root_port: ends.is_root_port,
            device_supports: device.capability(),
            stated_gb_s: device.stated_gb_s,
            ..Hop::default()
        };
        match owner {
            Some(gpu) if gpu.is_gpu() => describe_gpu_end(&mut hop, device, gpu),
            Some(_) => {}
            None if self.is_guest => hop.kind = HopKind::Emulated,
            None => hop.kind = quirks::uplink_kind(ends.port, device),
        }

        let mut readings: Vec<&Reading> = device.readings.iter().collect();
        // Whatever a hypervisor says of a port or a slot, the guest does not see the real one.
        if !self.is_guest {
            hop.slot = self.slots.name(ends.port, device);
            if let Some(port) = ends.port {
                self.describe_port_end(&mut hop, port);
                readings.extend(&port.readings);
            }
        }
        if !device.all_ones {
            hop.choose_reading(&readings);
        }
        if owner.is_none() && may_be_real_but_unjudged(&hop, device) {
            hop.claimed_gb_s = hop.state().map(Link::gb_s).or(hop.stated_gb_s);
        }
        // Nothing inside a chip trains badly, so this is a real link between two like chips.
        if hop.kind == HopKind::InChip && hop.is_degraded() {
            hop.kind = HopKind::Real;
        }
        hop
    }

    fn describe_port_end(&self, hop: &mut Hop, port: &Function) {
        hop.port_supports = port.capability();
        hop.target_generation = port.registers.target_generation;
        // Before Linux 6.13, `max_link_speed` follows LnkCap2, which can be above what is allowed.
        hop.port_speed_is_doubtful = port.registers.capability.is_none()
            && self.evidence.host.kernel_is_before(6, 13) == Some(true);
    }
}

fn describe_gpu_end(hop: &mut Hop, device: &Function, gpu: &Endpoint) {
    if let Some(vendor) = gpu.vendor {
        hop.power_saving = vendor.power_saving();
    }
    if gpu.is_coherent() {
        hop.kind = HopKind::Bypassed;
    }
    let Some(advertised) = device.capability().or(gpu.record.max_link) else {
        return;
    };
    let mut built_for: Link = advertised;
    if let Some(wired) = gpu.model.wired_width {
        built_for.width = built_for.width.min(wired);
    }
    if gpu
        .vendor
        .is_some_and(|vendor| vendor.advertises_slot_speed())
    {
        hop.negotiable_generation = Some(gpu.record.max_link.unwrap_or(advertised).generation);
        if let Some(own) = device
            .registers
            .top_generation
            .or(gpu.record.own_generation)
        {
            built_for.generation = built_for.generation.max(own);
        }
    }
    hop.device_supports = Some(built_for);
}

/// Some clouds show their real switches to a guest.
fn may_be_real_but_unjudged(uplink: &Hop, switch: &Function) -> bool {
    match uplink.kind {
        HopKind::Real => uplink.working().is_none(),
        HopKind::Emulated => !quirks::is_emulated(&switch.identity),
        HopKind::InChip | HopKind::Tunnel | HopKind::Bypassed => false,
    }
}
