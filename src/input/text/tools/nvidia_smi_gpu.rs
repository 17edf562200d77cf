//! One GPU's fields in `nvidia-smi -q` and `-q -x`, which have the same ones under different names.

use crate::base::Text;
use crate::evidence::{Activity, Fabric, GpuKey, GpuRecord, Origin, Recovery, Trouble};
use crate::input::text::values::leading;
use crate::input::text::xml::Element;
use crate::pci::{Address, Link};
use crate::vendor::nvidia;

#[derive(Clone, Copy)]
pub(super) enum Field {
    Name,
    Serial,
    Uuid,
    Vbios,
    ModuleId,
    C2cMode,
    MigMode,
    VirtualizationMode,
    DeviceId,
    MaxGeneration,
    CurrentGeneration,
    OwnGeneration,
    MaxWidth,
    CurrentWidth,
    Replays,
    PerformanceState,
    Utilization,
    FabricState,
    FabricStatus,
    RecoveryAction,
    /// What older drivers have in its place.
    ResetRequired,
}

const XML_TAGS: [(&str, Field); 21] = [
    ("product_name", Field::Name),
    ("serial", Field::Serial),
    ("uuid", Field::Uuid),
    ("vbios_version", Field::Vbios),
    ("module_id", Field::ModuleId),
    ("gpu_module_id", Field::ModuleId),
    ("c2c_mode", Field::C2cMode),
    ("current_mig", Field::MigMode),
    ("virtualization_mode", Field::VirtualizationMode),
    ("pci_device_id", Field::DeviceId),
    ("max_link_gen", Field::MaxGeneration),
    ("current_link_gen", Field::CurrentGeneration),
    ("max_device_link_gen", Field::OwnGeneration),
    ("max_link_width", Field::MaxWidth),
    ("current_link_width", Field::CurrentWidth),
    ("replay_counter", Field::Replays),
    ("performance_state", Field::PerformanceState),
    ("gpu_util", Field::Utilization),
    ("gpu_recovery_action", Field::RecoveryAction),
    ("reset_required", Field::ResetRequired),
    ("drain_and_reset_recommended", Field::ResetRequired),
];
const XML_FABRIC_TAGS: [(&str, Field); 2] = [
    ("state", Field::FabricState),
    ("status", Field::FabricStatus),
];

impl Field {
    /// `heading` is the last line that had no value.
    pub(super) fn in_text(heading: &str, key: &str) -> Option<Self> {
        Some(match (heading, key) {
            (_, "product name") => Self::Name,
            (_, "serial number") => Self::Serial,
            (_, "gpu uuid") => Self::Uuid,
            (_, "vbios version") => Self::Vbios,
            (_, "module id") => Self::ModuleId,
            (_, "gpu c2c mode") => Self::C2cMode,
            ("mig mode", "current") => Self::MigMode,
            (_, "virtualization mode") => Self::VirtualizationMode,
            ("pci", "device id") => Self::DeviceId,
            ("pcie generation", "max") => Self::MaxGeneration,
            ("pcie generation", "current") => Self::CurrentGeneration,
            ("pcie generation", "device max") => Self::OwnGeneration,
            ("link width", "max") => Self::MaxWidth,
            ("link width", "current") => Self::CurrentWidth,
            (_, "replays since reset") => Self::Replays,
            (_, "performance state") => Self::PerformanceState,
            ("utilization", "gpu") => Self::Utilization,
            ("fabric", "state") => Self::FabricState,
            ("fabric", "status") => Self::FabricStatus,
            (_, "gpu recovery action") => Self::RecoveryAction,
            (_, "reset required" | "drain and reset recommended") => Self::ResetRequired,
            _ => return None,
        })
    }

    pub(super) fn in_xml(parent: &Element, element: &Element) -> Option<Self> {
        let tags: &[_] = if parent.is_named("fabric") {
            &XML_FABRIC_TAGS
        } else {
            &XML_TAGS
        };
        let known = tags.iter().find(|(tag, _)| element.is_named(tag));
        known.map(|&(_, field)| field)
    }
}

#[derive(Default)]
struct LinkFields {
    generation: Option<u32>,
    width: Option<u32>,
}

