//! An entry of a folder, an archive or a snapshot.

use std::io::Read;

/// What stands at a path.
pub(crate) enum Content<'a> {
    File(&'a mut dyn Read),
    /// Gives a symbolic link's target, which is read as text and never followed. Whatever is
    /// neither a file nor a link has an empty target.
    Link(&'a dyn Fn() -> String),
}

/// Is called with each entry's path and content.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(&str, Content) -> anyhow::Result<()>;
