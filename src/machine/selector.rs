//! How users name a device or a node.

use std::str::FromStr;

use anyhow::{Result, anyhow};

use super::{Endpoint, Machine, Role};
use crate::base::{Text, words};
use crate::pci::Address;

#[derive(Clone, Debug, PartialEq)]
pub enum Selector {
    Numbered(Role, u32),
    Node(u32),
    Address(Address),
    /// A UUID or the start of one, or a NIC's RDMA or interface name.
    Name(Text),
}

impl FromStr for Selector {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let lower = text.to_ascii_lowercase();
        let number = |prefix: &str| lower.strip_prefix(prefix)?.trim().parse().ok();
        let gpu = number("")
            .or(number("gpu"))
            .map(|index| Self::Numbered(Role::Gpu, index));
        let nic = number("nic").map(|index| Self::Numbered(Role::Nic, index));
        let known = gpu
            .or(nic)
            .or(number("node").map(Self::Node))
            .or(Address::parse_device(text).map(Self::Address));
        Ok(known.unwrap_or_else(|| Self::Name(text.into())))
    }
}

impl std::fmt::Display for Selector {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Numbered(role, index) => write!(f, "{}{index}", role.noun().to_ascii_lowercase()),
            Self::Node(id) => write!(f, "node{id}"),
            Self::Address(address) => address.fmt(f),
            Self::Name(name) => name.fmt(f),
        }
    }
}

crate::base::serde_as_string!(Selector);

impl Machine {
    pub fn is_named(&self, endpoint: &Endpoint, selector: &Selector) -> bool {
        match selector {
            Selector::Numbered(role, index) => (endpoint.role, endpoint.index) == (*role, *index),
            Selector::Address(address) => endpoint.address == Some(*address),
            Selector::Node(_) => false,
            Selector::Name(name) => {
                let starts = |uuid: &str| {
                    uuid.get(..name.len())
                        .is_some_and(|start| start.eq_ignore_ascii_case(name))
                };
                let mut ports = self
                    .function(endpoint.address)
                    .into_iter()
                    .flat_map(|function| &function.ports);
                endpoint.record.uuid.as_deref().is_some_and(starts)
                    || endpoint.port_name.as_ref() == Some(name)
                    || ports.any(|port| port.name == *name)
            }
        }
    }

    /// The one endpoint of `among` that a selector names.
    pub fn find<'a>(&self, among: &'a [Endpoint], selector: &Selector) -> Result<&'a Endpoint> {
        let mut named = among
            .iter()
            .filter(|endpoint| self.is_named(endpoint, selector));
        match (named.next(), named.next()) {
            (Some(endpoint), None) => Ok(endpoint),
            (Some(_), Some(_)) => Err(anyhow!("{selector} is the start of several UUIDs")),
            _ if among.is_empty() => Err(anyhow!("there is no {selector}: the machine has no GPU")),
            _ => {
                let name = |at: &Endpoint| {
                    at.port_name
                        .clone()
                        .map_or(Selector::Numbered(at.role, at.index), Selector::Name)
                };
                Err(anyhow!(
                    "there is no {selector}; the machine has {}",
                    words::listed(among.iter().map(name))
                ))
            }
        }
    }
}
