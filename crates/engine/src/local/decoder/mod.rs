//! The one decoder for every architecture and device.

mod backend;
mod config;
mod file;

pub use backend::{Backend, Cache, HeadNorms, Loaded, Projection, STEP_OUTPUTS, STEP_TOKENS, Segment, Step};
use candle_core::{Result, Tensor};
pub use config::Config;
pub use file::ModelFile;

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
    query_key_value: [B::Matrix; 3],
    head_norms: Option<HeadNorms<B::Vector>>,
    attention_output: B::Matrix,
    feed_forward_norm: B::Vector,
    gate_up: [B::Matrix; 2],
    down: B::Matrix,
}

impl<B: Backend> Decoder<B> {
    pub fn load(file: &ModelFile, config: Config, backend: B) -> Loaded<Self> {
        let mut loader = Loader { file, backend };
        let embedding = loader.matrix("token_embd", config.vocabulary, config.width)?;
        let output = match file.has("output.weight") {
            true => loader.matrix("output", config.vocabulary, config.width)?,
            false => embedding.clone(),
        };
        let layers = (0..config.layers).map(|index| loader.layer(index, &config)).collect::<Loaded<_>>()?;
        let output_norm = loader.norm("output_norm", config.width)?;
        Ok(Self { backend: loader.backend, config, embedding, layers, output_norm, output: [output] })
    }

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
            hidden = backend.add_product(hidden, &attended, false, &layer.attention_output)?;
            let gates = backend.project(Projection::FeedForward, &hidden, &layer.feed_forward_norm, &layer.gate_up)?;
            hidden = backend.add_product(hidden, &gates, true, &layer.down)?;
        }
        backend.project(Projection::Logits, &hidden, &self.output_norm, &self.output).map(Some)
    }

    /// A row of logits, without a backend's padding.
    pub fn row(&self, logits: &Tensor, row: usize) -> Result<Tensor> {
        logits.get(row)?.narrow(0, 0, self.config.vocabulary)
    }
}

struct Loader<'a, B> {
    file: &'a ModelFile,
    backend: B,
}

impl<B: Backend> Loader<'_, B> {
    fn matrix(&mut self, name: &str, rows: usize, columns: usize) -> Loaded<B::Matrix> {
        let info = self.file.info(&format!("{name}.weight"), &[rows, columns])?;
        self.backend.matrix(self.file, info, self.file.optional_vector(&format!("{name}.bias"), rows)?)
    }

    fn norm(&self, name: &str, length: usize) -> Loaded<B::Vector> {
        self.backend.vector(self.file.vector(&format!("{name}.weight"), length)?)
    }

    fn layer(&mut self, index: usize, config: &Config) -> Loaded<Layer<B>> {
        let name = |part: &str| format!("blk.{index}.{part}");
        let &Config { width, feed_forward, head_size, .. } = config;
        let head_norms = match self.file.has(&name("attn_q_norm.weight")) {
            true => Some(HeadNorms {
                query: self.norm(&name("attn_q_norm"), head_size)?,
                key: self.norm(&name("attn_k_norm"), head_size)?,
            }),
            false => None,
        };
        Ok(Layer {
            attention_norm: self.norm(&name("attn_norm"), width)?,
            query_key_value: [
                self.matrix(&name("attn_q"), config.query_width(), width)?,
                self.matrix(&name("attn_k"), config.cache_width(), width)?,
                self.matrix(&name("attn_v"), config.cache_width(), width)?,
            ],
            head_norms,
            attention_output: self.matrix(&name("attn_output"), width, config.query_width())?,
            feed_forward_norm: self.norm(&name("ffn_norm"), width)?,
            gate_up: [
                self.matrix(&name("ffn_gate"), feed_forward, width)?,
                self.matrix(&name("ffn_up"), feed_forward, width)?,
            ],
            down: self.matrix(&name("ffn_down"), width, feed_forward)?,
        })
    }
}

/// A failure to get memory, threads or a device.
pub fn cannot_run(cause: impl std::fmt::Display) -> LoadError {
    LoadError::new(format!("the model could not be set up: {cause}"), "Free some memory, or use a smaller model")
        .of(rightshape_base::ErrorKind::TooLarge)
}
