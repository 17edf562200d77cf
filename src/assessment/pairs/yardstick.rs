//! What a pair's rate is held against.

use crate::machine::{Endpoint, Machine, Transport};
use crate::pci::Link;
use crate::thresholds::FASTEST_COMMON_HOST_GENERATION;
use crate::vendor::nvidia::{self, BoardLinks};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PairYardstick {
    /// The line rate of the links that join them.
    Links { gb_s: f64 },
    /// That of the NVLinks that their baseboard has, where the evidence shows none.
    Board { gb_s: f64 },
    /// The slowest PCIe link between them, were every hop at its best.
    Path(Link),
    /// The best link of their models, where theirs are not in the evidence.
    Model(Link),
    /// What PCIe would give modules whose own links are faster, by an unknown amount.
    Floor(Link),
}

impl PairYardstick {
    /// `fastest_gb_s` is the rate of the machine's fastest pair.
    pub(super) fn of(
        machine: &Machine,
        [from, to]: [&Endpoint; 2],
        gb_s: f64,
        fastest_gb_s: f64,
    ) -> Option<Self> {
        let way = machine.way_between(from, to);
        if !matches!(way.transport, None | Some(Transport::Pcie)) {
            return way.line_rate_gb_s().map(|gb_s| Self::Links { gb_s });
        }
        let may_be_linked = way.transport.is_none();
        // A guest that is known to have no links may have been given none.
        if (may_be_linked || !machine.is_guest)
            && let Some(gb_s) = board_gb_s(machine, [from, to], fastest_gb_s)
        {
            return Some(Self::Board { gb_s });
        }
        let (link, yardstick) = match machine.pcie_way_between(from, to).link_if_healthy() {
            Some(link) => (link, Self::Path(link)),
            None => {
                let link = slower_model_link(from, to)?;
                (link, Self::Model(link))
            }
        };
        if gb_s > link.gb_s() {
            // The copy took links that the evidence does not show.
            None
        } else if may_be_linked && from.model.is_on_baseboard() {
            Some(Self::Floor(link))
        } else {
            Some(yardstick)
        }
    }

    /// The line rate.
    pub(crate) fn gb_s(self) -> f64 {
        match self {
            Self::Links { gb_s } | Self::Board { gb_s } => gb_s,
            Self::Path(link) | Self::Model(link) | Self::Floor(link) => link.gb_s(),
        }
    }

    pub(crate) fn is_pcie(self) -> bool {
        !matches!(self, Self::Links { .. } | Self::Board { .. })
    }

    pub(super) fn is_of_known_path(self) -> bool {
        !matches!(self, Self::Model(_) | Self::Floor(_))
    }

    pub(super) fn is_only_a_floor(self) -> bool {
        matches!(self, Self::Floor(_))
    }
}

/// Four like GPUs or fewer may be a whole mesh or part of a larger board, and the fastest pair tells.
fn board_gb_s(machine: &Machine, [from, to]: [&Endpoint; 2], fastest_gb_s: f64) -> Option<f64> {
    if !from.is_like(to) {
        return None;
    }
    let board = BoardLinks::of(from.model_name(), from.model.form)?;
    let each_gb_s = nvidia::nvlink_gb_s(from.model_name());
    let mesh_gb_s = each_gb_s * f64::from(board.in_a_mesh);
    // A card for the display may stand beside the board.
    let mut on_board = machine.gpus().iter().filter(|gpu| gpu.is_like(from));
    let fits_mesh = on_board.nth(BoardLinks::GPUS_IN_A_MESH).is_none();
    if fits_mesh && fastest_gb_s <= mesh_gb_s {
        Some(mesh_gb_s)
    } else {
        Some(each_gb_s * f64::from(board.through_switches))
    }
}

fn slower_model_link(from: &Endpoint, to: &Endpoint) -> Option<Link> {
    let (first, second) = (from.model.link?, to.model.link?);
    let generation = first.generation.min(second.generation);
    Some(Link {
        generation: generation.min(FASTEST_COMMON_HOST_GENERATION),
        width: first.width.min(second.width),
    })
}
