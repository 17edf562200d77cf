//! Keeps two runs from probing at once, which would halve the figures of both.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use super::Progress;
use crate::live::capture::System;

const POLL_INTERVAL: Duration = Duration::from_millis(10);

/// The right to probe, until it is dropped.
pub(super) struct ProbeLock {
    _folder: Option<File>,
}

impl ProbeLock {
    /// `None` if another run does not let go in time. Where locking is impossible, probes go ahead.
    pub(super) fn acquire(system: &System, patience: Duration, progress: Progress) -> Option<Self> {
        let give_up = Instant::now() + patience;
        let Ok(folder) = File::open(system.lock_path()) else {
            return Some(Self { _folder: None });
        };
        while let Err(TryLockError::WouldBlock) = folder.try_lock() {
            if Instant::now() > give_up {
                return None;
            }
            progress("waiting for another gputopo to finish probing");
            std::thread::sleep(POLL_INTERVAL);
        }
        Some(Self {
            _folder: Some(folder),
        })
    }
}
