//! Files and folders of the computer that gputopo runs on.

pub mod atomic;
pub mod folder;
pub mod inputs;
pub mod listing;
