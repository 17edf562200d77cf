//! Files of sysfs and procfs, as `grep`, `cat`, `head` and `tail` show them.
//!
//! ```text
//! /sys/bus/pci/devices/0000:17:00.0/current_link_width:16      grep
//! ==> /sys/class/drm/card1/device/max_link_width <==           head and tail
//! 16                                                           cat: only the command names the file
//! ```

use std::collections::BTreeMap;

use anyhow::Result;

use crate::base::{Text, limits};
use crate::evidence::{Function, Load, Origin, Reading};
use crate::input::container::Content;
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};
use crate::input::tree::{LINK_FILES, Place, TreeReader};
use crate::pci::{Address, Link, LinkFragment};

const IOMMU_TYPE: &str = "/iommu_group/type";

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    let printed = context.command.files.printed.first();
    let is_shown = printed.is_some_and(|path| could_hold(path, line.lower))
        || heading(line, context).is_some()
        || path_and_value(line, context).is_some();
    if !is_shown {
        return None;
    }
    Some(Box::<ShownFiles>::default())
}

fn heading(line: &Line, context: &Context) -> Option<String> {
    let path = line.after("==> ")?.strip_suffix(" <==")?;
    known_path(path, context)
}

fn path_and_value<'a>(line: &Line<'a>, context: &Context) -> Option<(String, Line<'a>)> {
    const STARTS: [&str; 5] = ["/sys/", "current_link_", "max_link_", "./", "0000:"];
    if !STARTS.iter().any(|start| line.lower.starts_with(start)) {
        return None;
    }
    // An address has colons too, but is followed by a slash. A speed has a slash, in "GT/s".
    let before_value = line.lower.split(' ').next()?;
    let name_start = before_value.rfind('/').unwrap_or(0);
    let colon = name_start + before_value[name_start..].find(':')?;
    let value = line.lower[colon + 1..].trim_start();
    let path = known_path(&line.lower[..colon], context)?;
    Some((path, line.tail(line.lower.len() - value.len())))
}

/// The whole path of a file that is of use. A link file counts even with no folder.
fn known_path(path: &str, context: &Context) -> Option<String> {
    match context.command.files.whole_path(path) {
        Some(whole) if is_known(&whole) => Some(whole),
        _ => link_file(path).map(|_| path.to_owned()),
    }
}

fn is_known(path: &str) -> bool {
    link_file(path).is_some()
        || path.ends_with(IOMMU_TYPE)
        || matches!(
            Place::of(path),
            Some(Place::Device { .. } | Place::System(_))
        )
}

/// Its folder and its name. `cat` of several devices' files does not say whose each line is.
fn link_file(path: &str) -> Option<(&str, &str)> {
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    (LINK_FILES.contains(&name) && !folder.contains(['*', '$'])).then_some((folder, name))
}

/// Whether a line with no heading could be this file's, and no error message or other output.
fn could_hold(path: &str, text: &str) -> bool {
    let (_, name) = path.rsplit_once('/').unwrap_or(("", path));
    let fits = match name {
        "current_link_speed" | "max_link_speed" => {
            text.contains(" gt/s") || text.starts_with("unknown")
        }
        "current_link_width" | "max_link_width" | "numa_node" => text.parse::<i32>().is_ok(),
        "vendor" | "device" | "class" => text.starts_with("0x"),
        "type" => ["dma", "dma-fq", "identity", "unmanaged", "blocked"].contains(&text),
        "cmdline" => text.contains('=') && !text.contains(": "),
        "version" => text.starts_with("nvrm version:") || text.starts_with("linux version"),
        _ if name.starts_with("aer_dev_") => text
            .split_once(' ')
            .is_some_and(|(_, count)| count.parse::<u64>().is_ok()),
        _ => false,
    };
    fits && is_known(path)
}

/// The address of the device whose folder this is.
fn address_of(folder: &str) -> Option<Address> {
    Address::parse(folder.rsplit('/').next()?)
}

/// One device's link files.
#[derive(Default)]
struct LinkFiles {
    origin: Origin,
    /// Each that was shown, since a link may be read idle and then under load.
    states: Vec<LinkState>,
    top_generation: Option<u8>,
    supported_lanes: Option<u8>,
}

#[derive(Default)]
struct LinkState {
    origin: Origin,
    generation: Option<u8>,
    lanes: Option<u8>,
}

impl LinkFiles {
    fn read(&mut self, name: &str, text: &str, origin: Origin) {
        // A device with no link has a width of 0, 63 or 255.
        let lanes = Link::from_files("2.5", text).map(|link| link.width);
        match name {
            "max_link_speed" => self.top_generation = Link::generation_of(text),
            "max_link_width" => self.supported_lanes = lanes,
            "current_link_speed" => {
                self.state_without(|state| state.generation, origin)
                    .generation = Link::generation_of(text);
            }
            _ => self.state_without(|state| state.lanes, origin).lanes = lanes,
        }
    }

