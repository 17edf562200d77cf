//! The line with which a benchmark or a job dies of a CUDA error.

use anyhow::Result;

use crate::evidence::Origin;
use crate::input::section::{Facts, Omission};
use crate::input::text::lines::Line;
use crate::input::text::reader::{Context, Era, Outcome, Reader, Step};
use crate::input::text::values::{leading, past};
use crate::vendor::nvidia::cuda_errors::{self, CudaError};

const NO_FAULT: Omission = Omission::unused(
    "a program stopped at a CUDA error that is no proof against a GPU, as when memory is full, no \
     GPU is visible or it was built for another; run `gputopo doctor` there",
);

enum Stop {
    /// nvbandwidth's check of what it copied, which names no GPU.
    WrongData,
    /// The machine turns every program away.
    Machine(&'static CudaError),
    /// The program, or how it was started, may be the cause.
    Other,
}

impl Stop {
    fn of(error: Option<&'static CudaError>) -> Self {
        error.map_or(Self::Other, Self::Machine)
    }

    /// `text` is in lower case.
    fn reported_in(text: &str) -> Option<Self> {
        // PyTorch's sentence is long, and its end is often pasted alone.
        if let Some(rest) = text.strip_prefix("error ") {
            return numbered_and_described(rest).map(Self::Machine);
        }
        if text
            .trim_start()
            .starts_with("invalid value when checking the pattern")
        {
            return Some(Self::WrongData);
        }
        if !text.contains("cuda") {
            return None;
        }
        if let Some(rest) = past(text, "cuda error at ") {
            let code = leading(past(rest, "code=")?)?;
            return Some(Self::of(cuda_errors::with_code(code)));
        }
        if let Some((call, rest)) = text.split_once(" returned ")
            && call.starts_with("cuda")
            && !call.contains(' ')
        {
            let code = rest.parse().ok().filter(|&code| code > 0)?;
            return Some(Self::of(cuda_errors::with_code(code)));
        }
        if let Some(rest) = past(text, "unexpected error from cuda") {
            let code = leading(past(rest, "? error ")?)?;
            return Some(Self::of(cuda_errors::with_code(code)));
        }
        let is_nvbandwidths = text.contains("[cuda") && text.contains(" in expression");
        let rest = match past(text, "cuda failure ").or_else(|| past(text, "cuda error: ")) {
            Some(rest) => rest,
            None if is_nvbandwidths => text,
            None => return None,
        };
        Some(Self::of(cuda_errors::described_in(rest)))
    }
}

/// Reads `802: system not yet initialized`.
fn numbered_and_described(text: &str) -> Option<&'static CudaError> {
    let error = cuda_errors::with_code(leading(text)?)?;
    // Any program can have an unknown error.
    (error.is_configuration && text.contains(error.description)).then_some(error)
}

/// Notes the error that a text in lower case reports, if it reports one.
pub(super) fn note(text: &str, origin: Origin, facts: &mut Facts) -> Option<()> {
    match Stop::reported_in(text)? {
        Stop::Machine(error) => {
            facts
                .probes
                .pasted_errors
                .entry(error.name)
                .or_insert(origin);
        }
        Stop::WrongData => {
            facts.probes.pasted_wrong_data.get_or_insert(origin);
        }
        Stop::Other => {
            facts.omission.get_or_insert(NO_FAULT);
        }
    }
    Some(())
}

pub(crate) fn start(line: &Line, context: &mut Context) -> Option<Box<dyn Reader>> {
    if context.era == Era::Past {
        return None;
    }
    Stop::reported_in(line.lower)?;
    Some(Box::new(CudaErrors))
}

struct CudaErrors;

impl Reader for CudaErrors {
    fn read(&mut self, line: &Line, context: &Context, facts: &mut Facts) -> Result<Step> {
        if context.era == Era::Past {
            return Ok(Step::Declined);
        }
        Ok(Step::taken_if(note(line.lower, context.cite(line), facts)))
    }

    /// What the CUDA samples and nvbandwidth print below the error.
    fn could_print(&self, line: &Line) -> bool {
        line.lower.starts_with("-> ")
            || line.lower.starts_with("current offset ")
            || line.lower == "result = fail"
    }

    fn finish(self: Box<Self>, _: &mut Context, _: &mut Facts) -> Result<Outcome> {
        Ok(Outcome::Recognised)
    }
}
