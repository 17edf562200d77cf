//! Which machines differ from their like. The group is the table of expected values.

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::Serialize;

use super::align::align;
use super::facts::{Aspect, Fact, Facts, Key, Value};
use super::{Change, changes, host_ranges};
use crate::base::{Text, grouped, median, words};
use crate::checks::{Severity, Verdict};
use crate::diagnosis::{Diagnosis, Inventory};
use crate::machine::Role;
use crate::pci::Address;

/// What is kept of each machine.
pub struct Member {
    pub name: Text,
    pub machine: Inventory,
    verdict: Verdict,
    faults: Vec<Fault>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Fault {
    pub rule: Text,
    pub severity: Severity,
    pub devices: Vec<Address>,
    pub message: Text,
}

#[derive(Debug, Serialize)]
pub struct Host {
    pub name: Text,
    pub verdict: Verdict,
    /// Its place in `groups`.
    pub group: usize,
}

#[derive(Debug, Serialize)]
pub struct Group {
    pub hardware: Text,
    pub count: usize,
    pub hosts: String,
}

#[derive(Debug, Serialize)]
pub struct Outlier {
    pub host: Text,
    pub what: Text,
    pub devices: Vec<Address>,
    pub worse: bool,
}

/// One cause, with all hosts that have it.
#[derive(Debug, Serialize)]
pub struct Cause {
    pub hosts: String,
    pub count: usize,
    /// The rule that fires on these hosts, if one does.
    pub rule: Option<Text>,
    pub severity: Option<Severity>,
    pub what: Text,
}

#[derive(Debug, Serialize)]
pub struct Unreadable {
    pub file: Text,
    pub why: Text,
}

#[derive(Debug, Default, Serialize)]
pub struct Fleet {
    pub hosts: Vec<Host>,
    pub outliers: Vec<Outlier>,
    pub groups: Vec<Group>,
    pub causes: Vec<Cause>,
    pub unreadable: Vec<Unreadable>,
}

impl Member {
    pub fn new(name: Text, diagnosis: Diagnosis) -> Self {
        let counted = diagnosis
            .findings
            .into_iter()
            .filter(|finding| finding.counts());
        let faults = counted.map(|at| Fault {
            rule: at.rule,
            severity: at.severity,
            devices: at.devices,
            message: at.message,
        });
        Self {
            name,
            verdict: diagnosis.verdict,
            faults: faults.collect(),
            machine: diagnosis.machine,
        }
    }

    /// The model that most of its GPUs are, by ID where that is known.
    fn gpu_model(&self) -> Option<(&Text, &Text)> {
        let gpus = self
            .machine
            .devices
            .iter()
            .filter(|device| device.role == Role::Gpu);
        commonest(
            gpus.filter_map(|gpu| {
                gpu.ids
                    .as_ref()
                    .or(gpu.model.as_ref())
                    .zip(gpu.model.as_ref())
            }),
            |model| model.0,
        )
    }
}

fn commonest<T, K: Ord>(items: impl IntoIterator<Item = T>, key: impl Fn(&T) -> K) -> Option<T> {
    grouped(items, key)
        .into_iter()
        .rev()
        .max_by_key(Vec::len)?
        .into_iter()
        .next()
}

/// Groups by product and GPU model. A machine that lacks one of the two joins the largest group that has the other.
fn like_hardware(members: Vec<Member>) -> Vec<Vec<Member>> {
    type Kind = (Option<Text>, Option<Text>);
    let kind = |member: &Member| -> Kind {
        (
            member.machine.product.clone(),
            member.gpu_model().map(|model| model.0.clone()),
        )
    };
    let mut groups = grouped(members, kind);
    groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
    let mut merged: Vec<(Kind, Vec<Member>)> = Vec::new();
    for group in groups {
        let own = kind(&group[0]);
        let fits = |other: &Kind| {
            let (same_product, same_model) = (
                own.0.is_some() && own.0 == other.0,
                own.1.is_some() && own.1 == other.1,
            );
            (same_product && own.1.is_none())
                || (same_model && (own.0.is_none() || other.0.is_none()))
                || (own == (None, None) && other.0.is_none())
        };
        match merged.iter_mut().find(|(other, _)| fits(other)) {
            Some((_, larger)) => larger.extend(group),
            None => merged.push((own, group)),
        }
    }
    merged.into_iter().map(|(_, group)| group).collect()
}

/// Every value of one fact in a group.
#[derive(Default)]
struct Votes {
    values: Vec<(Fact, usize)>,
    rates: Vec<f64>,
}

impl Votes {
    fn cast(&mut self, fact: Fact, count: usize) {
        let is_same = |known: &Fact| {
            matches!(fact.value, Value::Rate(..)) || known.value.worsens_to(&fact.value).is_none()
        };
        match self.values.iter_mut().find(|(known, _)| is_same(known)) {
            Some((_, votes)) => *votes += count,
            None => self.values.push((fact, count)),
        }
    }

