//! Ties what different sources call a GPU (an address, nvidia-smi's number, CUDA's number) to one GPU.

use std::collections::{BTreeMap, BTreeSet};

use super::{EventKind, Evidence, Function, GpuKey, GpuRecord, Load, Origin, Reading, Unchecked};
use crate::base::{Text, words};
use crate::pci::{Address, Identity, class, vendor_id};

impl Evidence {
    /// Call once, when all sources are merged. Afterwards each GPU has one key, and CUDA's numbers are gone.
    pub fn settle(&mut self) {
        self.give_gpus_functions();
        for function in self
            .functions
            .values_mut()
            .filter(|function| function.identity.class.is_none())
        {
            function.identity.class = function.identity.likely_class(function.address.function);
        }
        // A bare `lspci -t` lists every function and says what none of them is.
        let nameless = self
            .functions
            .values()
            .filter(|function| function.identity == Identity::default())
            .count();
        self.complete &= 2 * nameless < self.functions.len();
        self.join_numbered_gpus();
        for link in &self.probes.links {
            if let Some(function) = self.functions.get_mut(&link.device) {
                let origin = Origin::named("read during a copy");
                function.add_reading(Reading {
                    link: link.link,
                    load: Load::Loaded,
                    origin,
                });
            }
        }
        if let Some(version) = self
            .driver
            .as_ref()
            .and_then(|driver| driver.version.clone())
        {
            self.host.driver = Some(version);
        }
    }

    /// A GPU that only the driver or the log mentions is a PCI function all the same.
    fn give_gpus_functions(&mut self) {
        let gpu_at = |address, origin: &Origin| {
            let mut function = Function::new(address, origin.clone());
            (function.identity.vendor, function.identity.class) =
                (Some(vendor_id::NVIDIA), Some(class::GPU_3D));
            function
        };
        let mut functions = Vec::new();
        for record in &self.gpus {
            let Some(address) = record.key.address() else {
                continue;
            };
            let mut function = gpu_at(address, &record.origin);
            function.identity.device = record.device_id;
            function.detail = record.device_id.is_some().into();
            let is_loaded = record
                .activity
                .as_ref()
                .is_some_and(|activity| activity.is_loaded());
            let load = if is_loaded { Load::Loaded } else { Load::Idle };
            function.readings.extend(record.link.map(|link| Reading {
                link,
                load,
                origin: record.origin.clone(),
            }));
            functions.push(function);
        }
        // Addresses shift between boots, so an old line adds a GPU only where nothing better is known.
        let knows_gpus = !functions.is_empty()
            || self
                .functions
                .values()
                .any(|f| f.identity.is_from(vendor_id::NVIDIA));
        for event in &self.events {
            let is_drivers = matches!(event.kind, EventKind::FellOffBus | EventKind::InitFailed);
            if is_drivers && !(event.earlier && knows_gpus) {
                functions.push(gpu_at(event.address, &event.origin));
            }
        }
        functions
            .into_iter()
            .for_each(|function| self.add_function(function));
    }

    /// With each one's name, in PCI order.
    fn nvidia_gpus(&self) -> Vec<(Address, Option<Text>)> {
        let is_gpu = |f: &&Function| {
            f.identity.is_from(vendor_id::NVIDIA) && f.identity.is_display_or_accelerator()
        };
        let names: BTreeMap<_, _> = self
            .gpus
            .iter()
            .map(|record| (record.key, &record.name))
            .collect();
        let name = |f: &Function| {
            names
                .get(&GpuKey::Address(f.address))
                .and_then(|&name| name.clone())
        };
        let gpus = self.functions.values().map(Box::as_ref).filter(is_gpu);
        gpus.map(|f| (f.address, name(f).or_else(|| f.identity.short_name())))
            .collect()
    }

    fn join_numbered_gpus(&mut self) {
        if self
            .gpus
            .iter()
            .all(|record| record.key.address().is_some())
        {
            return;
        }
        let known = self.nvidia_gpus();
        let (addressed, numbered): (Vec<_>, Vec<_>) =
            self.gpus.drain(..).partition(|r| r.key.address().is_some());
        self.gpus = addressed;
        let listed = numbered
            .iter()
            .filter(|record| matches!(record.key, GpuKey::Index(_)))
            .count();
        let models: BTreeSet<_> = known.iter().map(|(_, name)| name).collect();

        let mut joined = BTreeMap::new();
        let mut strays = Vec::new();
        for record in numbered {
            let at = |number: u32| {
                known
                    .get(number as usize)
                    .map(|(address, _)| GpuKey::Address(*address))
            };
            let key = match record.key {
                GpuKey::Index(number) | GpuKey::Cuda(number) if known.is_empty() => {
                    Some(GpuKey::Index(number))
                }
                GpuKey::Index(number) => at(number).filter(|_| listed == known.len()),
                GpuKey::Cuda(number) => {
                    let mut alike = known.iter().filter(|(_, name)| {
                        name.as_ref()
                            .zip(record.name.as_ref())
                            .is_none_or(|(a, b)| crate::vendor::could_be_same_model(a, b))
                    });
                    match (alike.next(), alike.next()) {
                        (None, _) => None,
                        _ if models.len() == 1 => at(number),
                        (Some((address, _)), None) => Some(GpuKey::Address(*address)),
                        _ => None,
                    }
                }
                GpuKey::Address(_) => None,
            };
            let Some(key) = key else {
                strays.push(record);
                continue;
            };
            if matches!(record.key, GpuKey::Cuda(_))
                && models.len() <= 1
                && known.len().max(listed) > 1
            {
                self.assumptions.push(
                    "The benchmark's GPU numbers follow PCI order, as they do for one model."
                        .into(),
                );
            }
            joined.insert(record.key, key);
            self.add_gpu(GpuRecord { key, ..record });
        }
        self.assumptions.dedup();
        self.report_strays(&strays);

        let rejoin = |key: GpuKey| {
            key.address()
                .map(GpuKey::Address)
                .or_else(|| joined.get(&key).copied())
        };
        self.probes.measurements.retain_mut(|measurement| {
            let (gpu, peer) = (rejoin(measurement.gpu), measurement.peer.map(rejoin));
            (measurement.gpu, measurement.peer) = (gpu.unwrap_or_default(), peer.flatten());
            gpu.is_some() && peer != Some(None)
        });
    }

    fn report_strays(&mut self, strays: &[GpuRecord]) {
        let Some(first) = strays.first() else { return };
        let numbers = strays.iter().filter_map(|record| match record.key {
            GpuKey::Index(number) | GpuKey::Cuda(number) => Some(number),
            GpuKey::Address(_) => None,
        });
        if strays
            .iter()
            .any(|record| matches!(record.key, GpuKey::Index(_)))
        {
            self.matrix = None;
        }
        self.unchecked.push(Unchecked::new(
            format!("What {} says of {}", first.origin, words::numbered("GPU", numbers)),
            "it gives no address, and the machine's GPUs differ in model or count, so it could be any of them",
            "use nvbandwidth, which prints addresses, and add the output of `nvidia-smi -q`",
        ));
    }
}
