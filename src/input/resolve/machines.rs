//! Tells the machines in the input apart, by name and by hardware.

use super::hardware::Hardware;
use crate::base::Text;
use crate::base::limits::{self, Exceeded};
use crate::input::section::{RunKind, Section, is_same_host};

#[derive(Default)]
pub(super) struct Machine {
    pub name: Option<Text>,
    hardware: Hardware,
}

/// Sections in a row that are taken to be from one machine.
struct Group {
    host: Option<Text>,
    hardware: Hardware,
}

impl Group {
    /// Whether nothing speaks against it. A paste with no name could be from any machine.
    fn could_be_from(&self, machine: &Machine) -> bool {
        if let (Some(host), Some(name)) = (&self.host, &machine.name)
            && !is_same_host(host, name)
        {
            return false;
        }
        !self.hardware.differs_from(&machine.hardware)
    }
}

pub(super) struct Machines {
    /// Never empty.
    list: Vec<Machine>,
    groups: Vec<Group>,
    /// For each section, an index into `groups`.
    group_of: Vec<usize>,
}

impl Machines {
    /// The sections must be in the order of their runs.
    pub(super) fn of(sections: &[&Section]) -> Result<Self, Exceeded> {
        let mut machines = Self {
            list: vec![Machine::default()],
            groups: Vec::new(),
            group_of: Vec::new(),
        };
        // One section is one machine, and a large one is not worth describing.
        if let [only] = sections {
            machines.start_group(only, Hardware::default());
            machines.group_of.push(0);
        } else {
            for run in sections.chunk_by(|a, b| a.run == b.run && a.host == b.host) {
                machines.add_groups(run);
            }
        }
        for index in 0..machines.groups.len() {
            machines.place(index);
            limits::within(machines.list.len(), limits::MACHINES, "machines")?;
        }
        Ok(machines)
    }

    pub(super) fn all(&self) -> &[Machine] {
        &self.list
    }

    /// For each section, whether it could be this machine's.
    pub(super) fn sections_of(&self, machine: &Machine) -> Vec<bool> {
        if self.list.len() == 1 {
            return vec![true; self.group_of.len()];
        }
        let groups = self.groups.iter();
        let is_own: Vec<bool> = groups.map(|group| group.could_be_from(machine)).collect();
        self.group_of.iter().map(|&group| is_own[group]).collect()
    }

    /// What a program collected is one group. A paste goes on to another where the hardware changes.
    fn add_groups(&mut self, run: &[&Section]) {
        for (position, section) in run.iter().enumerate() {
            let hardware = Hardware::of(&section.facts);
            match self.groups.last_mut() {
                Some(group)
                    if position > 0
                        && (section.run.kind == RunKind::Collected
                            || !hardware.differs_from(&group.hardware)) =>
                {
                    group.hardware.add(hardware);
                }
                _ => self.start_group(section, hardware),
            }
            self.group_of.push(self.groups.len() - 1);
        }
    }

    fn start_group(&mut self, first: &Section, hardware: Hardware) {
        let host = first.host.clone();
        self.groups.push(Group { host, hardware });
    }

    /// Gives a group to the first machine that it could be from, or to a new one.
    fn place(&mut self, index: usize) {
        let group = &self.groups[index];
        let known = self
            .list
            .iter()
            .position(|machine| group.could_be_from(machine));
        let position = known.unwrap_or(self.list.len());
        if known.is_none() {
            self.list.push(Machine::default());
        }
        let machine = &mut self.list[position];
        if machine.name.is_none() {
            machine.name = group.host.clone();
        }
        machine.hardware.add(group.hardware.clone());
    }
}
