//! The table of formats that a text can hold.

use super::json::{JsonReader, ReadJson};
use super::lines::Line;
use super::reader::{Context, Reader, Start};
use super::tools::{
    bandwidth_test, bug_report, diagnosis, dmidecode, hwloc, kernel_log, lspci, lspci_tree, nccl,
    numactl, nvbandwidth, nvidia_smi, p2p_test, quoted_files, topo_matrix,
};
use super::xml::{ReadXml, XmlReader};
use crate::base::words;

pub(super) struct Format {
    /// As the output lists it among the sources.
    pub name: &'static str,
    /// As the error for unrecognised input lists it, if it is worth listing.
    pub words: Option<&'static str>,
    pub syntax: Syntax,
}

pub(super) enum Syntax {
    /// Lines that stay together, up to a prompt, a fence or another tool's output.
    Lines(Start),
    /// Lines that can be anywhere in a run. One reader gets them all.
    Scattered(Start),
    Xml {
        root: &'static str,
        read: ReadXml,
    },
    Json {
        first_keys: &'static [&'static str],
        read: ReadJson,
    },
    /// It holds other formats, and `run` reads what is around them.
    Frame,
}

/// A line that the open reader does not take is offered to these in order.
pub(super) static FORMATS: &[Format] = &[
    Format {
        name: "lspci",
        words: Some("lspci (plain, -vv, -xxxx)"),
        syntax: Syntax::Lines(lspci::start),
    },
    Format {
        name: "lspci -t",
        words: Some("lspci -t"),
        syntax: Syntax::Lines(lspci_tree::start),
    },
    Format {
        name: "nvidia-smi -q",
        words: Some("nvidia-smi -q"),
        syntax: Syntax::Lines(nvidia_smi::start_query),
    },
    Format {
        name: "nvidia-smi -q -x",
        words: Some("nvidia-smi -q -x"),
        syntax: Syntax::Xml {
            root: "nvidia_smi_log",
            read: nvidia_smi::read_xml,
        },
    },
    Format {
        name: "nvidia-smi topo -m",
        words: Some("nvidia-smi topo -m"),
        syntax: Syntax::Lines(topo_matrix::start),
    },
    Format {
        name: "nvidia-smi",
        words: None,
        syntax: Syntax::Lines(nvidia_smi::start_errors),
    },
    Format {
        name: bug_report::NAME,
        words: Some("nvidia-bug-report.sh"),
        syntax: Syntax::Frame,
    },
    Format {
        name: "quoted files",
        words: None,
        syntax: Syntax::Scattered(quoted_files::start),
    },
    Format {
        name: "numactl -H",
        words: Some("numactl -H"),
        syntax: Syntax::Lines(numactl::start),
    },
    Format {
        name: "dmidecode",
        words: Some("dmidecode"),
        syntax: Syntax::Lines(dmidecode::start),
    },
    Format {
        name: "bandwidthTest",
        words: Some("bandwidthTest"),
        syntax: Syntax::Lines(bandwidth_test::start),
    },
    Format {
        name: "p2pBandwidthLatencyTest",
        words: Some("p2pBandwidthLatencyTest"),
        syntax: Syntax::Lines(p2p_test::start),
    },
    Format {
        name: "nvbandwidth",
        words: Some("nvbandwidth"),
        syntax: Syntax::Lines(nvbandwidth::start),
    },
    Format {
        name: "nvbandwidth",
        words: None,
        syntax: Syntax::Json {
            first_keys: &["nvbandwidth"],
            read: nvbandwidth::read_json,
        },
    },
    Format {
        name: "hwloc XML",
        words: Some("lstopo (XML)"),
        syntax: Syntax::Xml {
            root: "topology",
            read: hwloc::read,
        },
    },
    Format {
        name: "NCCL XML",
        words: Some("NCCL (topology XML)"),
        syntax: Syntax::Xml {
            root: "system",
            read: nccl::read,
        },
    },
    Format {
        name: "diagnosis",
        words: None,
        syntax: Syntax::Json {
            first_keys: diagnosis::FIRST_KEYS,
            read: diagnosis::read,
        },
    },
    Format {
        name: "kernel log",
        words: Some("dmesg or journalctl"),
        syntax: Syntax::Scattered(kernel_log::start),
    },
];

impl Format {
    /// A reader, if this line starts output in this format.
    pub(super) fn start(&self, line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
        match self.syntax {
            Syntax::Lines(start) | Syntax::Scattered(start) => start(line, context),
            Syntax::Xml { root, read } => XmlReader::start(root, read, line, context),
            Syntax::Json { first_keys, read } => JsonReader::start(first_keys, read, line, context),
            Syntax::Frame => None,
        }
    }

    pub(super) fn is_scattered(&self) -> bool {
        matches!(self.syntax, Syntax::Scattered(_))
    }
}

pub(crate) fn formats_in_words() -> String {
    words::joined(FORMATS.iter().filter_map(|format| format.words), ", ")
}
