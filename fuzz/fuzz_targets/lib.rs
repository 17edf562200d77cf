//! What every target does with the evidence that it has read.

use gputopo::compare::diff::Diff;
use gputopo::compare::fleet::{Fleet, Member};
use gputopo::diagnosis::Diagnosis;
use gputopo::evidence::Evidence;
use gputopo::render::report::{Report, Subject, html, markdown};
use gputopo::rules::policy::Policy;
use gputopo::machine::{Machine, Vertex};
use gputopo::{render, rules};

pub fn compare(diagnosis: Diagnosis) {
    render::diff::text(&Diff::new(&diagnosis, &diagnosis));
    render::fleet::text(&Fleet::new(
        vec![
            Member::new("a1".into(), diagnosis.clone()),
            Member::new("a2".into(), diagnosis),
        ],
        Vec::new(),
    ));
}

/// Judges it and renders it in every way. No output may hold a character that a terminal would act on.
pub fn exercise(evidence: Evidence) {
    let machine = &Machine::new(evidence);
    let diagnosis = rules::diagnose(
        machine,
        &rules::Options {
            policy: Policy::describing(machine),
            jobs: true,
            chosen: None,
        },
    );
    let report = Report::new(
        Subject {
            machine,
            diagnosis: &diagnosis,
        },
        None,
    );
    let last = machine
        .endpoints
        .last()
        .map(|last| Vertex::Endpoint(last.id));
    let outputs = [
        render::doctor::text(machine, &diagnosis),
        render::matrix::Matrix::new(machine, true).text(),
        render::dot::topology(machine),
        html::page(&report),
        markdown::page(&report),
        last.map(|last| render::path::Path::new(machine, Vertex::Endpoint(0), last).text(machine))
            .unwrap_or_default(),
    ];
    assert!(
        !outputs
            .concat()
            .contains(|c: char| c.is_control() && c != '\n')
    );
    compare(diagnosis);
}
