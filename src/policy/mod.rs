//! A site's policy file: the machine that it expects, and the findings that it accepts.

mod acceptance;
mod describe;
mod expected;

use std::io::Read;

use anyhow::{Result, anyhow, bail};
use serde::{Deserialize, Serialize};

pub(crate) use expected::{ExpectedGpus, ExpectedNics, PortState, is_of_model};

use crate::base::{Text, limits};
use crate::machine::{Endpoint, Machine};
use crate::pci::Address;
use acceptance::Acceptance;

/// The machine that a site expects, and the findings that it accepts.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) gpus: Vec<ExpectedGpus>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) nics: Vec<ExpectedNics>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    accept: Vec<Acceptance>,
}

impl Policy {
    /// Reads the TOML of a policy file. `is_rule` says which names may be accepted.
    pub(crate) fn parse(file: impl Read, is_rule: fn(&str) -> bool) -> Result<Self> {
        let mut text = String::new();
        encoding_rs_io::DecodeReaderBytesBuilder::new()
            .encoding(Some(encoding_rs::UTF_8))
            .bom_override(true)
            .build(file.take(limits::DOCUMENT_BYTES as u64 + 1))
            .read_to_string(&mut text)?;
        limits::within(text.len(), limits::DOCUMENT_BYTES, "bytes in a document")?;

        let policy: Self = toml::from_str(&text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            anyhow!("line {}: {}", line_at(&text, offset), error.message())
        })?;
        for entry in &policy.accept {
            let name = entry.rule.get_ref();
            if !is_rule(name) {
                let line = line_at(&text, entry.rule.span().start);
                bail!("line {line}: there is no rule {name:?}; `gputopo explain` lists them");
            }
        }
        Ok(policy)
    }

    /// The policy that a known-good machine just meets, with floors a tenth under its rates.
    pub fn describing(machine: &Machine) -> Self {
        Self {
            gpus: describe::gpus(machine),
            nics: describe::nics(machine),
            accept: Vec::new(),
        }
    }

    /// The site's reason for accepting a finding, if it has one.
    pub(crate) fn acceptance(
        &self,
        machine: &Machine,
        rule: &str,
        culprits: &[Address],
        affected: &[&Endpoint],
    ) -> Option<Text> {
        let entries: Vec<&Acceptance> = self
            .accept
            .iter()
            .filter(|entry| entry.is_for(rule))
            .collect();
        acceptance::reason(&entries, machine, culprits, affected)
    }
}

fn line_at(text: &str, offset: usize) -> usize {
    text.bytes()
        .take(offset)
        .filter(|&byte| byte == b'\n')
        .count()
        + 1
}
