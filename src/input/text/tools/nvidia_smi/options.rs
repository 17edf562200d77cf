//! What nvidia-smi's command line says of its output, once grep or `noheader` has taken the labels.

use crate::base::limits;
use crate::evidence::GpuKey;
use crate::input::text::values::past;
use crate::pci::Address;

#[derive(Clone, Default)]
pub(crate) struct Options {
    /// `-q`.
    pub(super) is_query: bool,
    /// The list after `--query-gpu`.
    pub(super) columns: Option<String>,
    /// With `-l` or `-lms`, each GPU comes again and again.
    pub(super) loops: bool,
    /// `-i`. `None` stands for a GPU that is chosen by UUID, serial number or a shell's variable.
    chosen: Vec<Option<GpuKey>>,
}

impl Options {
    /// Of the first run in a command line that leaves labels out. The line is in lower case.
    pub(crate) fn parse(command: &str) -> Option<Self> {
        let runs = command.split(['|', ';', '&']);
        runs.filter_map(|run| past(run, "nvidia-smi"))
            .map(Self::of_run)
            .find(|options| options.is_query || options.columns.is_some())
    }

    fn of_run(arguments: &str) -> Self {
        let mut options = Self::default();
        let mut words = arguments
            .split([' ', '='])
            .map(|word| word.trim_matches(['"', '\'', '`']));
        while let Some(word) = words.next() {
            match word {
                "-q" | "--query" | "-a" => options.is_query = true,
                "--query-gpu" => options.columns = words.next().map(String::from),
                "-l" | "-lms" | "--loop" | "--loop-ms" => options.loops = true,
                "-i" | "--id" => {
                    let ids = words.next().unwrap_or_default().split(',');
                    options.chosen = ids.take(limits::GPUS).map(chosen_gpu).collect();
                }
                _ => {}
            }
        }
        options
    }

    /// The GPU whose output comes at this place, counted from 0, where nothing in it says which.
    pub(super) fn gpu_at(&self, position: u32) -> GpuKey {
        match self.chosen[..] {
            [Some(only)] => only,
            _ => match self.chosen.get(position as usize) {
                Some(&Some(key)) => key,
                _ => GpuKey::Position(position),
            },
        }
    }

    pub(super) fn chooses_one_gpu(&self) -> bool {
        self.chosen.len() == 1
    }
}

fn chosen_gpu(id: &str) -> Option<GpuKey> {
    match id.parse::<u16>() {
        Ok(number) => Some(GpuKey::Index(number.into())),
        Err(_) => Address::parse(id).map(GpuKey::Address),
    }
}
