//! The binary from outside.

#[path = "../support/mod.rs"]
mod support;

mod bad_input;
mod commands;
mod compare;
mod fixtures;
mod formats;
mod harness;
mod link_rules;
mod other_rules;
mod plan;
mod policy;
mod privacy;
mod probes;
mod properties;
mod safety;
mod snapshots;
