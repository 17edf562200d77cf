//! All of a machine's NVLinks as one line of text, or one bar of the picture.

use std::collections::BTreeSet;

use colored::Colorize;
use serde::Serialize;

use super::canvas::{Canvas, Font, Point, Rectangle};
use crate::base::{grouped, words};
use crate::evidence::HealthSummary;
use crate::machine::{Endpoint, EndpointId, Machine};

const ROW_HEIGHT: usize = 18;
const PADDING: usize = 10;
const RADIUS: usize = 6;

#[derive(Clone, Serialize)]
pub(super) struct FabricSummary {
    switched: bool,
    groups: Vec<Group>,
    /// The GPUs that call their fabric so.
    unhealthy: Vec<u32>,
}

/// GPUs that are linked to each other, with as many links each.
#[derive(Clone, Serialize)]
struct Group {
    gpus: Vec<u32>,
    links: u32,
    /// They have fewer than others on the same switches.
    degraded: bool,
}

impl Group {
    /// "GPUs 0-7, 18 links each".
    fn phrase(&self) -> String {
        let gpus = words::numbered("GPU", self.gpus.iter().copied());
        let each = words::by_count(self.gpus.len(), "", " each");
        match self.links {
            0 => format!("{gpus}, no link"),
            links => format!("{gpus}, {}{each}", words::counted(links as usize, "link")),
        }
    }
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
        let mut groups = Vec::new();
        for alike in grouped(members, |one| (island(machine, one.gpu), one.links)) {
            groups.push(Group {
                gpus: alike.iter().map(|one| one.gpu.index).collect(),
                links: alike[0].links,
                degraded: is_switched && alike[0].links < most,
            });
        }
        Some(Self {
            switched: is_switched,
            groups,
            unhealthy: unhealthy(machine),
        })
    }

    pub(super) fn title(&self) -> &'static str {
        if self.switched {
            "NVLink fabric"
        } else {
            "NVLink"
        }
    }

    pub(super) fn sound_groups(&self) -> Vec<String> {
        let sound = self.groups.iter().filter(|group| !group.degraded);
        sound.map(Group::phrase).collect()
    }

    /// The GPUs that call their fabric unhealthy, and the degraded groups.
    pub(super) fn exceptions(&self) -> Vec<String> {
        let mut phrases = Vec::new();
        if !self.unhealthy.is_empty() {
            let gpus = words::numbered("GPU", self.unhealthy.iter().copied());
            phrases.push(format!("{gpus}, unhealthy"));
        }
        let degraded = self.groups.iter().filter(|group| group.degraded);
        phrases.extend(degraded.map(Group::phrase));
        phrases
    }

    pub(super) fn plain_line(&self) -> String {
        self.line(self.exceptions())
    }

    pub(super) fn coloured_line(&self) -> String {
        let exceptions = self.exceptions().into_iter();
        self.line(
            exceptions
                .map(|text| text.red().bold().to_string())
                .collect(),
        )
    }

    fn line(&self, exceptions: Vec<String>) -> String {
        let phrases = self.sound_groups().into_iter().chain(exceptions);
        format!("{}: {}\n", self.title(), words::joined(phrases, "; "))
    }

    pub(super) fn height(&self) -> usize {
        self.sound_groups().len().max(self.exceptions().len()) * ROW_HEIGHT + 2 * PADDING
    }

    /// The groups are on the left, and the exceptions on the right.
    pub(super) fn draw(&self, canvas: &mut Canvas, area: Rectangle) {
        const TITLE_WIDTH: usize = 104;
        canvas.rounded_rectangle("gpu", area, RADIUS);
        let title = Point {
            x: area.left + PADDING,
            y: area.top + PADDING + ROW_HEIGHT / 2,
        };
        canvas.text(Font::Name, title, TITLE_WIDTH, self.title());

        let inner_width = area.width - 2 * PADDING;
        let mut room = inner_width - TITLE_WIDTH;
        let exceptions = self.exceptions();
        if !exceptions.is_empty() {
            room /= 2;
        }
        for (row, group) in self.sound_groups().iter().enumerate() {
            let start = title.right(TITLE_WIDTH).down(row * ROW_HEIGHT);
            canvas.text(Font::Plain, start, room, group);
        }
        for (row, exception) in exceptions.iter().enumerate() {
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

fn unhealthy(machine: &Machine) -> Vec<u32> {
    let mut gpus = Vec::new();
    for gpu in machine.gpus() {
        if let Some(health) = &gpu.record.fabric_health
            && health.summary > Some(HealthSummary::Healthy)
        {
            gpus.push(gpu.index);
        }
    }
    gpus
}
