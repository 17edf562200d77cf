//! One machine from one path, as `diff` and `fleet` take it: evidence, or `doctor`'s JSON.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::checks::Options;
use crate::diagnosis::{Diagnosis, SCHEMA, diagnose};
use crate::input::{Inputs, Privacy};
use crate::machine::Machine;

/// An error's outermost context is the path, and the rest of its chain is the cause.
pub(super) fn read_diagnosis(path: &Path) -> Result<Diagnosis> {
    let inputs = Inputs::read(&[path.to_owned()], Privacy::Named)?;
    diagnosis_of(inputs).with_context(|| path.display().to_string())
}

fn diagnosis_of(inputs: Inputs) -> Result<Diagnosis> {
    if let Some(json) = &inputs.saved_diagnosis {
        return parse(json);
    }
    let machine = Machine::from_inputs(inputs, None)?;
    Ok(diagnose(&machine, &Options::default()))
}

fn parse(json: &str) -> Result<Diagnosis> {
    let diagnosis: Diagnosis =
        serde_json::from_str(json).context("doctor's JSON is damaged or cut short")?;
    ensure!(
        diagnosis.schema <= SCHEMA,
        "doctor's JSON is from a newer gputopo"
    );
    Ok(diagnosis)
}