impl LinkFields {
    fn link(&self) -> Option<Link> {
        Link::new(self.generation?, self.width?)
    }
}

/// A GPU whose fields are still coming in.
#[derive(Default)]
pub(super) struct QueriedGpu {
    record: GpuRecord,
    activity: Activity,
    max: LinkFields,
    current: LinkFields,
    fabric_state: String,
    fabric_status: Option<Text>,
}

impl QueriedGpu {
    pub(super) fn new(address: Address, origin: Origin) -> Self {
        Self {
            record: GpuRecord::new(GpuKey::Address(address), origin),
            ..Self::default()
        }
    }

    pub(super) fn set(&mut self, field: Field, value: &str) {
        let record = &mut self.record;
        if value.eq_ignore_ascii_case("gpu is lost") {
            record.trouble = Some(Trouble::Lost("GPU is lost".into()));
            return;
        }
        if value
            .trim_matches(['[', ']'])
            .eq_ignore_ascii_case("gpu requires reset")
        {
            record.recovery = record.recovery.max(Some(Recovery::Reset));
            return;
        }
        match field {
            Field::Name => record.name = Text::known(value),
            Field::Serial => record.serial = Text::known(value),
            Field::Uuid => record.uuid = Text::known(value),
            Field::Vbios => record.vbios = Text::known(value),
            Field::ModuleId => record.module_id = leading(value).filter(|&id| id > 0),
            Field::C2cMode => record.c2c = is_enabled(value),
            Field::MigMode => record.mig = is_enabled(value),
            Field::VirtualizationMode => {
                let mode = value.to_ascii_lowercase();
                record.passed_through = Some(mode.starts_with("pass") || mode == "vgpu");
                record.hosts_guests = Some(mode.starts_with("host"));
            }
            Field::DeviceId => record.device_id = device_id(value),
            Field::MaxGeneration => self.max.generation = leading(value),
            Field::CurrentGeneration => self.current.generation = leading(value),
            Field::OwnGeneration => record.own_generation = leading(value),
            Field::MaxWidth => self.max.width = lanes(value),
            Field::CurrentWidth => self.current.width = lanes(value),
            Field::Replays => record.replays = leading(value),
            Field::PerformanceState => {
                self.activity.performance_state = value.strip_prefix(['P', 'p']).and_then(leading);
            }
            Field::Utilization => self.activity.utilization_percent = leading(value),
            Field::FabricState => self.fabric_state = value.to_ascii_lowercase(),
            Field::FabricStatus => self.fabric_status = Text::known(value),
            Field::RecoveryAction => {
                let action = nvidia::log::recovery(&value.to_ascii_lowercase());
                record.recovery = record.recovery.max(action);
            }
            Field::ResetRequired => {
                if value.eq_ignore_ascii_case("yes") {
                    record.recovery = record.recovery.max(Some(Recovery::Reset));
                }
            }
        }
    }

    pub(super) fn finish(self) -> GpuRecord {
        GpuRecord {
            answering: self.record.trouble.is_none(),
            link: self.current.link(),
            max_link: self.max.link(),
            fabric: fabric(&self.fabric_state, self.fabric_status),
            activity: Some(self.activity),
            ..self.record
        }
    }
}

fn fabric(state: &str, status: Option<Text>) -> Option<Fabric> {
    match (state, status) {
        ("in progress", _) => Some(Fabric::Pending),
        ("completed", Some(status)) if status.eq_ignore_ascii_case("success") => {
            Some(Fabric::Registered)
        }
        ("completed", Some(status)) => Some(Fabric::Failed(status)),
        _ => None,
    }
}

/// Reads `0x26B910DE`, in which the device's ID comes before the vendor's.
fn device_id(value: &str) -> Option<u16> {
    let digits = value.trim_start_matches("0x").trim_start_matches("0X");
    let id = (u32::from_str_radix(digits, 16).ok()? >> 16) as u16;
    (id != 0).then_some(id)
}

/// Without its `x`, a width may be what is left of a longer one.
fn lanes(value: &str) -> Option<u32> {
    value.strip_suffix(['x', 'X'])?.parse().ok()
}

fn is_enabled(value: &str) -> Option<bool> {
    Text::known(value).map(|value| value.eq_ignore_ascii_case("enabled"))
}
