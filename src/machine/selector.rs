//! How users name a device or a node.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use anyhow::{Result, bail};

use super::{Endpoint, Machine, Role};
use crate::base::{Text, serde_as_string, words};
use crate::pci::Address;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Selector {
    Numbered(Role, u32),
    Node(u32),
    Address(Address),
    /// A UUID or the start of one, or a NIC's RDMA or interface name.
    Name(Text),
}

serde_as_string!(Selector);

fn number_after(prefix: &str, text: &str) -> Option<u32> {
    text.to_ascii_lowercase()
        .strip_prefix(prefix)?
        .trim()
        .parse()
        .ok()
}

impl FromStr for Selector {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(
            if let Some(index) = number_after("", text).or(number_after("gpu", text)) {
                Self::Numbered(Role::Gpu, index)
            } else if let Some(index) = number_after("nic", text) {
                Self::Numbered(Role::Nic, index)
            } else if let Some(id) = number_after("node", text) {
                Self::Node(id)
            } else if let Some(address) = Address::parse_device(text) {
                Self::Address(address)
            } else {
                Self::Name(text.into())
            },
        )
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Numbered(Role::Gpu, index) => write!(f, "gpu{index}"),
            Self::Numbered(Role::Nic, index) => write!(f, "nic{index}"),
            Self::Node(id) => write!(f, "node{id}"),
            Self::Address(address) => address.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

impl Selector {
    /// The shortest name of an endpoint.
    pub(crate) fn of(endpoint: &Endpoint) -> Self {
        match &endpoint.port_name {
            Some(name) => Self::Name(name.clone()),
            None => Self::Numbered(endpoint.role, endpoint.index),
        }
    }
}

impl Machine {
    pub(crate) fn is_named(&self, endpoint: &Endpoint, selector: &Selector) -> bool {
        match selector {
            Selector::Numbered(role, index) => endpoint.role == *role && endpoint.index == *index,
            Selector::Address(address) => endpoint.address == Some(*address),
            Selector::Node(_) => false,
            Selector::Name(name) => {
                uuid_starts_with(endpoint, name) || self.has_port(endpoint, name)
            }
        }
    }

    fn has_port(&self, endpoint: &Endpoint, name: &Text) -> bool {
        endpoint.port_name.as_ref() == Some(name)
            || self
                .function(endpoint.address)
                .is_some_and(|function| function.ports.iter().any(|port| port.name == *name))
    }

    /// The one endpoint of `among` that a selector names.
    pub(crate) fn find<'a>(
        &self,
        among: &'a [Endpoint],
        selector: &Selector,
    ) -> Result<&'a Endpoint> {
        let named: Vec<&Endpoint> = among
            .iter()
            .filter(|endpoint| self.is_named(endpoint, selector))
            .collect();
        match named[..] {
            [endpoint] => Ok(endpoint),
            [] if among.is_empty() => bail!("there is no {selector}: the machine has no GPU"),
            [] => {
                let known = words::listed(among.iter().map(Selector::of));
                bail!("there is no {selector}; the machine has {known}")
            }
            _ => bail!("{selector} is the start of several UUIDs"),
        }
    }
}

fn uuid_starts_with(gpu: &Endpoint, start: &str) -> bool {
    let uuid = gpu.record.uuid.as_ref().or(gpu.record.hidden_uuid.as_ref());
    let own_start = uuid.and_then(|uuid| uuid.get(..start.len()));
    own_start.is_some_and(|own| own.eq_ignore_ascii_case(start))
}
