//! What a baseboard expects with no policy: four or eight modules, numbered without a gap.

use crate::base::{IdSet, words};
use crate::checks::{Blame, Checks, Context, Finding, Scope, Severity, Subject, Wording};
use crate::machine::Machine;
use crate::vendor::Form;

struct MissingModules(IdSet);

impl<'a> Finding<'a> for MissingModules {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Warning, Scope::Hardware, [])
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let modules = words::numbered("module", self.0.iter().copied());
        Wording {
            message: format!("the baseboard shows no GPU as {modules}"),
            cost: "A GPU is missing from the bus.".into(),
            fix:
                "Save a capture, cut the power fully, and open a case with the vendor if it stays \
                away."
                    .into(),
            confirm: "nvidia-smi -q | grep -i 'module id'".into(),
            ..Wording::default()
        }
    }
}

pub(super) fn check(machine: &Machine, checks: &mut Checks) {
    let Some(present) = module_ids(machine) else {
        return;
    };
    // A guest or a container may be given any of the modules, but hardly just seven.
    let sees_whole_board = !machine.is_guest && (machine.evidence.complete || present.len() == 7);
    if !sees_whole_board || present.len() < 3 {
        return;
    }
    let places = if present.iter().all(|&id| id <= 4) {
        4
    } else {
        8
    };
    let missing: IdSet = (1..=places).filter(|id| !present.contains(id)).collect();
    if missing.is_empty() {
        checks.verified(
            Subject::Machine,
            format!("all {places} modules of the baseboard are there"),
        );
    } else {
        checks.found(MissingModules(missing));
    }
}

/// `None` unless every GPU is a module with an ID of its own on one board.
fn module_ids(machine: &Machine) -> Option<IdSet> {
    let mut ids = Vec::new();
    for gpu in machine.gpus() {
        let id = gpu.record.module_id?;
        if gpu.model.form != Form::Module || id > 8 || ids.contains(&id) {
            return None;
        }
        ids.push(id);
    }
    Some(ids.into_iter().collect())
}
