//! A GPU's fields, under their names in `nvidia-smi -q`, `-q -x` and `--query-gpu`.

use crate::evidence::HealthFlag;
use crate::input::text::xml::Element;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Field {
    Index,
    BusId,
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
    FabricClique,
    FabricSummary,
    FabricFlag(HealthFlag),
    RecoveryAction,
    /// What older drivers have in its place.
    ResetRequired,
    DrainRecommended,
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
    ("drain_and_reset_recommended", Field::DrainRecommended),
];
const XML_FABRIC_TAGS: [(&str, Field); 3] = [
    ("cliqueId", Field::FabricClique),
    ("state", Field::FabricState),
    ("status", Field::FabricStatus),
];

impl Field {
    /// `heading` is the last line that had no value. grep may have taken the right one away.
    pub(super) fn in_text(heading: &str, key: &str, value: &str) -> Option<Self> {
        let heading = match value.as_bytes() {
            [b'0'..=b'9', b'x'] | [b'1'..=b'9', b'0'..=b'9', b'x'] => "link width",
            [b'1'..=b'9'] if key.ends_with("max") || key == "current" => "pcie generation",
            _ => heading,
        };
        Some(match (heading, key) {
            (_, "bus id") => Self::BusId,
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
            (_, "cliqueid" | "clique id") => Self::FabricClique,
            ("health", _) => return Self::in_health(&key.replace(' ', "_")),
            (_, "gpu recovery action") => Self::RecoveryAction,
            (_, "reset required") => Self::ResetRequired,
            (_, "drain and reset recommended") => Self::DrainRecommended,
            _ => return None,
        })
    }

    pub(super) fn in_csv(column: &str) -> Option<Self> {
        Some(match column {
            "index" => Self::Index,
            "pci.bus_id" | "gpu_bus_id" => Self::BusId,
            "name" | "gpu_name" => Self::Name,
            "serial" | "gpu_serial" => Self::Serial,
            "uuid" | "gpu_uuid" => Self::Uuid,
            "vbios_version" => Self::Vbios,
            "platform.module_id" | "module_id" => Self::ModuleId,
            "c2c.mode" => Self::C2cMode,
            "mig.mode.current" => Self::MigMode,
            "pci.device_id" => Self::DeviceId,
            "pcie.link.gen.max" => Self::MaxGeneration,
            "pcie.link.gen.current" | "pcie.link.gen.gpucurrent" => Self::CurrentGeneration,
            "pcie.link.gen.gpumax" => Self::OwnGeneration,
            "pcie.link.width.max" => Self::MaxWidth,
            "pcie.link.width.current" => Self::CurrentWidth,
            "pstate" => Self::PerformanceState,
            "utilization.gpu" => Self::Utilization,
            "fabric.state" => Self::FabricState,
            "fabric.status" => Self::FabricStatus,
            "fabric.cliqueid" => Self::FabricClique,
            "gpu_recovery_action" => Self::RecoveryAction,
            "reset_status.reset_required" => Self::ResetRequired,
            "reset_status.drain_and_reset_recommended" => Self::DrainRecommended,
            _ => return Self::in_health(column.strip_prefix("fabric.health.")?),
        })
    }

    /// The fabric's health has the same names in all three forms.
    fn in_health(name: &str) -> Option<Self> {
        Some(Self::FabricFlag(match name {
            "summary" => return Some(Self::FabricSummary),
            "bandwidth" => HealthFlag::DegradedBandwidth,
            "route_recovery_in_progress" => HealthFlag::RouteRecovery,
            "route_unhealthy" => HealthFlag::UnhealthyRoute,
            "access_timeout_recovery" => HealthFlag::AccessTimeoutRecovery,
            "incorrect_configuration" => HealthFlag::IncorrectConfiguration,
            _ => return None,
        }))
    }

    pub(super) fn is_of_link(self) -> bool {
        self.is_width()
            || matches!(
                self,
                Self::MaxGeneration | Self::CurrentGeneration | Self::OwnGeneration
            )
    }

    pub(super) fn is_width(self) -> bool {
        matches!(self, Self::MaxWidth | Self::CurrentWidth)
    }

    pub(super) fn in_xml(parent: &Element, element: &Element) -> Option<Self> {
        if parent.is_named("health") {
            return Self::in_health(element.name()?);
        }
        let tags: &[_] = if parent.is_named("fabric") {
            &XML_FABRIC_TAGS
        } else {
            &XML_TAGS
        };
        let known = tags.iter().find(|(tag, _)| element.is_named(tag));
        known.map(|&(_, field)| field)
    }
}
