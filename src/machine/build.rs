//! Finds the GPUs and fast NICs in the evidence, and walks from each up to its root.

use std::collections::{BTreeMap, BTreeSet};

use super::family::Family;
use super::hop::Idling;
use super::slots::Slots;
use super::{Endpoint, Graph, Hop, HopKind, Machine, Numa, Role, quirks};
use crate::base::Text;
use crate::evidence::{Evidence, Function, GpuKey, GpuRecord, Parent};
use crate::pci::models::{Form, Model};
use crate::pci::{Address, Link, PortKind, vendor_id};

struct Builder<'a> {
    evidence: &'a Evidence,
    family: Family<'a>,
    root_buses: BTreeSet<crate::pci::Bus>,
    slots: Slots<'a>,
    is_guest: bool,
    endpoints: Vec<Endpoint>,
    hops: Vec<Hop>,
    hop_of: BTreeMap<Address, usize>,
}

fn blank_endpoint(role: Role, record: GpuRecord) -> Endpoint {
    let name = record
        .name
        .as_deref()
        .map(|name| Text::new(name.trim_start_matches("NVIDIA ")));
    let mut model = name.as_deref().map(Model::named).unwrap_or_default();
    if record.c2c == Some(true) {
        model = Model {
            form: Form::Coherent,
            link: None,
            ..model
        };
    }
    let (address, port_name, node, root, ports_gb_s) = Default::default();
    let is_nvidia = role == Role::Gpu;
    Endpoint {
        id: 0,
        role,
        index: 0,
        address,
        name,
        port_name,
        model,
        is_nvidia,
        record,
        node,
        path: Vec::new(),
        root,
        rdma: false,
        ports_gb_s,
    }
}

impl<'a> Builder<'a> {
    fn push(&mut self, endpoint: Endpoint) {
        self.endpoints.push(Endpoint {
            id: self.endpoints.len(),
            ..endpoint
        });
    }

    fn add_function(
        &mut self,
        function: &'a Function,
        role: Role,
        index: usize,
        record: GpuRecord,
    ) {
        let mut endpoint = Endpoint {
            index: index as u32,
            address: Some(function.address),
            ..blank_endpoint(role, record)
        };
        let (identity, chain) = (&function.identity, self.family.ancestry(function));
        let top = chain[chain.len() - 1];
        endpoint.root = Some(top.address.on_bus()).filter(|bus| self.root_buses.contains(bus));
        endpoint.node = chain
            .iter()
            .find_map(|function| function.numa_node)
            .and_then(|node| node.id());
        endpoint.is_nvidia &= identity.is_from(vendor_id::NVIDIA);
        if role == Role::Gpu {
            if !endpoint.is_coherent() {
                endpoint.model = Model::named(&format!(
                    "{} {}",
                    endpoint.name.as_deref().unwrap_or_default(),
                    identity.words()
                ));
            }
            if quirks::has_coherent_host(identity, endpoint.model.form == Form::Module, Some(top)) {
                endpoint.model = Model {
                    form: Form::Coherent,
                    link: None,
                    ..endpoint.model
                };
            }
        } else {
            endpoint.rdma = quirks::is_rdma_nic(function);
            endpoint.port_name = function
                .ports
                .iter()
                .rev()
                .max_by_key(|port| port.rdma)
                .map(|port| port.name.clone());
            endpoint.ports_gb_s = self.ports_gb_s(function.address);
        }
        endpoint.name = endpoint.name.or_else(|| identity.short_name());
        endpoint.path = self.add_path(&chain, &endpoint);
        self.push(endpoint);
    }

    /// A port that is down shows a default rate, not its own.
    fn ports_gb_s(&self, address: Address) -> Option<f64> {
        let card = self.evidence.functions.range(
            address.first_function()..=Address {
                function: 7,
                ..address
            },
        );
        let rate = |function: &Function, rdma: bool| -> f64 {
            function
                .ports
                .iter()
                .filter(|port| port.rdma == rdma && port.up != Some(false))
                .filter_map(|port| port.gbit_s)
                .sum()
        };
        let physical = card.filter(|(_, function)| !function.virtual_function);
        Some(
            physical
                .map(|(_, function)| rate(function, true).max(rate(function, false)))
                .sum::<f64>()
                / 8.0,
        )
        .filter(|&sum| sum > 0.0)
    }

