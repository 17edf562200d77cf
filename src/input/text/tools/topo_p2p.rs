//! `nvidia-smi topo -p2p`: a status for each pair, by number and with no addresses.
//!
//! Its header is like that of `topo -m`, so it is known by its first row.

use anyhow::Result;

use crate::base::limits;
use crate::evidence::{Denial, GpuKey, GpuRecord, PairFact, PairReport, PeerAccess};
use crate::input::section::{Facts, Omission};
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::input::text::values::past;

const CUT_SHORT: Omission =
    Omission::broken("the matrix of `nvidia-smi topo -p2p` is not whole; get all of it");
const OTHER_CAPABILITY: Omission = Omission::unused(
    "GPUs may lack NVLink, PCIe peer-to-peer or atomics, and still copy directly; get \
     `nvidia-smi topo -p2p r`, with its command line",
);

/// What the matrix is about. Only the command says.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Capability {
    #[default]
    Unknown,
    /// `r` or `w`.
    Copies,
    /// `n`, `p` or `a`: NVLink, PCIe or atomics.
    Other,
}

impl Capability {
    pub(crate) fn in_command(command: &str) -> Self {
        let option = past(command, "-p2p").and_then(|rest| rest.split([' ', ';']).next());
        // One line may run it for several capabilities.
        if command.matches("-p2p").count() > 1 {
            return Self::Unknown;
        }
        match option {
            Some("r" | "w") => Self::Copies,
            Some("n" | "p" | "a") => Self::Other,
            _ => Self::Unknown,
        }
    }

    /// Whether a denial in its matrix means that copies are staged.
    fn proves(self, denial: Denial) -> bool {
        match self {
            Self::Copies => true,
            // A plain "NS" is what healthy cards show for NVLink and for atomics.
            Self::Unknown => denial != Denial::Unstated,
            Self::Other => false,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Status {
    Itself,
    Unknown,
    Stated(PeerAccess),
}

impl Status {
    fn named(word: &str) -> Option<Self> {
        let denial = match word {
            "x" => return Some(Self::Itself),
            "u" => return Some(Self::Unknown),
            "ok" => return Some(Self::Stated(PeerAccess::Granted)),
            "cns" => Denial::Chipset,
            "gns" => Denial::Gpu,
            "tns" => Denial::Topology,
            "dr" => Denial::TurnedOff,
            "ns" => Denial::Unstated,
            _ => return None,
        };
        Some(Self::Stated(PeerAccess::Denied(denial)))
    }
}

/// Reads `GPU1 OK X CNS`, if it is the row of that GPU.
fn statuses(line: &Line, number: u32) -> Option<Vec<Status>> {
    let (label, cells) = line.lower.strip_prefix("gpu")?.split_once(' ')?;
    if label.parse() != Ok(number) {
        return None;
    }
    let cells = cells.split(' ').take(limits::GPUS);
    cells.map(Status::named).collect()
}

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    let columns = statuses(line, 0)?.len();
    if columns < 2 {
        return None;
    }
    Some(Box::new(TopoP2p {
        capability: context.command.p2p_capability,
        columns,
        rows: 0,
    }))
}

struct TopoP2p {
    capability: Capability,
    columns: usize,
    rows: u32,
}

impl TopoP2p {
    fn read_row(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Option<()> {
        let statuses = statuses(line, self.rows).filter(|row| row.len() == self.columns)?;
        let from = GpuKey::Index(self.rows);
        self.rows += 1;
        facts.gpus.push(GpuRecord::new(from, context.cite(line)));
        for (column, status) in (0..).zip(statuses) {
            match status {
                Status::Itself | Status::Unknown => {}
                Status::Stated(PeerAccess::Denied(denial)) if !self.capability.proves(denial) => {
                    facts.omission = Some(OTHER_CAPABILITY);
                }
                Status::Stated(access) => facts.probes.pair_reports.push(PairReport {
                    from,
                    to: GpuKey::Index(column),
                    fact: PairFact::Access(access),
                    origin: context.cite(line),
                }),
            }
        }
        Some(())
    }
}

impl Reader for TopoP2p {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        Ok(Step::taken_if(self.read_row(line, context, facts)))
    }

    fn could_print(&self, line: &Line) -> bool {
        line.lower == "legend:" || line.lower.contains(" = ")
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        if (self.rows as usize) < self.columns {
            facts.omission = Some(CUT_SHORT);
        }
        Ok(Outcome::Recognised)
    }
}
