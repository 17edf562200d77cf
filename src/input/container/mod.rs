//! Bytes from the outside: folders, archives, compression and text, each within the limits.

pub mod archive;
pub mod stream;

use std::io::Read;

/// What stands at a path in a folder, an archive or a snapshot.
pub enum Content<'a> {
    File(&'a mut dyn Read),
    /// Gives a symbolic link's target, which is read as text and never followed. Anything else has an empty one.
    Link(&'a dyn Fn() -> String),
}

pub type Visit<'a> = &'a mut dyn FnMut(&str, Content) -> anyhow::Result<()>;
