//! `nvidia-smi -L`, and `nvidia-smi pci -gErrCnt`, which puts counters below each line of that list.

use anyhow::Result;

use crate::base::Text;
use crate::evidence::{ErrorCounter, ErrorCounts, GpuKey, GpuRecord, Origin};
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    line.after("gpu ")?;
    // Many programs print a number and a name, and may count in another order.
    listed_gpu(line, context.cite(line))?.uuid?;
    Some(Box::<List>::default())
}

/// Reads `GPU 0: Tesla T4 (UUID: GPU-8f1c...)`, with or without the UUID.
pub(crate) fn listed_gpu(line: &Line, origin: Origin) -> Option<GpuRecord> {
    let (number, _) = line.after("gpu ")?.split_once(": ")?;
    let mut record = GpuRecord::new(GpuKey::Index(number.parse().ok()?), origin);
    let (_, description) = line.text.split_once(": ")?;
    let (name, rest) = description
        .split_once(" (UUID: ")
        .unwrap_or((description, ""));
    record.name = Text::known(name);
    record.uuid = rest.split_once(')').and_then(|(uuid, _)| Text::known(uuid));
    record.answering = true;
    Some(record)
}

fn counter_named(key: &str) -> Option<ErrorCounter> {
    Some(match key {
        "replay_counter" => ErrorCounter::Replays,
        "replay_rollover_counter" => ErrorCounter::ReplayRollovers,
        "l0_to_recovery_counter" => ErrorCounter::Recoveries,
        "correctable_errors" => ErrorCounter::Correctable,
        "naks_received" => ErrorCounter::NaksReceived,
        "naks_sent" => ErrorCounter::NaksSent,
        "receiver_error" => ErrorCounter::ReceiverErrors,
        "bad_tlp" => ErrorCounter::BadTlps,
        "bad_dllp" => ErrorCounter::BadDllps,
        "lcrc_error" => ErrorCounter::BadChecksums,
        "non_fatal_error" => ErrorCounter::NonFatal,
        "fatal_error" => ErrorCounter::Fatal,
        "unsupported_req" => ErrorCounter::UnsupportedRequests,
        _ => return None,
    })
}

/// Reads `BAD_TLP: 29` and `lane 3: 113`.
fn read_counter(line: &Line, gpu: &mut GpuRecord) -> Option<()> {
    let (key, value) = line.key_and_value()?;
    let counter = match key.strip_prefix("lane ") {
        Some(lane) => ErrorCounter::Lane(lane.parse().ok()?),
        None => counter_named(key)?,
    };
    // A counter that the GPU lacks reads N/A.
    if let Ok(total) = value.parse()
        && !line.may_be_cut
    {
        let counts = gpu
            .error_counts
            .get_or_insert_with(|| ErrorCounts::new(gpu.origin.clone()));
        counts.totals.insert(counter, total);
        if counter == ErrorCounter::Replays {
            gpu.replays = Some(total);
        }
    }
    Some(())
}

fn read_line(line: &Line, context: &Context, facts: &mut Facts) -> Option<()> {
    if let Some(gpu) = listed_gpu(line, context.cite(line)) {
        let is_next_run = facts.gpus.last().is_some_and(|last| last.key >= gpu.key);
        if is_next_run || gpu.uuid.is_none() {
            return None;
        }
        facts.gpus.push(gpu);
        return Some(());
    }
    let gpu = facts.gpus.last_mut()?;
    if line.lower.starts_with("mig ") && line.lower.contains("(uuid: mig-") {
        gpu.mig = Some(true);
        return Some(());
    }
    read_counter(line, gpu)
}

#[derive(Default)]
struct List {
    /// Other subcommands put their own lines below each GPU's, which must not pass for read.
    has_ended: bool,
}

impl Reader for List {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if self.has_ended || line.text.is_empty() || self.could_print(line) {
            return Ok(Step::Declined);
        }
        let step = Step::taken_if(read_line(line, context, facts));
        self.has_ended = step == Step::Declined;
        Ok(step)
    }

    fn could_print(&self, line: &Line) -> bool {
        let starts = ["lane_error:", "tx_bytes:", "rx_bytes:"];
        starts.iter().any(|start| line.lower.starts_with(start))
    }

    fn finish(self: Box<Self>, _: &mut Context, _: &mut Facts) -> Result<Outcome> {
        Ok(Outcome::Recognised)
    }
}
