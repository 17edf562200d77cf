//! Bytes from the outside: folders, archives, compression and text, each within the limits.

pub mod archive;
pub mod atomic;
pub mod folder;
pub mod lines;
pub mod stream;

use std::io::Read;

/// What stands at a path in a folder, an archive or a snapshot.
pub enum Content<'a> {
    File(&'a mut dyn Read),
    /// A symbolic link's target. It is read as text and never followed.
    Link(&'a str),
}