    /// Where port types are unknown, they alternate from the device up: port, upstream port, port.
    fn add_path(&mut self, chain: &[&'a Function], endpoint: &Endpoint) -> Vec<usize> {
        let (mut path, mut at) = (Vec::new(), 0);
        while let Some(&device) = chain.get(at) {
            let faces_down = |port: &&Function| {
                matches!(
                    port.registers.port,
                    None | Some(PortKind::Root | PortKind::Downstream)
                )
            };
            let port = chain.get(at + 1).copied().filter(faces_down);
            let is_root_port = port.is_some() && at + 2 == chain.len() && endpoint.root.is_some();
            let is_on_card = |port| quirks::is_on_card_port(&device.identity, port, is_root_port);
            if !(at == 0 && endpoint.is_gpu() && chain.len() > 2 && port.is_some_and(is_on_card)) {
                let id = *self
                    .hop_of
                    .entry(device.address.first_function())
                    .or_insert(self.hops.len());
                if id == self.hops.len() {
                    let hop = Hop {
                        id,
                        is_root_port,
                        ..self.hop(port, device, path.is_empty().then_some(endpoint))
                    };
                    self.hops.push(hop);
                }
                if !path.contains(&id) {
                    self.hops[id].serves.push(self.endpoints.len());
                    path.push(id);
                }
            }
            at += 1 + usize::from(port.is_some());
        }
        path
    }

    fn hop(&self, port: Option<&Function>, device: &Function, owner: Option<&Endpoint>) -> Hop {
        let mut hop = Hop {
            port: port.map(|port| port.address),
            device: device.address,
            ..Hop::default()
        };
        hop.slot = self.slots.name(port, device).filter(|_| !self.is_guest);
        hop.stated_gb_s = device.stated_gb_s;
        hop.device_supports = device.capability();
        match owner {
            Some(gpu) if gpu.is_gpu() => Self::describe_gpu_end(&mut hop, device, gpu),
            Some(_) => {}
            None if self.is_guest => hop.kind = HopKind::Emulated,
            None => hop.kind = quirks::uplink_kind(port, device),
        }
        // Whatever a hypervisor says of a port, the guest does not see the real one.
        let real_port = port.filter(|_| !self.is_guest);
        if let Some(port) = real_port {
            (hop.port_supports, hop.target_generation) =
                (port.capability(), port.registers.target_generation);
            hop.port_speed_is_doubtful = port.registers.capability.is_none()
                && self.evidence.host.kernel_is_before(6, 13) == Some(true);
        }
        if !device.all_ones {
            hop.resolve(
                device
                    .readings
                    .iter()
                    .chain(real_port.iter().flat_map(|port| &port.readings)),
            );
        }
        if hop.kind == HopKind::InChip && hop.is_degraded() {
            hop.kind = HopKind::Real;
        }
        hop
    }

    fn describe_gpu_end(hop: &mut Hop, device: &Function, gpu: &Endpoint) {
        hop.idling = if gpu.is_nvidia {
            Idling::Speed
        } else {
            Idling::SpeedAndWidth
        };
        if gpu.is_coherent() {
            hop.kind = HopKind::Bypassed;
        }
        let Some(advertised) = device.capability().or(gpu.record.max_link) else {
            return;
        };
        // NVIDIA's driver lowers LnkCap to the slot's speed. LnkCap2 keeps the card's own.
        let own = device
            .registers
            .top_generation
            .or(gpu.record.own_generation)
            .filter(|_| gpu.is_nvidia);
        hop.negotiable_generation =
            Some(gpu.record.max_link.unwrap_or(advertised).generation).filter(|_| gpu.is_nvidia);
        hop.device_supports = Some(Link {
            generation: own.unwrap_or(0).max(advertised.generation),
            width: gpu
                .model
                .wired_width
                .unwrap_or(advertised.width)
                .min(advertised.width),
        });
    }

    /// NICs that only `nvidia-smi topo -m` names. The kernel numbers RDMA devices in PCI order.
    fn add_stated_nics(&mut self) -> Option<Text> {
        let stated = &self.evidence.matrix.as_ref()?.nics;
        let first_nic = self.endpoints.partition_point(Endpoint::is_gpu);
        if first_nic == self.endpoints.len() {
            for (index, name) in (0..).zip(stated) {
                self.push(Endpoint {
                    index,
                    port_name: Some(name.clone()),
                    rdma: true,
                    ..blank_endpoint(Role::Nic, GpuRecord::default())
                });
            }
            return None;
        }
        let nics: Vec<_> = self.endpoints[first_nic..]
            .iter_mut()
            .filter(|nic| nic.rdma)
            .collect();
        (nics.len() == stated.len()
            && !nics.is_empty()
            && nics.iter().all(|nic| nic.port_name.is_none()))
        .then(|| {
            nics.into_iter()
                .zip(stated)
                .for_each(|(nic, name)| nic.port_name = Some(name.clone()));
            "The NIC names in nvidia-smi's matrix follow PCI order.".into()
        })
    }
}

/// The driver's name for one GPU serves for all with the same identity, so that they count as alike.
fn share_names(endpoints: &mut [Endpoint], evidence: &Evidence) {
    let listed = |endpoint: &Endpoint| {
        evidence
            .functions
            .get(&endpoint.address?)?
            .identity
            .short_name()
    };
    let named = endpoints
        .iter()
        .filter(|endpoint| endpoint.record.name.is_some());
    let names: BTreeMap<Text, Text> = named
        .filter_map(|gpu| listed(gpu).zip(gpu.name.clone()))
        .collect();
    for gpu in endpoints
        .iter_mut()
        .filter(|endpoint| endpoint.is_gpu() && endpoint.record.name.is_none())
    {
        gpu.name = gpu
            .name
            .take()
            .map(|own| names.get(&own).cloned().unwrap_or(own));
    }
}

fn is_guest(evidence: &Evidence, gpus: &[&Function]) -> bool {
    let host = &evidence.host;
    // A real GPU always has a port above it.
    let is_on_root_bus = |gpu: &&Function| {
        gpu.identity.is_from(vendor_id::NVIDIA)
            && (gpu.address.bus == 0 || gpu.parent == Some(Parent::RootBus))
    };
    host.hypervisor == Some(true)
        || quirks::is_cloud_or_hypervisor(
            host.maker.as_deref().unwrap_or_default(),
            host.product.as_deref().unwrap_or_default(),
        )
        || evidence
            .gpus
            .iter()
            .any(|gpu| gpu.passed_through == Some(true))
        || evidence
            .functions
            .values()
            .any(|function| quirks::betrays_a_guest(function))
        || gpus.iter().any(is_on_root_bus)
}

impl Machine {
    pub fn new(mut evidence: Evidence) -> Self {
        let family = Family::new(&evidence.functions);
        let displays = evidence
            .functions
            .values()
            .map(Box::as_ref)
            .filter(|function| function.identity.is_display_or_accelerator());
        let (gpus, other_displays): (Vec<_>, Vec<_>) = displays
            .partition(|function| quirks::is_discrete_gpu(function, family.parent(function)));
        let has_integrated_gpu = other_displays.iter().any(|display| {
            matches!(
                display.identity.vendor,
                Some(vendor_id::INTEL | vendor_id::ATI)
            )
        });
        let mut builder = Builder {
            evidence: &evidence,
            root_buses: family.root_buses(),
            family,
            slots: Slots::new(&evidence),
            is_guest: is_guest(&evidence, &gpus),
            endpoints: Vec::new(),
            hops: Vec::new(),
            hop_of: BTreeMap::new(),
        };
        let records: BTreeMap<GpuKey, &GpuRecord> = evidence
            .gpus
            .iter()
            .map(|record| (record.key, record))
            .collect();
        for (index, gpu) in gpus.iter().enumerate() {
            let record = records
                .get(&GpuKey::Address(gpu.address))
                .map(|&record| record.clone());
            builder.add_function(gpu, Role::Gpu, index, record.unwrap_or_default());
        }
        for (key, &record) in &records {
            if let GpuKey::Index(index) = *key {
                builder.push(Endpoint {
                    index,
                    ..blank_endpoint(Role::Gpu, record.clone())
                });
            }
        }
        for (index, nic) in evidence
            .functions
            .values()
            .filter(|function| quirks::is_fast_nic(function))
            .enumerate()
        {
            builder.add_function(nic, Role::Nic, index, GpuRecord::default());
        }
        let assumption = builder.add_stated_nics();
        let Builder {
            mut endpoints,
            mut hops,
            is_guest,
            root_buses,
            family,
            ..
        } = builder;
        let payload_limits = family.payload_limits();
        evidence.assumptions.extend(assumption);

        for hop in hops
            .iter_mut()
            .filter(|hop| hop.serves.iter().all(|&id| endpoints[id].is_coherent()))
        {
            hop.kind = HopKind::Bypassed;
        }
        share_names(&mut endpoints, &evidence);
        let numa = Numa::new(&evidence);
        numa.place(&mut endpoints, &evidence);
        let has_mobile_gpu = endpoints
            .iter()
            .any(|endpoint| endpoint.model.form == Form::Mobile);
        Self {
            graph: Graph::new(&endpoints, &hops, &evidence),
            by_key: endpoints
                .iter()
                .filter(|at| at.is_gpu())
                .map(|gpu| (gpu.key(), gpu.id))
                .collect(),
            is_laptop: evidence.host.portable == Some(true) || has_mobile_gpu,
            root_buses: root_buses.into_iter().collect(),
            evidence,
            endpoints,
            hops,
            numa,
            is_guest,
            has_integrated_gpu,
            payload_limits,
        }
    }
}