    /// Of values with as many votes, the better one wins.
    fn winner(self) -> Option<Fact> {
        let is_beaten = |a: &(Fact, usize), b: &(Fact, usize)| {
            b.1 > a.1 || (b.1 == a.1 && b.0.value.worsens_to(&a.0.value) == Some(true))
        };
        let (mut fact, _) = self
            .values
            .into_iter()
            .reduce(|a, b| if is_beaten(&a, &b) { b } else { a })?;
        if let Value::Rate(_, gb_s) = &mut fact.value {
            *gb_s = median(self.rates)?;
        }
        Some(fact)
    }
}

/// The machine that the group mostly is.
fn consensus(group: &[Member]) -> Facts {
    type Tally = BTreeMap<Key, Votes>;
    let count = |mut tally: Tally, member: &Member| {
        for (key, fact) in Facts::of(&member.machine, false).items {
            let votes = tally.entry(key).or_default();
            if let Value::Rate(_, gb_s) = fact.value {
                votes.rates.push(gb_s);
            }
            votes.cast(fact, 1);
        }
        tally
    };
    let merge = |mut all: Tally, part: Tally| {
        for (key, theirs) in part {
            let ours = all.entry(key).or_default();
            ours.rates.extend(theirs.rates);
            theirs
                .values
                .into_iter()
                .for_each(|(fact, count)| ours.cast(fact, count));
        }
        all
    };
    let tally = group
        .par_iter()
        .with_min_len(64)
        .fold(Tally::new, count)
        .reduce(Tally::new, merge);
    let complete = group
        .iter()
        .filter(|member| member.machine.complete)
        .count();
    let is_usual = |key: &Key, votes: &Votes| match key.1 {
        Aspect::Model(role) => {
            2 * votes.values.iter().map(|value| value.1).sum::<usize>()
                >= if role == Role::Gpu {
                    group.len()
                } else {
                    complete
                }
        }
        _ => true,
    };
    let usual = tally
        .into_iter()
        .filter(|(key, votes)| is_usual(key, votes));
    Facts {
        items: usual
            .filter_map(|(key, votes)| Some((key, votes.winner()?)))
            .collect(),
        complete: complete > 0,
        has_drivers_list: true,
    }
}

/// A rate that a link explains is that link's difference, and one that is better than usual is nobody's problem.
fn differences(usual: &Facts, member: &Member) -> Vec<Change> {
    let all = changes(usual, &Facts::of(&member.machine, false));
    all.into_iter()
        .filter(|change| {
            change
                .explained
                .is_none_or(|explained| change.worse && !explained)
        })
        .collect()
}

impl Fleet {
    pub fn new(mut members: Vec<Member>, unreadable: Vec<Unreadable>) -> Self {
        members.sort_by(|a, b| a.name.cmp(&b.name));
        let mut fleet = Self {
            unreadable,
            ..Self::default()
        };
        like_hardware(members)
            .into_iter()
            .for_each(|group| fleet.add_group(group));
        fleet.hosts.sort_by(|a, b| a.name.cmp(&b.name));
        fleet
            .causes
            .sort_by_key(|cause| std::cmp::Reverse(cause.severity));
        fleet
    }

