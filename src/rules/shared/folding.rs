//! One cause gives one finding: what the log says of a failure joins that failure's finding.

use std::fmt::Display;

use crate::checks::{Blame, Checks, Context, Finding, Wording};
use crate::machine::Endpoint;

/// The index of a finding of one of these rules that fails a device. An accepted one does not
/// count, since it would hide whatever joined it.
pub(crate) fn finding_on(checks: &Checks, rules: &[&str], device: &Endpoint) -> Option<usize> {
    checks.so_far.findings.iter().position(|raised| {
        let mut affected = raised.blame.affected.iter();
        raised.counts() && rules.contains(&raised.rule) && affected.any(|it| it.id == device.id)
    })
}

/// Adds a fact to those behind a finding.
pub(crate) fn add_fact<'a>(checks: &mut Checks<'a>, index: usize, fact: impl Display + 'a) {
    let mut raised = checks.so_far.findings.remove(index);
    raised.finding = Box::new(WithFact {
        finding: raised.finding,
        fact,
    });
    checks.so_far.findings.insert(index, raised);
}

struct WithFact<'a, F> {
    finding: Box<dyn Finding<'a> + 'a>,
    fact: F,
}

impl<'a, F: Display> Finding<'a> for WithFact<'a, F> {
    fn blame(&self, context: Context<'a>) -> Blame<'a> {
        self.finding.blame(context)
    }

    fn wording(&self, context: Context<'a>) -> Wording {
        let mut wording = self.finding.wording(context);
        wording.seen.push(self.fact.to_string());
        wording
    }
}
