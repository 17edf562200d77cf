//! All of a machine's NVLinks as one line of text, or one bar of the picture.

use std::collections::BTreeSet;

use colored::Colorize;

use super::canvas::{Canvas, Font, Point, Rectangle};
use crate::base::{grouped, words};
use crate::evidence::HealthSummary;
use crate::machine::{Endpoint, EndpointId, Machine, labels};

const ROW_HEIGHT: usize = 18;
const PADDING: usize = 10;
const RADIUS: usize = 6;

#[derive(Clone)]
pub(super) struct FabricSummary {
    title: &'static str,
    /// "GPUs 0-7, 18 links each".
    groups: Vec<String>,
    /// The GPUs that read below the others on one switch, or call it unhealthy.
    exceptions: Vec<String>,
}

struct Member<'a> {
    gpu: &'a Endpoint,
    links: u32,
}

impl FabricSummary {
    /// `None` if the evidence shows no link, nor a board that lacks them.
    pub(super) fn new(machine: &Machine) -> Option<Self> {
        let members = members(machine);
        if members.len() < 2 {
            return None;
        }
        let peer_links = &machine.peer_links;
        let is_switched = members.iter().any(|one| peer_links.is_switched(one.gpu));
        let most = members.iter().map(|one| one.links).max()?;
        let mut summary = Self {
            title: if is_switched {
                "NVLink fabric"
            } else {
                "NVLink"
            },
            groups: Vec::new(),
            exceptions: unhealthy(machine).into_iter().collect(),
        };
        for alike in grouped(members, |one| (island(machine, one.gpu), one.links)) {
            if is_switched && alike[0].links < most {
                summary.exceptions.push(phrase(&alike));
            } else {
                summary.groups.push(phrase(&alike));
            }
        }
        Some(summary)
    }

    pub(super) fn plain_line(&self) -> String {
        self.line(self.exceptions.clone())
    }

    pub(super) fn coloured_line(&self) -> String {
        let exceptions = self.exceptions.iter();
        self.line(
            exceptions
                .map(|text| text.red().bold().to_string())
                .collect(),
        )
    }

    fn line(&self, exceptions: Vec<String>) -> String {
        let phrases = self.groups.iter().chain(&exceptions);
        format!("{}: {}\n", self.title, words::joined(phrases, "; "))
    }

    pub(super) fn height(&self) -> usize {
        self.groups.len().max(self.exceptions.len()) * ROW_HEIGHT + 2 * PADDING
    }

    /// The groups are on the left, and the exceptions on the right.
    pub(super) fn draw(&self, canvas: &mut Canvas, area: Rectangle) {
        const TITLE_WIDTH: usize = 104;
        canvas.rounded_rectangle("gpu", area, RADIUS);
        let title = Point {
            x: area.left + PADDING,
            y: area.top + PADDING + ROW_HEIGHT / 2,
        };
        canvas.text(Font::Name, title, TITLE_WIDTH, self.title);

        let inner_width = area.width - 2 * PADDING;
        let mut room = inner_width - TITLE_WIDTH;
        if !self.exceptions.is_empty() {
            room /= 2;
        }
        for (row, group) in self.groups.iter().enumerate() {
            let start = title.right(TITLE_WIDTH).down(row * ROW_HEIGHT);
            canvas.text(Font::Plain, start, room, group);
        }
        for (row, exception) in self.exceptions.iter().enumerate() {
            let end = title.right(inner_width).down(row * ROW_HEIGHT);
            canvas.text(Font::MarkedWire, end, room, exception);
        }
    }
}

/// Without unbridged cards, and GPUs whose links MIG has turned off.
fn members(machine: &Machine) -> Vec<Member<'_>> {
    let peer_links = &machine.peer_links;
    let mut members = Vec::new();
    for gpu in machine.gpus() {
        let Some(links) = peer_links.active(gpu) else {
            continue;
        };
        let mut others = machine.gpus().iter();
        let is_wired = (gpu.model.is_on_baseboard() && gpu.model.has_peer_links)
            || others.any(|other| other.name == gpu.name && peer_links.is_switched(other));
        if links > 0 || (is_wired && gpu.record.mig != Some(true)) {
            members.push(Member { gpu, links });
        }
    }
    members
}

/// The first of the GPUs that direct links join to this one, in any number of steps.
fn island(machine: &Machine, gpu: &Endpoint) -> Option<EndpointId> {
    let mut reached = BTreeSet::new();
    let mut next = vec![gpu.id];
    while let Some(id) = next.pop() {
        for neighbour in machine.peer_links.neighbours(&machine.endpoints[id]) {
            if reached.insert(neighbour) {
                next.push(neighbour);
            }
        }
    }
    reached.first().copied()
}

fn phrase(alike: &[Member]) -> String {
    let gpus = labels(alike.iter().map(|one| one.gpu));
    let each = words::by_count(alike.len(), "", " each");
    match alike[0].links {
        0 => format!("{gpus}, no link"),
        links => format!("{gpus}, {}{each}", words::counted(links as usize, "link")),
    }
}

fn unhealthy(machine: &Machine) -> Option<String> {
    let mut gpus = Vec::new();
    for gpu in machine.gpus() {
        if let Some(health) = &gpu.record.fabric_health
            && health.summary > Some(HealthSummary::Healthy)
        {
            gpus.push(gpu);
        }
    }
    (!gpus.is_empty()).then(|| format!("{}, unhealthy", labels(gpus)))
}
