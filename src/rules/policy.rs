//! A site's policy file: the machine that it expects, and the findings that it accepts.

use std::path::Path;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::base::{Text, grouped, rounded};
use crate::diagnosis::Finding;
use crate::evidence::CopyKind;
use crate::machine::{Endpoint, Machine, Selector};
use crate::pci::Link;

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gpus: Vec<ExpectedGpus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nics: Vec<ExpectedNics>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<Acceptance>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedGpus {
    /// Words of the model's name. Without it, the entry is about all GPUs.
    pub model: Option<Text>,
    pub count: Option<usize>,
    /// The least that the slowest hop to the host must run at.
    pub link: Option<Link>,
    pub min_h2d_gb_s: Option<f64>,
    pub min_d2h_gb_s: Option<f64>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ExpectedNics {
    pub model: Option<Text>,
    pub count: Option<usize>,
    pub link: Option<Link>,
    /// How many of these NICs must have a port that is up.
    pub ports_up: Option<usize>,
    /// The least rate of each port that is up.
    pub port_gbit_s: Option<f64>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Acceptance {
    #[serde(deserialize_with = "rule_name")]
    pub rule: String,
    /// Without it, the rule is accepted wherever it fires.
    pub device: Option<Selector>,
    pub reason: Text,
}

fn rule_name<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let name = String::deserialize(deserializer)?;
    let unknown = || {
        serde::de::Error::custom(format!(
            "there is no rule {name:?}; `gputopo explain` lists them"
        ))
    };
    super::named(&name)
        .map(|rule| rule.name.to_owned())
        .ok_or_else(unknown)
}

/// Whether a name holds all words of `model`, so that "H100" matches any H100, and "A10" no A100.
pub fn is_model(endpoint: &Endpoint, model: Option<&Text>) -> bool {
    let words = |name: &str| {
        name.split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .map(str::to_lowercase)
            .collect::<Vec<_>>()
    };
    model.is_none_or(|model| {
        words(model)
            .iter()
            .all(|word| word == "nvidia" || words(endpoint.model_name()).contains(word))
    })
}

/// The rate of a NIC's fastest port that is up: `Some(None)` if all are down, and `None` if that is unknown.
pub fn port_rate(machine: &Machine, nic: &Endpoint) -> Option<Option<f64>> {
    let ports = &machine.function(nic.address)?.ports;
    let up = ports
        .iter()
        .filter(|port| port.up == Some(true))
        .map(|port| port.gbit_s.unwrap_or(0.0));
    ports
        .iter()
        .any(|port| port.up.is_some())
        .then(|| up.reduce(f64::max))
}

impl Policy {
    pub fn read(path: &Path) -> Result<Self> {
        use std::io::Read;
        let read = || {
            let (file, mut text) = (std::fs::File::open(path)?, String::new());
            let limited = file.take(crate::base::limits::DOCUMENT_BYTES as u64);
            encoding_rs_io::DecodeReaderBytesBuilder::new()
                .encoding(Some(encoding_rs::UTF_8))
                .bom_override(true)
                .build(limited)
                .read_to_string(&mut text)?;
            toml::from_str(&text).map_err(|error| {
                let line = error.span().map_or(1, |span| {
                    text.bytes()
                        .take(span.start)
                        .filter(|&byte| byte == b'\n')
                        .count()
                        + 1
                });
                anyhow::anyhow!("line {line}: {}", error.message())
            })
        };
        read().with_context(|| path.display().to_string())
    }

    /// A finding about several devices is accepted by its cause, or once each of them is.
    pub fn acceptance(&self, machine: &Machine, finding: &Finding) -> Option<Text> {
        let entries = || {
            self.accept
                .iter()
                .filter(|entry| *entry.rule == *finding.rule)
        };
        let is_affected = |at: &&Endpoint| {
            at.address
                .map_or(at.is_gpu() && finding.gpus.contains(&at.index), |address| {
                    finding.affects.contains(&address)
                })
        };
        let covers = |entry: &Acceptance, endpoint: &Endpoint| match &entry.device {
            Some(Selector::Address(address))
                if machine
                    .path(endpoint)
                    .any(|hop| hop.ends().any(|end| end == *address)) =>
            {
                finding.devices.contains(address) || endpoint.address == Some(*address)
            }
            device => device
                .as_ref()
                .is_none_or(|device| machine.is_named(endpoint, device)),
        };
        let mut affected = entries()
            .take(1)
            .flat_map(|_| machine.endpoints.iter().filter(is_affected));
        let by_device = || {
            affected.try_fold(None, |_, endpoint| {
                entries().find(|entry| covers(entry, endpoint)).map(Some)
            })?
        };
        entries()
            .find(|entry| entry.device.is_none())
            .or_else(by_device)
            .map(|entry| entry.reason.clone())
    }

    /// The policy that a known-good machine just meets, with floors a tenth under what it measured.
    pub fn describing(machine: &Machine) -> Self {
        let assessments = crate::assessment::assess(machine, &machine.evidence.probes.measurements);
        let link = |group: &[&Endpoint]| {
            let links: Option<Vec<Link>> =
                group.iter().map(|at| Some(machine.limit(at)?.1)).collect();
            links?
                .into_iter()
                .min_by(|a, b| a.gb_s().total_cmp(&b.gb_s()))
        };
        // One name can hold all words of another, so each entry describes all that its model matches.
        let matching = |all: &'_ [Endpoint]| -> Vec<(Option<Text>, Vec<usize>)> {
            let models = grouped(all, |at| &at.name)
                .into_iter()
                .map(|group| group[0].name.clone());
            models
                .map(|model| {
                    (
                        model.clone(),
                        all.iter()
                            .filter(|at| is_model(at, model.as_ref()))
                            .map(|at| at.id)
                            .collect(),
                    )
                })
                .collect()
        };
        let members = |ids: &[usize]| {
            ids.iter()
                .map(|&id| &machine.endpoints[id])
                .collect::<Vec<_>>()
        };
        let gpus = matching(machine.gpus()).into_iter().map(|(model, ids)| {
            let floor = |kind| {
                ids.iter()
                    .filter_map(|&id| assessments[id].near.of(kind))
                    .map(|figure| rounded(0.9 * figure.gb_s, 1))
                    .reduce(f64::min)
            };
            ExpectedGpus {
                model,
                count: Some(ids.len()),
                link: link(&members(&ids)),
                min_h2d_gb_s: floor(CopyKind::H2d),
                min_d2h_gb_s: floor(CopyKind::D2h),
            }
        });
        let nics = matching(machine.nics()).into_iter().map(|(model, ids)| {
            let rates: Vec<f64> = members(&ids)
                .iter()
                .filter_map(|nic| port_rate(machine, nic)?)
                .collect();
            let (ports_up, port_gbit_s) = (
                Some(rates.len()).filter(|&up| up > 0),
                rates.into_iter().reduce(f64::min),
            );
            ExpectedNics {
                model,
                count: Some(ids.len()),
                link: link(&members(&ids)),
                ports_up,
                port_gbit_s,
            }
        });
        Self {
            gpus: gpus.collect(),
            nics: nics.collect(),
            accept: Vec::new(),
        }
    }
}
