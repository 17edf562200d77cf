//! The words for what a pass covers, alike in the last line and in the report.

use crate::base::words;
use crate::checks::Topic;
use crate::diagnosis::Diagnosis;

/// Each is a list such as "links, copies of GPUs 0-5", or `None` if it would be empty.
pub(super) struct Topics {
    pub verified: Option<String>,
    pub unverified: Option<String>,
    pub unmeasured: Option<String>,
}

impl Topics {
    pub(super) fn of(diagnosis: &Diagnosis) -> Self {
        let mut verified = Names::new(diagnosis);
        let mut unverified = Names::new(diagnosis);
        let mut unmeasured = Names::new(diagnosis);
        for coverage in &diagnosis.coverage {
            if coverage.topic == Topic::NicPorts {
                let states = [
                    &coverage.verified,
                    &coverage.failed,
                    &coverage.unverified,
                    &coverage.unmeasured,
                ];
                let all = states.iter().map(|nics| nics.len()).sum();
                verified.add_ports(coverage.verified.len(), all);
                unverified.add_ports(coverage.unverified.len(), all);
                unmeasured.add_ports(coverage.unmeasured.len(), all);
                continue;
            }
            let topic = coverage.topic.name();
            verified.add(topic, &coverage.verified);
            verified.add("H2D copies", &coverage.only_h2d);
            verified.add("D2H copies", &coverage.only_d2h);
            unverified.add(topic, &coverage.unverified);
            unmeasured.add(topic, &coverage.unmeasured);
            unmeasured.add("D2H", &coverage.only_h2d);
            unmeasured.add("H2D", &coverage.only_d2h);
        }
        Self {
            verified: verified.joined(),
            unverified: unverified.joined(),
            unmeasured: unmeasured.joined(),
        }
    }
}

struct Names {
    gpus_in_machine: usize,
    names: Vec<String>,
}

impl Names {
    fn new(diagnosis: &Diagnosis) -> Self {
        Self {
            gpus_in_machine: diagnosis.gpus.len(),
            names: Vec::new(),
        }
    }

    /// The GPUs are named unless they are all of the machine's.
    fn add(&mut self, topic: &str, gpus: &[u32]) {
        if gpus.is_empty() {
            return;
        }
        if gpus.len() == self.gpus_in_machine {
            self.names.push(topic.to_owned());
        } else {
            let gpus = words::numbered("GPU", gpus.iter().copied());
            self.names.push(format!("{topic} of {gpus}"));
        }
    }

    /// NICs are counted, since nobody knows them by number.
    fn add_ports(&mut self, nics: usize, all: usize) {
        if nics == all {
            self.names.push(Topic::NicPorts.name().to_owned());
        } else if nics > 0 {
            self.names
                .push(format!("ports of {}", words::counted(nics, "NIC")));
        }
    }

    fn joined(self) -> Option<String> {
        if self.names.is_empty() {
            None
        } else {
            Some(self.names.join(", "))
        }
    }
}
