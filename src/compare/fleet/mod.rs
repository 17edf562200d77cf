//! Which machines differ from their like. The group is the table of expected values.

mod causes;
mod consensus;
mod hardware;
mod host_ranges;
mod member;

use std::cmp::Reverse;

use rayon::prelude::*;
use serde::Serialize;

use super::align::align;
use super::difference::{Difference, differences};
use super::facts::Facts;
use crate::base::Text;
use crate::checks::Verdict;
use crate::pci::Address;
use causes::Compared;
pub(crate) use causes::{Cause, Doubt};
pub(crate) use member::Member;

#[derive(Debug, Default, Serialize)]
pub(crate) struct Fleet {
    pub hosts: Vec<Host>,
    pub outliers: Vec<Outlier>,
    pub groups: Vec<Group>,
    /// The most severe first.
    pub causes: Vec<Cause>,
    pub inconclusive: Vec<Doubt>,
    pub unreadable: Vec<Unreadable>,
}

#[derive(Debug, Serialize)]
pub(crate) struct Host {
    pub name: Text,
    pub verdict: Verdict,
    /// Its place in `groups`.
    pub group: usize,
}

/// One way in which one host differs from most of its group.
#[derive(Debug, Serialize)]
pub(crate) struct Outlier {
    pub host: Text,
    pub what: Text,
    pub devices: Vec<Address>,
    pub worse: bool,
}

/// Machines of like hardware.
#[derive(Debug, Serialize)]
pub(crate) struct Group {
    pub hardware: Text,
    pub count: usize,
    pub hosts: String,
}

#[derive(Debug, Serialize)]
pub(crate) struct Unreadable {
    pub file: Text,
    pub why: Text,
}

impl Fleet {
    pub(crate) fn new(mut members: Vec<Member>, unreadable: Vec<Unreadable>) -> Self {
        members.sort_by(|a, b| a.name.cmp(&b.name));
        let mut fleet = Self {
            inconclusive: causes::doubts(&members),
            unreadable,
            ..Self::default()
        };
        for group in hardware::like_groups(members) {
            fleet.add_group(group);
        }
        fleet.hosts.sort_by(|a, b| a.name.cmp(&b.name));
        fleet.causes.sort_by_key(|cause| Reverse(cause.severity));
        fleet
    }

    /// The number of hosts with this verdict.
    pub(crate) fn count(&self, verdict: Verdict) -> usize {
        self.hosts
            .iter()
            .filter(|host| host.verdict == verdict)
            .count()
    }

    fn add_group(&mut self, mut members: Vec<Member>) {
        let Some(typical) = hardware::typical(&members).cloned() else {
            return;
        };
        members
            .par_iter_mut()
            .for_each(|member| align(&mut member.machine, &typical));
        let usual = consensus::of(&members);
        let compared: Vec<Compared> = members
            .par_iter()
            .map(|member| Compared {
                member,
                differences: oddities(&usual, member),
            })
            .collect();

        for host in &compared {
            self.add_host(host);
        }
        self.causes.extend(causes::in_group(&compared));
        self.groups.push(Group {
            hardware: hardware::describe(&typical).into(),
            count: members.len(),
            hosts: host_ranges::fold(members.iter().map(|member| &*member.name)),
        });
    }

    /// It belongs to the group that is added next.
    fn add_host(&mut self, host: &Compared) {
        let name = &host.member.name;
        self.hosts.push(Host {
            name: name.clone(),
            verdict: host.member.verdict,
            group: self.groups.len(),
        });
        for difference in &host.differences {
            let Difference {
                what,
                found,
                reference,
                ..
            } = difference;
            self.outliers.push(Outlier {
                host: name.clone(),
                what: format!("{what}: {found}, where its peers have {reference}").into(),
                devices: difference.part.addresses.clone(),
                worse: difference.is_worse,
            });
        }
    }
}

/// A rate that a link explains is that link's difference, and a better one is nobody's problem.
fn oddities(usual: &Facts, member: &Member) -> Vec<Difference> {
    let mut all = differences(usual, &Facts::of(&member.machine));
    all.retain(|difference| !difference.aspect.is_rate() || difference.is_unexplained_slowdown());
    all
}
