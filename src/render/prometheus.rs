//! The diagnosis in Prometheus's text format, for node_exporter's textfile collector.

use std::collections::BTreeMap;

use crate::base::words;
use crate::checks::{Severity, Verdict};
use crate::diagnosis::{CheckResult, Diagnosis, LinkSummary};
use crate::evidence::Company;
use crate::pci::Link;

#[derive(Default)]
struct Metrics {
    /// By name: the help and each series. A series that is set twice keeps its larger value.
    families: BTreeMap<&'static str, (&'static str, BTreeMap<String, f64>)>,
}

impl Metrics {
    fn set(
        &mut self,
        name: &'static str,
        help: &'static str,
        labels: &[(&str, &dyn ToString)],
        value: impl Into<Option<f64>>,
    ) {
        let Some(value) = value.into() else { return };
        let label = |(key, value): &(&str, &dyn ToString)| {
            format!(
                "{key}=\"{}\"",
                value.to_string().replace('\\', "\\\\").replace('"', "\\\"")
            )
        };
        let labels = if labels.is_empty() {
            String::new()
        } else {
            format!("{{{}}}", words::joined(labels.iter().map(label), ","))
        };
        let series = self
            .families
            .entry(name)
            .or_insert((help, BTreeMap::new()))
            .1
            .entry(labels)
            .or_insert(value);
        *series = series.max(value);
    }

    fn add_link(&mut self, link: &LinkSummary) {
        let ends: &[(&str, &dyn ToString)] =
            &[("port", &or_empty(link.port)), ("device", &link.device)];
        let best = link
            .port_supports
            .zip(link.device_supports)
            .map(|(port, device)| port.common(device))
            .filter(|_| link.working.is_some());
        let (width, generation) = (
            |link: Link| f64::from(link.width),
            |link: Link| f64::from(link.generation),
        );
        self.set(
            "link_width_lanes",
            "A link's width under load.",
            ends,
            link.working.map(width),
        );
        self.set(
            "link_generation",
            "A link's PCIe generation. Absent while it idles.",
            ends,
            link.working.filter(|_| !link.idle).map(generation),
        );
        self.set(
            "link_supported_width_lanes",
            "The width that both ends support.",
            ends,
            best.map(width),
        );
        self.set(
            "link_supported_generation",
            "The generation that both ends support.",
            ends,
            best.map(generation),
        );
        self.set(
            "link_aer_errors_total",
            "AER errors on both ends since boot.",
            ends,
            link.aer_errors.map(|count| count as f64),
        );
    }

    fn text(&self) -> String {
        let family = |(name, (help, series)): (&&str, &(&str, BTreeMap<String, f64>))| {
            let kind = if name.ends_with("_total") {
                "counter"
            } else {
                "gauge"
            };
            let series: String = series
                .iter()
                .map(|(labels, value)| format!("gputopo_{name}{labels} {value}\n"))
                .collect();
            format!("# HELP gputopo_{name} {help}\n# TYPE gputopo_{name} {kind}\n{series}")
        };
        self.families.iter().map(family).collect()
    }
}

fn or_empty(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

pub fn text(diagnosis: &Diagnosis, now: jiff::Timestamp) -> String {
    let (mut metrics, machine) = (Metrics::default(), &diagnosis.machine);
    let time = machine
        .time
        .as_deref()
        .and_then(|time| time.parse().ok())
        .unwrap_or(now);
    metrics.set(
        "last_run_timestamp_seconds",
        "When the machine was looked at.",
        &[],
        time.as_second() as f64,
    );
    metrics.set("gpus", "GPUs on the bus.", &[], diagnosis.gpus.len() as f64);
    metrics.set(
        "unchecked",
        "Things that could not be checked.",
        &[],
        diagnosis.unchecked.len() as f64,
    );
    for verdict in Verdict::ALL {
        metrics.set(
            "verdict",
            "1 for the verdict of the last run.",
            &[("verdict", &verdict.name())],
            f64::from(verdict == diagnosis.verdict),
        );
    }
    for severity in Severity::ALL {
        metrics.set(
            "findings",
            "Findings that are not accepted.",
            &[("severity", &severity.name())],
            diagnosis.count(severity) as f64,
        );
    }
    for result in CheckResult::ALL {
        let count = diagnosis
            .checks
            .iter()
            .filter(|check| check.result == result)
            .count();
        metrics.set(
            "checks",
            "Checks, by their result.",
            &[("result", &result.name())],
            count as f64,
        );
    }
    for finding in &diagnosis.findings {
        let (devices, gpus) = (
            words::joined(&finding.devices, ","),
            words::joined(&finding.gpus, ","),
        );
        let labels: &[(&str, &dyn ToString)] = &[
            ("rule", &finding.rule),
            ("severity", &finding.severity.name()),
            ("devices", &devices),
            ("gpus", &gpus),
            ("accepted", &finding.accepted.is_some()),
        ];
        metrics.set("finding", "1 for each finding.", labels, 1.0);
    }
    machine.links.iter().for_each(|link| metrics.add_link(link));
    for (gpu, device) in diagnosis.gpus.iter().zip(&machine.devices) {
        let own: [(&str, &dyn ToString); 2] =
            [("gpu", &gpu.index), ("address", &or_empty(gpu.address))];
        let bytes = |gb_s: f64| (gb_s * 1e9).round();
        metrics.set(
            "gpu_info",
            "A GPU's model and NUMA node.",
            &[
                own[0],
                own[1],
                ("model", &or_empty(gpu.name.as_ref())),
                ("numa_node", &or_empty(gpu.numa_node)),
            ],
            1.0,
        );
        metrics.set(
            "gpu_ceiling_bytes_per_second",
            "The line rate of a GPU's slowest hop.",
            &own,
            gpu.ceiling_gb_s.map(bytes),
        );
        metrics.set(
            "gpu_replays_total",
            "PCIe replays since the GPU's reset.",
            &own,
            device.replays.map(|count| count as f64),
        );
        for figure in gpu.measurements.iter().filter(|at| {
            at.company == Company::Alone && at.contended.is_none() && at.peer.is_none()
        }) {
            let kind = serde_json::json!(figure.kind);
            let labels = [
                own[0],
                own[1],
                ("kind", &or_empty(kind.as_str())),
                ("memory", &figure.memory),
                ("host_node", &or_empty(figure.host_node)),
            ];
            metrics.set(
                "copy_bytes_per_second",
                "A measured copy rate.",
                &labels,
                bytes(figure.gb_s),
            );
        }
    }
    metrics.text()
}
