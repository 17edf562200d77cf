//! Files and folders of the computer that gputopo runs on.

pub(crate) mod atomic;
pub(crate) mod folder;
pub(crate) mod inputs;
pub(crate) mod listing;
