//! Collects the rules' answers.

use std::borrow::Cow;
use std::cmp::Reverse;

use super::context::Context;
use super::finding::{Blame, Culprit, Finding, Severity};
use super::gap::{Blocker, Gap};
use super::standing::{Standing, Standings, Topic};
use super::subject::Subject;
use super::verdict::Verdict;
use crate::base::Text;
use crate::machine::Endpoint;

#[derive(Clone, Debug)]
pub(crate) enum Answer {
    /// With the evidence. It is empty where a note has the evidence.
    Verified(Cow<'static, str>),
    /// A warning or an error.
    Failed,
    Unknown(Gap),
}

/// One rule's answer for one subject.
pub(crate) struct Check<'a> {
    pub rule: &'static str,
    /// Set if the rule decides whether a pass covers that topic.
    pub topic: Option<Topic>,
    pub subject: Subject<'a>,
    pub answer: Answer,
    /// An index into `Checks::findings`. A failed check has one, and any other may have a note.
    pub finding: Option<usize>,
}

impl Check<'_> {
    pub(crate) fn gap(&self) -> Option<&Gap> {
        match &self.answer {
            Answer::Unknown(gap) => Some(gap),
            Answer::Verified(_) | Answer::Failed => None,
        }
    }

    pub(crate) fn blocker(&self) -> Option<Blocker> {
        self.gap()?.blocker
    }
}

/// A finding that a rule has raised.
pub(crate) struct Raised<'a> {
    pub rule: &'static str,
    pub blame: Blame<'a>,
    /// The site's reason for accepting it.
    pub accepted: Option<Text>,
    pub finding: Box<dyn Finding<'a> + 'a>,
}

impl Raised<'_> {
    /// Whether it counts towards the verdict.
    pub(crate) fn counts(&self) -> bool {
        self.blame.severity > Severity::Note && self.accepted.is_none()
    }
}

pub(crate) struct Checks<'a> {
    context: Context<'a>,
    /// The rule that is answering.
    rule: &'static str,
    topic: Option<Topic>,
    pub list: Vec<Check<'a>>,
    pub findings: Vec<Raised<'a>>,
    pub standings: Standings,
}

impl<'a> Checks<'a> {
    pub(crate) fn new(context: Context<'a>) -> Self {
        Self {
            context,
            rule: "",
            topic: None,
            list: Vec::new(),
            findings: Vec::new(),
            standings: Standings::default(),
        }
    }

    /// The answers that follow are this rule's.
    pub(crate) fn begin_rule(&mut self, rule: &'static str, topic: Option<Topic>) {
        self.rule = rule;
        self.topic = topic;
    }

    pub(crate) fn verified(
        &mut self,
        subject: impl Into<Subject<'a>>,
        evidence: impl Into<Cow<'static, str>>,
    ) {
        self.add(subject.into(), Answer::Verified(evidence.into()), None);
    }

    pub(crate) fn unknown(&mut self, subject: impl Into<Subject<'a>>, gap: Gap) {
        self.add(subject.into(), Answer::Unknown(gap), None);
    }

    /// A warning or an error fails its subjects. A note asks for no repair, and verifies them.
    pub(crate) fn found(&mut self, finding: impl Finding<'a> + 'a) {
        self.raise(finding, Answer::Verified("".into()));
    }

    /// The same, but for a note that leaves its subjects unknown.
    pub(crate) fn found_in_doubt(&mut self, finding: impl Finding<'a> + 'a, gap: Gap) {
        self.raise(finding, Answer::Unknown(gap));
    }

    fn raise(&mut self, finding: impl Finding<'a> + 'a, answer_for_note: Answer) {
        let Context {
            machine, options, ..
        } = self.context;
        let blame = finding.blame(self.context);
        let answer = match blame.severity {
            Severity::Note => answer_for_note,
            Severity::Warning | Severity::Error => Answer::Failed,
        };
        let known = self.list.len();
        for subject in &blame.subjects {
            self.add(subject.clone(), answer.clone(), Some(self.findings.len()));
        }
        let is_about_chosen = self.list.len() > known;
        if is_about_chosen {
            let culprits = blame.culprit_addresses();
            self.findings.push(Raised {
                rule: self.rule,
                accepted: options
                    .policy
                    .acceptance(machine, self.rule, &culprits, &blame.affected),
                blame,
                finding: Box::new(finding),
            });
        }
    }

    fn add(&mut self, subject: Subject<'a>, answer: Answer, finding: Option<usize>) {
        if !self.is_chosen(&subject) {
            return;
        }
        let check = Check {
            rule: self.rule,
            topic: self.topic,
            subject,
            answer,
            finding,
        };
        if let Some(topic) = self.topic {
            self.record_standing(topic, &check);
        }
        self.list.push(check);
    }

    /// An uplink cannot verify the devices behind it, but it fails them all.
    fn record_standing(&mut self, topic: Topic, check: &Check<'a>) {
        let machine = self.context.machine;
        let own_device = check.subject.own_device(machine);
        let (standing, devices) = match check.answer {
            Answer::Verified(_) => (Standing::Verified, Vec::from_iter(own_device)),
            Answer::Unknown(_) => (Standing::Unknown, Vec::from_iter(own_device)),
            Answer::Failed => (Standing::Failed, check.subject.endpoints(machine)),
        };
        for device in devices {
            self.standings.record(topic, device, standing);
        }
    }

    /// Whether it is about a chosen GPU, or about no GPU at all.
    fn is_chosen(&self, subject: &Subject<'a>) -> bool {
        if self.context.options.chosen.is_none() {
            return true;
        }
        let gpus: Vec<_> = subject.gpus(self.context.machine).collect();
        gpus.is_empty() || gpus.iter().any(|gpu| self.context.is_chosen(gpu))
    }

    /// The findings so far that blame a link on a device's path.
    pub(crate) fn link_findings(&self, device: &Endpoint) -> impl Iterator<Item = &Raised<'a>> {
        self.findings
            .iter()
            .filter(|raised| match &raised.blame.culprit {
                Culprit::Links(hops) => hops.iter().any(|hop| device.path.contains(&hop.id)),
                _ => false,
            })
    }

    /// Findings of one severity keep the order of their rules.
    pub(crate) fn put_worst_findings_first(&mut self) {
        let mut numbered: Vec<(usize, Raised)> = self.findings.drain(..).enumerate().collect();
        numbered.sort_by_key(|(_, raised)| Reverse((raised.counts(), raised.blame.severity)));

        let mut new_index = vec![0; numbered.len()];
        for (old_index, raised) in numbered {
            new_index[old_index] = self.findings.len();
            self.findings.push(raised);
        }
        for check in &mut self.list {
            check.finding = check.finding.map(|old_index| new_index[old_index]);
        }
    }

    pub(crate) fn verdict(&self) -> Verdict {
        let counted = self.findings.iter().filter(|raised| raised.counts());
        match counted.map(|raised| raised.blame.severity).max() {
            Some(Severity::Error) => Verdict::Fail,
            Some(_) => Verdict::Warn,
            None if self.list.iter().any(|check| check.blocker().is_some()) => {
                Verdict::Inconclusive
            }
            None => Verdict::Pass,
        }
    }
}
