//! A link that is up, and slower than the other links of like GPUs.

use super::{SHOW_LINKS, repair};
use crate::base::{grouped, words};
use crate::checks::{Blame, Checks, Context, Finding, Scope, Severity, Wording};
use crate::machine::{Endpoint, labels};
use crate::thresholds::LIKE_NVLINKS_RATIO;

#[derive(Clone, Copy)]
struct LinkSpeed<'a> {
    gpu: &'a Endpoint,
    number: u32,
    gb_s: f64,
}

struct SlowLinks<'a> {
    slow: Vec<LinkSpeed<'a>>,
    others_gb_s: f64,
}

impl<'a> Finding<'a> for SlowLinks<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        let gpus = self.slow.iter().map(|link| link.gpu);
        Blame::devices(Severity::Error, Scope::Hardware, gpus)
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let speeds = self.slow.iter().map(|link| link.gb_s);
        let mut seen = Vec::new();
        for of_gpu in grouped(&self.slow, |link| (link.gpu.id, link.gb_s.to_bits())) {
            seen.push(format!(
                "{} has {} at {:.1} GB/s",
                of_gpu[0].gpu.label(),
                words::numbered("link", of_gpu.iter().map(|link| link.number)),
                of_gpu[0].gb_s
            ));
        }
        Wording {
            message: format!(
                "{} of {} {} at {:.1} GB/s, and like links at {:.1}",
                words::counted(self.slow.len(), "NVLink"),
                labels(self.slow.iter().map(|link| link.gpu)),
                words::by_count(self.slow.len(), "runs", "run"),
                speeds.fold(f64::MAX, f64::min),
                self.others_gb_s
            ),
            cost: "Traffic is spread over all links, so the slowest sets the pace.".into(),
            fix: repair(context.machine, self.slow[0].gpu).into(),
            confirm: SHOW_LINKS.into(),
            seen,
            ..Wording::default()
        }
    }
}

pub(super) fn check<'a>(checks: &mut Checks<'a>, gpus: &[&'a Endpoint]) {
    let mut all = Vec::new();
    for &gpu in gpus {
        for link in gpu.record.nvlinks.iter().flat_map(|links| &links.states) {
            if let Some(gb_s) = link.gb_s {
                let number = link.number;
                all.push(LinkSpeed { gpu, number, gb_s });
            }
        }
    }
    for mut links in grouped(all, |link| &link.gpu.name) {
        let fastest_gb_s = links.iter().map(|link| link.gb_s).fold(0.0, f64::max);
        links.retain(|link| link.gb_s < LIKE_NVLINKS_RATIO * fastest_gb_s);
        if !links.is_empty() {
            checks.found(SlowLinks {
                slow: links,
                others_gb_s: fastest_gb_s,
            });
        }
    }
}