    fn add_group(&mut self, mut group: Vec<Member>) {
        let Some(typical) = commonest(&group, |member| {
            (&member.machine.root_buses, member.machine.devices.len())
        }) else {
            return;
        };
        let gpus = typical
            .machine
            .devices
            .iter()
            .filter(|device| device.role == Role::Gpu)
            .count();
        let gpus = typical
            .gpu_model()
            .map_or(words::counted(gpus, "GPU"), |(_, name)| {
                format!("{gpus} x {name}")
            });
        let hardware = typical
            .machine
            .product
            .as_ref()
            .map_or(gpus.clone(), |product| format!("{product}, {gpus}"));
        let reference = typical.machine.clone();
        group
            .par_iter_mut()
            .for_each(|member| align(&mut member.machine, &reference));
        let usual = consensus(&group);
        let differing: Vec<Vec<Change>> = group
            .par_iter()
            .map(|member| differences(&usual, member))
            .collect();

        let (mut changes, mut other_faults) = (Vec::new(), Vec::new());
        for (member, differences) in group.iter().zip(&differing) {
            self.hosts.push(Host {
                name: member.name.clone(),
                verdict: member.verdict,
                group: self.groups.len(),
            });
            let is_about = |fault: &Fault, change: &Change| {
                change.worse
                    && change
                        .devices
                        .iter()
                        .any(|device| fault.devices.contains(device))
            };
            for change in differences {
                let what = format!(
                    "{}: {}, where its peers have {}",
                    change.what, change.after, change.before
                )
                .into();
                self.outliers.push(Outlier {
                    host: member.name.clone(),
                    what,
                    devices: change.devices.clone(),
                    worse: change.worse,
                });
                changes.push((
                    member,
                    change,
                    member.faults.iter().find(|fault| is_about(fault, change)),
                ));
            }
            let is_told = |fault: &&Fault| {
                changes
                    .iter()
                    .rev()
                    .take(differences.len())
                    .any(|entry| entry.2.is_some_and(|told| std::ptr::eq(told, *fault)))
            };
            other_faults.extend(
                member
                    .faults
                    .iter()
                    .filter(|fault| !is_told(fault))
                    .map(|fault| (member, fault)),
            );
        }
        let cause = |members: Vec<&Member>, fault: Option<&Fault>, what: String| Cause {
            hosts: host_ranges::fold(members.iter().map(|member| &*member.name)),
            count: members.len(),
            rule: fault.map(|fault| fault.rule.clone()),
            severity: fault.map(|fault| fault.severity),
            what: what.into(),
        };
        // Rates differ a little from host to host, and are one cause all the same.
        for same in grouped(changes, |(_, change, fault)| {
            (
                &change.what,
                change.explained.is_none().then_some(&change.after),
                fault.map(|at| &at.rule),
            )
        }) {
            let (_, change, fault) = same[0];
            let about = if same.iter().all(|entry| entry.1.after == change.after) {
                ""
            } else {
                "about "
            };
            let what = format!(
                "{}: {about}{}, where peers have {}",
                change.what, change.after, change.before
            );
            self.causes.push(cause(
                same.iter().map(|entry| entry.0).collect(),
                fault,
                what,
            ));
        }
        for same in grouped(other_faults, |(_, fault)| {
            (
                &fault.rule,
                &fault.devices,
                fault.devices.is_empty().then_some(&fault.message),
            )
        }) {
            self.causes.push(cause(
                same.iter().map(|entry| entry.0).collect(),
                Some(same[0].1),
                same[0].1.message.to_string(),
            ));
        }
        self.groups.push(Group {
            hardware: hardware.into(),
            count: group.len(),
            hosts: host_ranges::fold(group.iter().map(|member| &*member.name)),
        });
    }

    pub fn hosts_with(&self, verdict: Verdict) -> String {
        host_ranges::fold(
            self.hosts
                .iter()
                .filter(|host| host.verdict == verdict)
                .map(|host| &*host.name),
        )
    }
}
