//! Prometheus's text format.

use std::collections::BTreeMap;
use std::fmt::{self, Display};

const PREFIX: &str = "gputopo_";

/// A metric, apart from its labels and values. Metrics sort by name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Metric {
    name: &'static str,
    kind: &'static str,
    help: &'static str,
}

pub(super) const fn gauge(name: &'static str, help: &'static str) -> Metric {
    Metric {
        name,
        kind: "gauge",
        help,
    }
}

pub(super) const fn counter(name: &'static str, help: &'static str) -> Metric {
    Metric {
        name,
        kind: "counter",
        help,
    }
}

/// What tells one series of a metric from the others. Each pair is `name="value"`, escaped.
#[derive(Clone, Default)]
pub(super) struct Labels(Vec<String>);

impl Labels {
    pub(super) const NONE: Self = Self(Vec::new());

    pub(super) fn of(name: &'static str, value: impl Display) -> Self {
        Self::NONE.and(name, value)
    }

    pub(super) fn and(mut self, name: &'static str, value: impl Display) -> Self {
        let value = value
            .to_string()
            .replace('\\', r"\\")
            .replace('"', r#"\""#)
            .replace('\n', r"\n");
        self.0.push(format!(r#"{name}="{value}""#));
        self
    }
}

impl Display for Labels {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() {
            return Ok(());
        }
        write!(f, "{{{}}}", self.0.join(","))
    }
}

/// Each metric that has a series, with its values by their labels.
#[derive(Default)]
pub(super) struct Exposition(BTreeMap<Metric, BTreeMap<String, f64>>);

impl Exposition {
    /// A series that is set twice keeps its larger value, since a scraper refuses a repeated one.
    pub(super) fn set(&mut self, metric: Metric, labels: &Labels, value: impl Into<f64>) {
        let value = value.into();
        let series = self.0.entry(metric).or_default();
        let kept = series.entry(labels.to_string()).or_insert(value);
        *kept = kept.max(value);
    }
}

impl Display for Exposition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (Metric { name, kind, help }, series) in &self.0 {
            writeln!(f, "# HELP {PREFIX}{name} {help}")?;
            writeln!(f, "# TYPE {PREFIX}{name} {kind}")?;
            for (labels, value) in series {
                writeln!(f, "{PREFIX}{name}{labels} {value}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_stays_text() {
        let labels = Labels::of("model", "a\"} 1\n\\").and("gpu", 0);
        assert_eq!(labels.to_string(), r#"{model="a\"} 1\n\\",gpu="0"}"#);
    }

    #[test]
    fn a_series_is_given_once_with_its_largest_value() {
        let mut exposition = Exposition::default();
        for value in [2, 3, 1] {
            exposition.set(counter("a_total", "Help."), &Labels::NONE, value);
        }
        assert_eq!(
            exposition.to_string(),
            "# HELP gputopo_a_total Help.\n# TYPE gputopo_a_total counter\ngputopo_a_total 3\n"
        );
    }
}
