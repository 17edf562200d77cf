//! Tells the machines in the input apart, by name and by hardware.

use std::collections::BTreeMap;

use super::hardware::Hardware;
use crate::base::Text;
use crate::base::limits::{self, Exceeded};
use crate::input::section::{RunKind, Section, is_same_host};

#[derive(Default)]
pub(super) struct Machine {
    pub name: Option<Text>,
    /// The number of its first collected run, whose hardware stands for the machine's.
    collected_run: Option<usize>,
}

pub(super) struct Machines {
    /// Never empty.
    list: Vec<Machine>,
    /// What each collected run shows, by its number.
    hardware: BTreeMap<usize, Hardware>,
}

impl Machines {
    pub(super) fn of(sections: &[Section]) -> Result<Self, Exceeded> {
        let mut machines = Self {
            list: vec![Machine::default()],
            hardware: hardware_by_run(sections),
        };
        let mut in_order: Vec<&Section> = sections.iter().collect();
        in_order.sort_by_key(|section| section.run.number);
        in_order.dedup_by(|a, b| a.run == b.run && a.host == b.host);
        for section in in_order {
            machines.add(section);
            limits::within(machines.list.len(), limits::MACHINES, "machines")?;
        }
        Ok(machines)
    }

    pub(super) fn all(&self) -> &[Machine] {
        &self.list
    }

    /// Whether nothing speaks against it. A paste with no name could be from any machine.
    pub(super) fn could_be_from(&self, section: &Section, machine: &Machine) -> bool {
        if let (Some(host), Some(name)) = (&section.host, &machine.name)
            && !is_same_host(host, name)
        {
            return false;
        }
        match machine.collected_run {
            Some(run) if run != section.run.number => {
                !self.hardware_differs(run, section.run.number)
            }
            _ => true,
        }
    }

    fn hardware_differs(&self, first_run: usize, second_run: usize) -> bool {
        match (
            self.hardware.get(&first_run),
            self.hardware.get(&second_run),
        ) {
            (Some(first), Some(second)) => first.differs_from(second),
            _ => false,
        }
    }

    fn add(&mut self, section: &Section) {
        let mut known = self.list.iter();
        let index = match known.position(|machine| self.could_be_from(section, machine)) {
            Some(index) => index,
            None => {
                self.list.push(Machine::default());
                self.list.len() - 1
            }
        };
        let machine = &mut self.list[index];
        if machine.name.is_none() {
            machine.name = section.host.clone();
        }
        if section.run.kind == RunKind::Collected {
            machine.collected_run.get_or_insert(section.run.number);
        }
    }
}

/// Empty unless there are two collected runs to compare.
fn hardware_by_run(sections: &[Section]) -> BTreeMap<usize, Hardware> {
    let mut runs: BTreeMap<usize, Vec<&Section>> = BTreeMap::new();
    for section in sections {
        if section.run.kind == RunKind::Collected {
            runs.entry(section.run.number).or_default().push(section);
        }
    }
    if runs.len() < 2 {
        return BTreeMap::new();
    }
    runs.into_iter()
        .map(|(number, sections)| (number, Hardware::of(&sections)))
        .collect()
}
