//! The NVLink-C2C links that join a GPU to a Grace processor, in the place of PCIe lanes.

use crate::base::words;
use crate::checks::{Blame, Checks, Context, Finding, Gap, Scope, Severity, Wording};
use crate::evidence::LinkState;
use crate::machine::{Endpoint, Machine};
use crate::thresholds::WHOLE_C2C_RATIO;

struct C2cLinksDown<'a>(&'a Endpoint);

impl<'a> Finding<'a> for C2cLinksDown<'a> {
    fn blame(&self, _: Context<'a>) -> Blame<'a> {
        Blame::devices(Severity::Error, Scope::Hardware, [self.0])
    }

    fn wording(&self, _: Context<'a>) -> Wording {
        let links = &self.0.record.c2c_links;
        let up = links.iter().filter(|link| link.is_up).count();
        Wording {
            message: format!(
                "{} has {up} of its {} C2C links to the processor up",
                self.0.label(),
                links.len()
            ),
            cost: format!(
                "Copies with the host reach at most {} of their rate.",
                words::percent(up as f64, links.len() as f64)
            ),
            fix: "Save a capture, cut the power fully, and open a case if they stay down.".into(),
            confirm: "nvidia-smi c2c -s".into(),
            ..Wording::default()
        }
    }
}

pub(super) fn check<'a>(machine: &Machine, checks: &mut Checks<'a>, gpu: &'a Endpoint) {
    let links = &gpu.record.c2c_links;
    let gb_s = total_gb_s(links);
    let line_rate_gb_s = machine.way_to_host(gpu).line_rate_gb_s();
    // Two GPUs that share a processor each use half of their links.
    let has_models_rate = line_rate_gb_s.is_some_and(|due| gb_s >= WHOLE_C2C_RATIO * due);
    if links.iter().any(|link| !link.is_up) && !has_models_rate {
        checks.found(C2cLinksDown(gpu));
    } else if gb_s > 0.0 {
        checks.verified(gpu, format!("its C2C links are up, at {gb_s:.0} GB/s"));
    } else if gpu.record.c2c == Some(true) {
        checks.verified(gpu, "its NVLink-C2C to the processor is enabled");
    } else if gpu.record.c2c == Some(false) {
        let why = "the driver says that C2C mode is off, although the model has it";
        let gap = Gap::of_devices("The C2C links of", why, "read `nvidia-smi c2c -s`");
        checks.unknown(gpu, gap);
    }
}

fn total_gb_s(links: &[LinkState]) -> f64 {
    links.iter().filter_map(|link| link.gb_s).sum()
}
