//! The one decoder for every architecture and device.

mod backend;
mod config;
mod experts;
mod file;
mod keys;
mod load;
mod positions;

pub use backend::{Backend, Cache, HeadNorms, Loaded, Projection, STEP_OUTPUTS, STEP_TOKENS, Segment, Step};
use candle_core::{Result, Tensor};
pub use config::Config;
pub use experts::{Experts, Route, Routing};
pub use file::{ModelFile, matrices_of};
pub use positions::LayerKind;

use super::LoadError;

/// For the threads that run a decoder. In an unoptimised build, an unrolled kernel takes 2 MB of stack.
pub const STACK_BYTES: usize = 8 << 20;

pub struct Decoder<B: Backend> {
    pub backend: B,
    pub config: Config,
    embedding: B::Matrix,
    layers: Vec<Layer<B>>,
    output_norm: B::Vector,
    output: [B::Matrix; 1],
}

struct Layer<B: Backend> {
    attention_norm: B::Vector,
    /// Three matrices, or one that holds their rows in turn.
    query_key_value: Vec<B::Matrix>,
    head_norms: Option<HeadNorms<B::Vector>>,
    attention_output: B::Matrix,
    attention_post_norm: Option<B::Vector>,
    feed_forward_norm: B::Vector,
    feed_forward: FeedForward<B::Matrix>,
    feed_forward_post_norm: Option<B::Vector>,
}

enum FeedForward<M> {
    Dense { gate_up: Vec<M>, down: M },
    Mixture(Experts<M>),
}

impl<B: Backend> Decoder<B> {
    /// Adds the step's tokens to their caches, and returns the logits of those that asked for them.
    pub fn forward(&mut self, step: &mut Step<B::Cache>) -> Result<Option<Tensor>> {
        if let Some(token) = step.tokens.iter().find(|&&token| token as usize >= self.config.vocabulary) {
            candle_core::bail!("token {token} is not among the model's {} embeddings", self.config.vocabulary);
        }
        let backend = &mut self.backend;
        let mut hidden = backend.embed(&self.embedding, step)?;
        for (index, layer) in self.layers.iter().enumerate() {
            // Of the last layer, later tokens need only the keys and values.
            let last = index + 1 == self.layers.len();
            let heads =
                backend.project(Projection::Attention, &hidden, &layer.attention_norm, &layer.query_key_value)?;
            let attended = backend.attend(index, &heads, layer.head_norms.as_ref(), step, last)?;
            if last {
                if step.outputs() == 0 {
                    return Ok(None);
                }
                hidden = backend.keep_outputs(hidden, step)?;
            }
            let post_norm = layer.attention_post_norm.as_ref();
            hidden = backend.add_product(hidden, &attended, &layer.attention_output, post_norm)?;
            hidden = match &layer.feed_forward {
                FeedForward::Dense { gate_up, down } => {
                    let post_norm = layer.feed_forward_post_norm.as_ref();
                    backend.add_feed_forward(hidden, &layer.feed_forward_norm, gate_up, down, post_norm)?
                }
                FeedForward::Mixture(experts) => backend.add_experts(hidden, &layer.feed_forward_norm, experts)?,
            };
        }
        backend.project(Projection::Logits, &hidden, &self.output_norm, &self.output).map(Some)
    }

    /// A row of logits, without a backend's padding.
    pub fn row(&self, logits: &Tensor, row: usize) -> Result<Tensor> {
        logits.get(row)?.narrow(0, 0, self.config.vocabulary)
    }
}

/// A failure to get memory, threads or a device.
pub fn cannot_run(cause: impl std::fmt::Display) -> LoadError {
    LoadError::new(format!("the model could not be set up: {cause}"), "Free some memory, or use a smaller model")
        .of(rightshape_base::ErrorKind::TooLarge)
}
