use super::links::Shortfall;
use super::{Case, Outcome, Rule};
use crate::machine::labels;

pub const RULE: Rule = Rule {
    name: "link-width",
    severity: "error; warning if one end is not in the evidence; note in a guest, unless like GPUs differ",
    summary: "A link trained narrower than both of its ends support.",
    meaning: "Lanes that fail to train are dropped silently, and each halving of the width halves the rate of every \
        device behind the link. It may be a switch's uplink, in which case each GPU still shows x16. A reading under \
        load outranks an idle one. AMD and Intel GPUs also drop lanes to save power, so a link of theirs that is \
        narrow below its top speed is left unchecked.",
    fix: "Power off and reseat the card, riser or cable. If the fault returns, swap cards to see whether it follows \
        the card or stays with the slot. Do not reseat an SXM module: save a capture, cut the power fully, and open a case.",
    confirm: "sudo lspci -vv -s ADDRESS | grep -E 'LnkCap|LnkSta'",
    check,
};

fn check(case: &Case, outcome: &mut Outcome) {
    let narrow = case.hops().filter(|hop| hop.is_narrow());
    Shortfall {
        trait_of: |link| link.width,
        prefix: "x",
    }
    .report(case, outcome, narrow, |_, finding| finding);

    let idles_narrow = |hop: &&crate::machine::Hop| {
        hop.state()
            .zip(hop.working())
            .is_some_and(|(read, at)| read.width < at.width)
    };
    let unproven = labels(
        case.hops()
            .filter(idles_narrow)
            .flat_map(|hop| case.machine.served(hop)),
    );
    if !unproven.is_empty() {
        let why = "it was narrow and slow, as it is when such a GPU saves power";
        outcome.cannot_check(
            format!("The link width of {unproven}"),
            why,
            "read it again while the GPU is working",
        );
    }
}
