//! `doctor`'s JSON, and assertions on it.

use serde_json::Value;

use super::{assert_says, items};

#[derive(Debug)]
pub struct Report {
    pub json: Value,
}

impl Report {
    #[track_caller]
    pub fn is(&self, verdict: &str) -> &Self {
        let Self { json } = self;
        assert_eq!(
            json["verdict"], verdict,
            "findings: {:#}\nunchecked: {:#}",
            json["findings"], json["unchecked"]
        );
        self
    }

    /// Asserts that it has these [alarms](Self::alarms), in this order, and no others.
    #[track_caller]
    pub fn raises(&self, alarms: &[&str]) -> &Self {
        assert_eq!(self.alarms(), alarms, "{:#}", self.json["findings"]);
        self
    }

    /// In any field of the rule's first finding.
    #[track_caller]
    pub fn finding_says(&self, rule: &str, phrase: &str) -> &Self {
        assert_says(&self.finding(rule).to_string(), phrase);
        self
    }

    #[track_caller]
    pub fn leaves_unchecked(&self, phrase: &str) -> &Self {
        assert_says(&self.json["unchecked"].to_string(), phrase);
        self
    }

    pub fn findings(&self) -> &[Value] {
        items(&self.json["findings"])
    }

    /// Warnings and errors, as "severity rule".
    pub fn alarms(&self) -> Vec<String> {
        let mut alarms = Vec::new();
        for finding in self.findings() {
            let severity = finding["severity"].as_str().unwrap();
            let rule = finding["rule"].as_str().unwrap();
            if severity != "note" {
                alarms.push(format!("{severity} {rule}"));
            }
        }
        alarms
    }

    pub fn has(&self, rule: &str) -> bool {
        self.find(rule).is_some()
    }

    /// The rule's first finding, which must exist.
    #[track_caller]
    pub fn finding(&self, rule: &str) -> &Value {
        let Some(finding) = self.find(rule) else {
            panic!("no {rule} in {:#}", self.json["findings"]);
        };
        finding
    }

    fn find(&self, rule: &str) -> Option<&Value> {
        self.findings()
            .iter()
            .find(|finding| finding["rule"] == rule)
    }

    /// The GB/s of those of a GPU's measurements that have all of the given fields.
    pub fn rates(&self, gpu: usize, fields: Value) -> Vec<f64> {
        self.measurements(gpu)
            .iter()
            .filter(|measurement| has_fields(measurement, &fields))
            .map(|measurement| measurement["gb_s"].as_f64().unwrap())
            .collect()
    }

    /// The GPUs that have any measurement.
    pub fn measured(&self) -> Vec<usize> {
        let gpus = 0..items(&self.json["gpus"]).len();
        gpus.filter(|&gpu| !self.measurements(gpu).is_empty())
            .collect()
    }

    fn measurements(&self, gpu: usize) -> &[Value] {
        items(&self.json["gpus"][gpu]["measurements"])
    }
}

fn has_fields(object: &Value, fields: &Value) -> bool {
    let fields = fields.as_object().unwrap();
    fields.iter().all(|(key, value)| object[key] == *value)
}
