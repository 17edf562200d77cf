//! Other tools' output, as people paste it. Every sample here is made up.

mod affinity;
mod benchmarks;
mod cut_short;
mod decoration;
mod fragments;
mod hosts;
mod packaging;
mod pastes;
mod peers;
mod runs;
pub mod samples;
pub mod suggested;
mod tools;
pub mod unread;
