//! What confirms a finding on Windows, which has no lspci, dmesg, sysfs or grep.

use super::commands;
use crate::machine::{Endpoint, Machine};
use crate::rules::{
    copy_asymmetric, copy_corrupt, copy_slow, copy_unsteady, gpu_lost, gpu_unusable, nvlink_down,
    odd_one_out, pageable_memory, peer_slow, peer_unavailable, shared_uplink, virtual_machine,
};
use crate::vendor::nvidia::commands::{HOST_COPIES, QUERY};

/// By rule, where `nvidia-smi -q` would not show the finding. `None` keeps the rule's own command.
const COMMANDS: &[(&str, Option<&str>)] = &[
    (copy_asymmetric::RULE.name, Some(HOST_COPIES)),
    (copy_corrupt::RULE.name, None),
    (copy_slow::RULE.name, Some(HOST_COPIES)),
    (copy_unsteady::RULE.name, Some(HOST_COPIES)),
    (gpu_lost::RULE.name, Some("nvidia-smi -L")),
    (gpu_unusable::RULE.name, Some(HOST_COPIES)),
    (nvlink_down::RULE.name, Some("nvidia-smi nvlink -s")),
    (odd_one_out::RULE.name, Some(HOST_COPIES)),
    (pageable_memory::RULE.name, None),
    (peer_slow::RULE.name, None),
    (peer_unavailable::RULE.name, None),
    (shared_uplink::RULE.name, None),
    (virtual_machine::RULE.name, None),
];

/// The command that takes the place of a rule's own, if this machine needs one.
pub(crate) fn confirm_on_windows(machine: &Machine, rule: &str) -> Option<&'static str> {
    if !commands::is_windows(machine) || !machine.gpus().iter().all(Endpoint::has_cuda) {
        return None;
    }
    match COMMANDS.iter().find(|(name, _)| *name == rule) {
        Some((_, command)) => *command,
        None => Some(QUERY),
    }
}
