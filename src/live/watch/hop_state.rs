//! What `watch` knows of one hop, and when a new reading is worth reporting.

use super::Change;
use crate::machine::Hop;
use crate::pci::Link;

pub(super) struct HopState {
    /// What was last reported.
    link: Option<Link>,
    /// A different link that the last sample showed.
    unconfirmed: Option<Link>,
    is_gone: bool,
}

impl HopState {
    /// A link starts as what it should be, so that one that is already bad is reported at once.
    pub(super) fn new(hop: &Hop) -> Self {
        let link = match hop.best() {
            Some(best) if hop.has_both_ends() => Some(best),
            _ => hop.working(),
        };
        Self {
            link,
            unconfirmed: None,
            is_gone: false,
        }
    }

    /// A loss is reported once.
    pub(super) fn see_gone(&mut self) -> Option<Change> {
        self.unconfirmed = None;
        if self.is_gone {
            return None;
        }
        self.is_gone = true;
        Some(Change::Gone)
    }

    /// The device is there, but its link is unknown or has reason to idle.
    pub(super) fn see_no_news(&mut self) {
        self.is_gone = false;
        self.unconfirmed = None;
    }

    /// For a link that never idles.
    pub(super) fn see_link(&mut self, link: Link) -> Option<Change> {
        self.see_no_news();
        let before = self.link.replace(link)?;
        if before == link {
            return None;
        }
        Some(Change::Link {
            before,
            after: link,
            worse: link.gb_s() < before.gb_s(),
        })
    }

    /// A GPU's link lags behind its load, so a new state counts only when it is seen twice running.
    pub(super) fn see_link_of_loaded_gpu(&mut self, link: Link) -> Option<Change> {
        if self.link == Some(link) || self.unconfirmed == Some(link) {
            return self.see_link(link);
        }
        self.is_gone = false;
        self.unconfirmed = Some(link);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GEN4: Link = Link {
        generation: 4,
        width: 16,
    };
    const GEN1: Link = Link {
        generation: 1,
        width: 16,
    };

    fn healthy() -> HopState {
        HopState {
            link: Some(GEN4),
            unconfirmed: None,
            is_gone: false,
        }
    }

    #[test]
    fn a_gpus_link_must_drop_in_two_samples_running() {
        let mut state = healthy();
        assert!(state.see_link_of_loaded_gpu(GEN1).is_none());
        state.see_no_news();
        assert!(state.see_link_of_loaded_gpu(GEN1).is_none());
        assert!(matches!(
            state.see_link_of_loaded_gpu(GEN1),
            Some(Change::Link {
                before: GEN4,
                after: GEN1,
                worse: true
            })
        ));
        assert!(state.see_link_of_loaded_gpu(GEN1).is_none());
    }

    #[test]
    fn each_loss_is_reported_once() {
        let mut state = healthy();
        assert!(matches!(state.see_gone(), Some(Change::Gone)));
        assert!(state.see_gone().is_none());
        assert!(state.see_link(GEN4).is_none());
        assert!(matches!(state.see_gone(), Some(Change::Gone)));
    }
}
