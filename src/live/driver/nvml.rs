//! Asks NVML. Any call can be missing or unsupported, and that is missing evidence, not a failure.
#![allow(unsafe_code)]

use std::ffi::c_uint;
use std::time::{Duration, Instant};

use nvml_wrapper::Device;
use nvml_wrapper::enum_wrappers::device::{ComputeMode, GpuVirtualizationMode, PcieUtilCounter};
use nvml_wrapper::error::{NvmlError, nvml_try};
use nvml_wrapper_sys::bindings::{self as sys, nvmlDevice_t, nvmlReturn_t};

use super::{Fault, Sample};
use crate::base::{IdSet, Text, limits};
use crate::evidence::{Activity, DriverState, Fabric, GpuKey, GpuRecord, NvLinks, Trouble};
use crate::pci::{Address, Link};

pub struct Nvml(nvml_wrapper::Nvml);

type Query<T> = unsafe extern "C" fn(nvmlDevice_t, *mut T) -> nvmlReturn_t;
type ProcessQuery<T> = unsafe extern "C" fn(nvmlDevice_t, *mut c_uint, *mut T) -> nvmlReturn_t;

/// Calls an entry point that nvml-wrapper lacks. `T` is one of NVML's plain integers or structs of them.
fn query<T: Copy, E>(symbol: &Result<Query<T>, E>, device: &Device) -> Option<T> {
    query_with(symbol, device, |_| ())
}

/// For structs that must say their version first.
fn query_with<T: Copy, E>(
    symbol: &Result<Query<T>, E>,
    device: &Device,
    prepare: fn(&mut T),
) -> Option<T> {
    // SAFETY: zero is valid for `T`, the handle is live, and NVML writes one `T`.
    unsafe {
        let mut value = std::mem::zeroed();
        prepare(&mut value);
        (symbol.as_ref().ok()?(device.handle(), &mut value) == 0).then_some(value)
    }
}

/// Lists processes by the oldest call: every driver has it, and its entries alone never changed in size.
fn pids<E>(
    symbol: &Result<ProcessQuery<sys::nvmlProcessInfo_v1_t>, E>,
    device: &Device,
) -> Option<Vec<u32>> {
    const ROOM: usize = 1024;
    let (mut entries, mut count) = (
        vec![
            sys::nvmlProcessInfo_v1_t {
                pid: 0,
                usedGpuMemory: 0
            };
            ROOM
        ],
        ROOM as c_uint,
    );
    // SAFETY: the handle is live, and NVML writes at most `count` entries.
    let status =
        unsafe { symbol.as_ref().ok()?(device.handle(), &mut count, entries.as_mut_ptr()) };
    (status == 0).then(|| {
        entries
            .iter()
            .take(count as usize)
            .map(|entry| entry.pid)
            .collect()
    })
}

fn address_of(pci: &nvml_wrapper::struct_wrappers::device::PciInfo) -> Option<Address> {
    Address::parse(&pci.bus_id)
}

fn text(answer: Result<String, NvmlError>) -> Option<Text> {
    Text::known(&answer.ok()?)
}

fn is_lost(error: &NvmlError) -> bool {
    matches!(
        error,
        NvmlError::GpuLost
            | NvmlError::ResetRequired
            | NvmlError::InsufficientPower
            | NvmlError::IrqIssue
    )
}

impl Nvml {
    pub fn start() -> Result<Self, DriverState> {
        nvml_wrapper::Nvml::init().map(Self).map_err(|error| {
            let (why, broken) = match error {
                NvmlError::LibloadingError(_) | NvmlError::LibraryNotFound => {
                    ("libnvidia-ml.so.1 is not installed".into(), false)
                }
                NvmlError::DriverNotLoaded => ("NVIDIA's driver is not loaded".into(), false),
                NvmlError::NoPermission | NvmlError::OperatingSystem => {
                    ("access to the GPUs is blocked".into(), false)
                }
                NvmlError::LibRmVersionMismatch => (
                    "the driver and its libraries are of different versions".into(),
                    true,
                ),
                other => (format!("NVML does not start: {other}"), true),
            };
            DriverState {
                unavailable: Some(why.into()),
                broken,
                ..DriverState::default()
            }
        })
    }

    pub fn state(&self) -> DriverState {
        let mut state = sys::nvmlConfComputeSystemState_t {
            environment: 0,
            ccFeature: 0,
            devToolsMode: 0,
        };
        // SAFETY: NVML writes one such struct.
        let is_known = self
            .0
            .lib()
            .nvmlSystemGetConfComputeState
            .as_ref()
            .is_ok_and(|get| unsafe { get(&mut state) } == 0);
        DriverState {
            version: text(self.0.sys_driver_version()),
            confidential: is_known && state.ccFeature != 0,
            ..DriverState::default()
        }
    }

