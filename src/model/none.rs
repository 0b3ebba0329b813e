//! `--model none`.

use super::{Asked, Completion, Model, ModelError, Request};

/// A first tier that is never asked, so that only captions, tables and examples read the document.
#[derive(Clone, Copy, Debug, Default)]
pub struct NoModel;

impl Model for NoModel {
    fn name(&self) -> &str {
        "none"
    }

    fn generate(&self, _: &Request) -> Result<Completion, ModelError> {
        Err(ModelError::Failed("`none` is no language model; name one with --model".into()))
    }

    fn asked(&self) -> Asked {
        Asked::Never
    }

    fn concurrency(&self) -> usize {
        std::thread::available_parallelism().map_or(1, usize::from)
    }
}
