//! A machine as a flat set of facts, each about one aspect of one place.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use crate::base::Text;
use crate::diagnosis::{Device, Inventory, LinkSummary};
use crate::evidence::CopyKind;
use crate::machine::Role;
use crate::pci::Address;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aspect {
    /// Every device has one, so it also stands for the device being there.
    Model(Role),
    Serial,
    Node,
    Width,
    Speed,
    TopSpeed,
    Acs,
    Setting(Text),
    Rate(CopyKind),
}

impl Aspect {
    pub fn describe(&self, subject: &str) -> String {
        match self {
            Self::Model(_) => subject.to_owned(),
            Self::Serial => format!("serial number of {subject}"),
            Self::Node => format!("NUMA node of {subject}"),
            Self::Width => format!("width of {subject}"),
            Self::Speed => format!("speed of {subject}"),
            Self::TopSpeed => format!("top speed of {subject}"),
            Self::Acs => format!("ACS redirect on {subject}"),
            Self::Setting(name) if subject.is_empty() => name.to_string(),
            Self::Setting(name) => format!("{name} of {subject}"),
            Self::Rate(kind) => format!("{kind} rate of {subject}"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// With a rank, where one value is better than another.
    Text(Text, Option<f64>),
    Model {
        ids: Option<Text>,
        name: Option<Text>,
    },
    Rate(CopyKind, f64),
}

impl Value {
    /// `None` if the two are the same, or within noise.
    pub fn worsens_to(&self, other: &Self) -> Option<bool> {
        match (self, other) {
            (Self::Text(old, old_rank), Self::Text(new, new_rank)) => {
                (old != new).then_some(new_rank < old_rank)
            }
            (Self::Model { ids: Some(old), .. }, Self::Model { ids: Some(new), .. }) => {
                (old != new).then_some(false)
            }
            (
                Self::Model {
                    name: Some(old), ..
                },
                Self::Model {
                    name: Some(new), ..
                },
            ) => (!crate::vendor::could_be_same_model(old, new)).then_some(false),
            (&Self::Rate(kind, old), &Self::Rate(_, new)) => {
                // Repeated pinned figures agree within 2%. On-device ones depend on the clock and on the size.
                let noise = if kind == CopyKind::D2d { 0.8 } else { 0.9 };
                (old.min(new) < noise * old.max(new)).then_some(new < old)
            }
            _ => None,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(text, _) => text.fmt(f),
            Self::Model { ids, name } => name
                .as_deref()
                .or(ids.as_deref())
                .unwrap_or("present")
                .fmt(f),
            Self::Rate(_, gb_s) => write!(f, "{gb_s:.1} GB/s"),
        }
    }
}

#[derive(Debug, Default)]
pub struct Subject {
    pub name: String,
    pub devices: Vec<Address>,
    /// The places of the links that a device's copies cross.
    pub path: Vec<Place>,
}

#[derive(Clone, Debug)]
pub struct Fact {
    pub subject: Arc<Subject>,
    pub value: Value,
}

pub type Place = Arc<str>;
pub type Key = (Place, Aspect);

#[derive(Default)]
pub struct Facts {
    pub items: BTreeMap<Key, Fact>,
    pub complete: bool,
    /// The driver lists all GPUs, even where nothing lists all devices.
    pub has_drivers_list: bool,
}

fn device_name(device: &Device) -> String {
    let address = device
        .address
        .map(|address| format!(" ({address})"))
        .unwrap_or_default();
    format!("{} {}{address}", device.role.noun(), device.index)
}

fn setting(name: &Text, value: &Text) -> (Aspect, Option<Value>) {
    let rank = match &**name {
        Device::NVLINKS | Device::PORT_RATE | Device::PAYLOAD | Inventory::DIMMS => {
            value.parse().ok()
        }
        Device::IOMMU => Some(f64::from(!value.starts_with("DMA"))),
        Device::STATE => Some(f64::from(&**value != Device::LOST)),
        _ => None,
    };
    (
        Aspect::Setting(name.clone()),
        Some(Value::Text(value.clone(), rank)),
    )
}

fn link_values(link: &LinkSummary) -> [(Aspect, Option<Value>); 4] {
    let ranked = |prefix: &str, number: u8| {
        Value::Text(format!("{prefix}{number}").into(), Some(number.into()))
    };
    let best = link
        .port_supports
        .zip(link.device_supports)
        .filter(|_| link.working.is_some())
        .map(|(port, device)| port.common(device));
    [
        (
            Aspect::Width,
            link.working.map(|working| ranked("x", working.width)),
        ),
        (
            Aspect::Speed,
            link.working
                .filter(|_| !link.idle)
                .map(|working| ranked("Gen", working.generation)),
        ),
        (
            Aspect::TopSpeed,
            best.map(|best| ranked("Gen", best.generation)),
        ),
        (
            Aspect::Acs,
            link.acs_redirect
                .map(|on| Value::Text(if on { "on" } else { "off" }.into(), Some(f64::from(!on)))),
        ),
    ]
}

impl Facts {
    pub fn of(machine: &Inventory, with_serials: bool) -> Self {
        let has_drivers_list = machine
            .devices
            .iter()
            .any(|device| device.settings.contains_key(&Text::new(Device::STATE)));
        let mut facts = Self {
            complete: machine.complete,
            has_drivers_list,
            ..Self::default()
        };
        facts.add(
            "".into(),
            Subject::default(),
            machine
                .settings
                .iter()
                .map(|(name, value)| setting(name, value)),
        );

        let places: Vec<Place> = machine
            .links
            .iter()
            .map(|link| Place::from(&*link.place))
            .collect();
        let owners: BTreeMap<usize, &Device> = machine
            .devices
            .iter()
            .rev()
            .filter_map(|device| Some((*device.path.first()?, device)))
            .collect();
        for (at, link) in machine.links.iter().enumerate() {
            let name = owners.get(&at).map_or_else(
                || format!("the uplink of switch {}", link.device),
                |&owner| format!("the link of {}", device_name(owner)),
            );
            let subject = Subject {
                name,
                devices: link.port.into_iter().chain([link.device]).collect(),
                path: Vec::new(),
            };
            facts.add(places[at].clone(), subject, link_values(link));
        }
        for device in &machine.devices {
            let path = device
                .path
                .iter()
                .filter_map(|&link| places.get(link).cloned())
                .collect();
            let subject = Subject {
                name: device_name(device),
                devices: device.address.into_iter().collect(),
                path,
            };
            let basics = [
                (
                    Aspect::Model(device.role),
                    Some(Value::Model {
                        ids: device.ids.clone(),
                        name: device.model.clone(),
                    }),
                ),
                (
                    Aspect::Serial,
                    device
                        .serial
                        .clone()
                        .filter(|_| with_serials)
                        .map(|serial| Value::Text(serial, None)),
                ),
                (
                    Aspect::Node,
                    device
                        .numa_node
                        .map(|node| Value::Text(node.to_string().into(), None)),
                ),
            ];
            let settings = device
                .settings
                .iter()
                .map(|(name, value)| setting(name, value));
            let rates = device
                .rates
                .iter()
                .map(|(&kind, &gb_s)| (Aspect::Rate(kind), Some(Value::Rate(kind, gb_s))));
            facts.add(
                Place::from(&*device.place),
                subject,
                basics.into_iter().chain(settings).chain(rates),
            );
        }
        facts
    }

    fn add(
        &mut self,
        place: Place,
        subject: Subject,
        values: impl IntoIterator<Item = (Aspect, Option<Value>)>,
    ) {
        let subject = Arc::new(subject);
        let fact = |(aspect, value): (Aspect, Option<Value>)| {
            Some((
                (place.clone(), aspect),
                Fact {
                    subject: subject.clone(),
                    value: value?,
                },
            ))
        };
        self.items.extend(values.into_iter().filter_map(fact));
    }

    /// Whether a device that `other` has would be here too, if the machine had it.
    pub fn would_show(&self, role: Role, other: &Self) -> bool {
        self.complete || (role == Role::Gpu && (self.has_drivers_list || !other.complete))
    }
}
