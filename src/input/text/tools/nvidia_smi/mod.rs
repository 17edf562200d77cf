//! nvidia-smi, with a file for each form of its output. Its matrix is `topo_matrix`'s.

pub(crate) mod csv;
pub(crate) mod dmon;
pub(crate) mod errors;
mod field;
mod gpu;
pub(crate) mod list;
mod nvlink;
mod options;
pub(crate) mod query;
mod rounds;
pub(crate) mod table;
pub(crate) mod xml;

pub(crate) use options::Options;

use crate::input::text::lines::Line;
use crate::input::text::values::past;

/// Reads `Driver Version : 570.1`, and the banner of nvidia-smi's table.
pub(crate) fn driver_version<'a>(line: &Line<'a>) -> Option<&'a str> {
    let text = line.lower.trim_start_matches(['|', ' ']);
    if !text.starts_with("nvidia-smi ") && !text.starts_with("driver version") {
        return None;
    }
    let value = past(text, "driver version")?.trim_start_matches([':', ' ']);
    value.split(' ').next().filter(|word| word.contains('.'))
}
