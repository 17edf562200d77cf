use crate::checks::{Checks, Context, Topic};

/// A check with its explanation. `explain` and docs/rules.md print these texts.
pub(crate) struct Rule {
    pub name: &'static str,
    pub severity: &'static str,
    pub summary: &'static str,
    /// When it fires, when it does not, and why it matters.
    pub meaning: &'static str,
    pub fix: &'static str,
    pub confirm: &'static str,
    /// Set for the rule whose answer for a GPU decides whether a pass covers that topic.
    pub(super) topic: Option<Topic>,
    /// Answers for each subject that the rule applies to.
    pub(super) check: for<'a> fn(Context<'a>, &mut Checks<'a>),
}