    /// The last state if it lacks this part, or else a new one.
    fn state_without(
        &mut self,
        part: fn(&LinkState) -> Option<u8>,
        origin: Origin,
    ) -> &mut LinkState {
        const MOST_STATES: usize = 64;
        if self.states.last().is_none_or(|last| part(last).is_some()) {
            self.states.truncate(MOST_STATES - 1);
            self.states.push(LinkState {
                origin,
                ..LinkState::default()
            });
        }
        let last = self.states.len() - 1;
        &mut self.states[last]
    }

    fn finish(self, folder: &str, facts: &mut Facts) {
        let address = address_of(folder);
        let mut function = Function::new(address.unwrap_or_default(), self.origin);
        function.capability_file = link(self.top_generation, self.supported_lanes);
        for state in self.states {
            if let (Some(_), Some(link)) = (address, link(state.generation, state.lanes)) {
                function.add_reading(Reading {
                    link,
                    load: Load::Unknown,
                    origin: state.origin,
                });
            } else if let Some(lanes) = state.lanes {
                facts.host.fragments.links.push(LinkFragment {
                    cited: state.origin.to_string().into(),
                    address,
                    vendor: None,
                    is_graphics: folder.contains("/drm/card"),
                    lanes,
                    supported_lanes: self.supported_lanes,
                    is_below_top_speed: state.generation.is_some()
                        && state.generation < self.top_generation,
                });
            }
        }
        if address.is_some() {
            facts.functions.push(function);
        }
    }
}

fn link(generation: Option<u8>, lanes: Option<u8>) -> Option<Link> {
    Link::new(generation?.into(), lanes?.into())
}

#[derive(Default)]
struct ShownFiles {
    links_by_folder: BTreeMap<String, LinkFiles>,
    other_files: TreeReader,
    /// The file that the line before has named.
    headed: Option<String>,
    /// The line of the last `cat`, and how many of its files have been read.
    command_line: u64,
    printed: usize,
}

impl ShownFiles {
    /// The file that a line with no path is from.
    fn file_of(&mut self, line: &Line, context: &Context) -> Option<String> {
        if self.command_line != context.command.line {
            self.command_line = context.command.line;
            self.printed = 0;
        }
        if let Some(path) = self.headed.take() {
            return could_hold(&path, line.lower).then_some(path);
        }
        let path = context.command.files.printed.get(self.printed)?;
        if !could_hold(path, line.lower) {
            // An error stands in for a file.
            self.printed += usize::from(line.lower.starts_with("cat: "));
            return None;
        }
        let has_more_lines = path.contains("/aer_dev_") && !line.lower.starts_with("total_");
        self.printed += usize::from(!has_more_lines);
        Some(path.clone())
    }

    fn read_file(
        &mut self,
        path: &str,
        value: &Line,
        context: &Context,
        facts: &mut Facts,
    ) -> Result<()> {
        let origin = context.cite(value);
        if let Some((folder, name)) = link_file(path) {
            let files = self.links_by_folder.entry(folder.to_owned());
            let files = files.or_insert_with(|| LinkFiles {
                origin: origin.clone(),
                ..LinkFiles::default()
            });
            files.read(name, value.lower, origin);
            limits::within(
                self.links_by_folder.len(),
                limits::FUNCTIONS,
                "PCI functions",
            )?;
        } else if let Some(address) = path.strip_suffix(IOMMU_TYPE).and_then(address_of) {
            let mut function = Function::new(address, origin);
            function.iommu = Text::known(value.text);
            facts.functions.push(function);
        } else if let Some(place) = Place::of(path) {
            self.other_files.cite(origin);
            self.other_files
                .read(place, Content::File(&mut value.text.as_bytes()))?;
        }
        Ok(())
    }
}

impl Reader for ShownFiles {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if let Some(path) = heading(line, context) {
            self.headed = Some(path);
        } else if let Some((path, value)) = path_and_value(line, context) {
            self.read_file(&path, &value, context, facts)?;
        } else if let Some(path) = self.file_of(line, context) {
            self.read_file(&path, line, context, facts)?;
        } else {
            return Ok(Step::Declined);
        }
        Ok(Step::Taken)
    }

    fn could_print(&self, line: &Line) -> bool {
        // The second line of the driver's banner.
        line.lower.starts_with("gcc version:")
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        let mut iommu_types = std::mem::take(&mut facts.functions);
        *facts = self.other_files.finish()?.facts;
        facts.lists_every_function = false;
        facts.functions.append(&mut iommu_types);
        for (folder, files) in self.links_by_folder {
            files.finish(&folder, facts);
        }
        Ok(Outcome::Recognised)
    }
}
