//! PyTorch's and vLLM's `collect_env`, which their bug templates ask for: the GPUs' names, the
//! driver and `lscpu`. vLLM's also has nvidia-smi's matrix, which its own reader takes.

use anyhow::Result;

use super::lscpu::Lscpu;
use super::nvidia_smi::list::listed_gpu;
use crate::base::Text;
use crate::evidence::DriverState;
use crate::input::section::Facts;
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Outcome, Reader, Step};

const FIRST_LINE: &str = "collecting environment information";
const GPUS_KEY: &str = "gpu models and configuration";
/// Where an excerpt may start.
const OWN_STARTS: [&str; 5] = [
    FIRST_LINE,
    "python platform",
    "cuda used to build pytorch",
    "is cuda available",
    GPUS_KEY,
];
const NO_CUDA: &str = "PyTorch says that CUDA is not available";

pub(crate) fn start(line: &Line, _: &mut Context) -> Option<Box<dyn Reader>> {
    if OWN_STARTS.iter().any(|start| line.lower.starts_with(start)) {
        Some(Box::<CollectEnv>::default())
    } else {
        None
    }
}

/// Whether a line is of the list of variables that vLLM prints last, below the matrix.
pub(super) fn is_in_variables(line: &Line) -> bool {
    let Some((name, _)) = line.text.split_once('=') else {
        return false;
    };
    // A rule of equals signs has an empty name.
    name.bytes()
        .all(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit() || byte == b'_')
}

#[derive(Default)]
struct CollectEnv {
    lscpu: Lscpu,
    in_gpus: bool,
    /// Such a PyTorch finds no CUDA on any machine.
    is_built_without_cuda: bool,
    has_fields: bool,
}

impl CollectEnv {
    fn read_gpu(&self, line: &Line, context: &Context, facts: &mut Facts) -> Option<()> {
        facts.gpus.push(listed_gpu(line, context.cite(line))?);
        Some(())
    }

    fn read_field(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Option<()> {
        if self.in_gpus && line.lower.starts_with("gpu ") {
            return self.read_gpu(line, context, facts);
        }
        let (key, value) = line.key_and_value()?;
        self.in_gpus = key == GPUS_KEY;
        match key {
            // A lone GPU is on the same line.
            GPUS_KEY => {
                self.read_gpu(&line.tail(line.text.len() - value.len()), context, facts);
            }
            "nvidia driver version" if value.contains('.') => {
                facts.host.driver = value.split(' ').next().and_then(Text::known);
            }
            "os" if value.contains("windows") => facts.host.windows = Some(true),
            "python platform" if value.contains("microsoft") => facts.host.windows = Some(true),
            "cuda used to build pytorch" => self.is_built_without_cuda = !value.contains('.'),
            "is cuda available" => {
                if matches!(value, "false" | "no") && !self.is_built_without_cuda {
                    facts.driver = Some(DriverState {
                        unavailable: Some(NO_CUDA.into()),
                        ..DriverState::default()
                    });
                }
            }
            _ => return self.lscpu.read_field(line, &mut facts.host),
        }
        Some(())
    }
}

impl Reader for CollectEnv {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if line.lower.starts_with(FIRST_LINE) && !self.has_fields {
            return Ok(Step::Taken);
        }
        let step = Step::taken_if(self.read_field(line, context, facts));
        self.has_fields |= step == Step::Taken;
        Ok(step)
    }

    fn could_print(&self, line: &Line) -> bool {
        const STARTS: [&str; 4] = ["[pip", "[conda]", "[uv]", "/"];
        line.key_and_value().is_some()
            || STARTS.iter().any(|start| line.lower.starts_with(start))
            || line.lower.contains('=')
    }

    fn finish(self: Box<Self>, _: &mut Context, facts: &mut Facts) -> Result<Outcome> {
        if !self.has_fields {
            return Ok(Outcome::Nothing);
        }
        self.lscpu.place_nodes(&mut facts.host);
        Ok(Outcome::Recognised)
    }
}