    pub fn gpus(&self) -> Vec<Address> {
        let address = |index| address_of(&self.0.device_by_index(index).ok()?.pci_info().ok()?);
        (0..self.0.device_count().unwrap_or(0))
            .filter_map(address)
            .collect()
    }

    fn device(&self, gpu: Address) -> Result<Device<'_>, NvmlError> {
        self.0.device_by_pci_bus_id(gpu.to_string())
    }

    pub fn describe(&self, gpu: Address, watch_traffic: bool) -> GpuRecord {
        let blank = GpuRecord {
            key: GpuKey::Address(gpu),
            ..GpuRecord::default()
        };
        let lost = |error: NvmlError| GpuRecord {
            trouble: Some(Trouble::Lost(error.to_string().into())),
            ..blank.clone()
        };
        let device = match self.device(gpu) {
            Ok(device) => device,
            Err(error) if is_lost(&error) || matches!(error, NvmlError::Unknown) => {
                return lost(error);
            }
            Err(_) => {
                return GpuRecord {
                    trouble: Some(Trouble::Hidden),
                    ..blank
                };
            }
        };
        let max_generation = match device.max_pcie_link_gen() {
            Err(error) if is_lost(&error) => return lost(error),
            other => other.ok(),
        };
        let (lib, sample) = (self.0.lib(), self.settled_sample(&device, watch_traffic));
        let mask = |words: Result<Vec<std::ffi::c_ulong>, NvmlError>| {
            words.ok().map(|words| IdSet::from_mask(words, 64))
        };
        let mode = device.virtualization_mode().ok();
        GpuRecord {
            answering: true,
            name: text(device.name()),
            device_id: device
                .pci_info()
                .ok()
                .map(|pci| (pci.pci_device_id >> 16) as u16),
            uuid: text(device.uuid()),
            serial: text(device.serial()),
            vbios: text(device.vbios_version()),
            module_id: query(&lib.nvmlDeviceGetModuleId, &device).filter(|&id| id > 0),
            link: sample.link,
            max_link: max_generation
                .zip(device.max_pcie_link_width().ok())
                .and_then(|(generation, width)| Link::new(generation, width)),
            own_generation: query(&lib.nvmlDeviceGetGpuMaxPcieLinkGeneration, &device)
                .map(|generation| generation as u8),
            replays: sample.replays,
            cpu_affinity: mask(device.cpu_affinity(limits::CPUS as usize / 64)),
            memory_affinity: mask(
                device.memory_affinity(limits::NODES as usize / 64, sys::NVML_AFFINITY_SCOPE_NODE),
            ),
            memory_bytes: device.memory_info().ok().map(|memory| memory.total),
            activity: Some(sample.activity),
            passed_through: mode.as_ref().map(|mode| {
                matches!(
                    mode,
                    GpuVirtualizationMode::PassThrough | GpuVirtualizationMode::Vgpu
                )
            }),
            hosts_guests: mode.map(|mode| {
                matches!(
                    mode,
                    GpuVirtualizationMode::HostVgpu | GpuVirtualizationMode::HostVsga
                )
            }),
            c2c: query(&lib.nvmlDeviceGetC2cModeInfoV, &device).map(|info| info.isC2cEnabled != 0),
            mig: device.mig_mode().ok().map(|mode| mode.current != 0),
            exclusive: device
                .compute_mode()
                .ok()
                .map(|mode| mode != ComputeMode::Default),
            nvlinks: nvlinks(&device),
            fabric: fabric(lib, &device),
            ..blank
        }
    }

    pub fn peers(&self, gpu: Address, among: &[Address]) -> Result<Vec<Address>, Fault> {
        let unknown = || Fault::refused("the driver cannot say", "", false);
        let (get, device) = (
            self.0
                .lib()
                .nvmlDeviceGetP2PStatus
                .as_ref()
                .map_err(|_| unknown())?,
            self.device(gpu).map_err(|_| unknown())?,
        );
        let can_write_to = |peer: &Address| {
            let (index, mut status) = (
                sys::nvmlGpuP2PCapsIndex_enum_NVML_P2P_CAPS_INDEX_WRITE,
                c_uint::MAX,
            );
            // SAFETY: both handles are live, and NVML writes one status.
            self.device(*peer).is_ok_and(
                |peer| unsafe { get(device.handle(), peer.handle(), index, &mut status) } == 0 && status == 0,
            )
        };
        Ok(among
            .iter()
            .copied()
            .filter(|&peer| peer != gpu)
            .filter(can_write_to)
            .collect())
    }

    pub fn sample(
        &self,
        gpu: Address,
        watch_traffic: bool,
        has_context: bool,
    ) -> Result<Sample, Fault> {
        let device = self
            .device(gpu)
            .map_err(|error| Fault::Failed(error.to_string().into()))?;
        let mut sample = self.read_sample(&device, watch_traffic);
        if let Some(pids) = sample
            .activity
            .compute_pids
            .as_mut()
            .filter(|_| has_context)
        {
            // In a container, the driver lists this process under its ID on the host.
            let own = pids.iter().position(|&pid| pid == std::process::id());
            own.or(pids.len().checked_sub(1)).map(|at| pids.remove(at));
        }
        Ok(sample)
    }

    /// Utilization is an average over up to a second, so it outlasts a job that has just ended.
    fn settled_sample(&self, device: &Device, watch_traffic: bool) -> Sample {
        let give_up = Instant::now() + Duration::from_millis(1200);
        loop {
            let sample = self.read_sample(device, watch_traffic);
            if !watch_traffic
                || !sample.activity.is_utilised()
                || sample.activity.rivalry().is_some()
                || Instant::now() > give_up
            {
                return sample;
            }
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    fn read_sample(&self, device: &Device, watch_traffic: bool) -> Sample {
        let lib = self.0.lib();
        let state = || device.performance_state().ok().map(|state| state.as_c());
        let (state_before, generation, width) = (
            state(),
            device.current_pcie_link_gen().ok(),
            device.current_pcie_link_width().ok(),
        );
        let performance_state = state_before.max(state());
        let graphics = pids(&lib.nvmlDeviceGetGraphicsRunningProcesses, device);
        // A desktop's programs are often in both lists.
        let is_compute_only = |pid: &u32| {
            graphics
                .as_ref()
                .is_none_or(|graphics| !graphics.contains(pid))
        };
        let compute_pids: Option<Vec<u32>> =
            pids(&lib.nvmlDeviceGetComputeRunningProcesses, device)
                .map(|all| all.into_iter().filter(is_compute_only).collect());
        let kilobytes = |counter| device.pcie_throughput(counter).ok().map(f64::from);
        let traffic = || {
            Some((kilobytes(PcieUtilCounter::Send)? + kilobytes(PcieUtilCounter::Receive)?) / 1e6)
        };
        let activity = Activity {
            graphics_processes: graphics.as_ref().map(|pids| pids.len() as u32),
            utilization_percent: device.utilization_rates().ok().map(|rates| rates.gpu),
            pcie_gb_s: watch_traffic.then(traffic).flatten(),
            used_bytes: device.memory_info().ok().map(|memory| memory.used),
            compute_pids,
            performance_state,
        };
        let link = generation
            .zip(width)
            .and_then(|(generation, width)| Link::new(generation, width));
        Sample {
            activity,
            link,
            replays: device.pcie_replay_counter().ok().map(u64::from),
        }
    }
}

fn nvlinks(device: &Device) -> Option<NvLinks> {
    const MOST_LINKS: u32 = 36;
    let links = (0..MOST_LINKS).map(|number| device.link_wrapper_for(number));
    let known: Vec<_> = links
        .filter_map(|link| Some((link.is_active().ok()?, link)))
        .collect();
    let far_ends = known
        .iter()
        .filter(|(is_active, _)| *is_active)
        .map(|(_, link)| address_of(&link.remote_pci_info().ok()?));
    (!known.is_empty()).then(|| NvLinks {
        active: far_ends.collect(),
    })
}

/// The older call is deprecated since CUDA 13, and the newer one's struct grows with each version.
fn fabric(lib: &sys::NvmlLib, device: &Device) -> Option<Fabric> {
    const VERSION_2: u32 = size_of::<sys::nvmlGpuFabricInfo_v2_t>() as u32 | 2 << 24;
    let newer = query_with(&lib.nvmlDeviceGetGpuFabricInfoV, device, |info| {
        info.version = VERSION_2
    });
    let older =
        || query(&lib.nvmlDeviceGetGpuFabricInfo, device).map(|info| (info.state, info.status));
    let (state, status) = newer.map(|info| (info.state, info.status)).or_else(older)?;
    match u32::from(state) {
        sys::NVML_GPU_FABRIC_STATE_IN_PROGRESS => Some(Fabric::Pending),
        sys::NVML_GPU_FABRIC_STATE_COMPLETED => Some(nvml_try(status).map_or_else(
            |error| Fabric::Failed(error.to_string().into()),
            |()| Fabric::Registered,
        )),
        _ => None,
    }
}
