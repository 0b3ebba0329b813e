//! The operations that the decoder is written in.

use std::io;

use candle_core::quantized::gguf_file::TensorInfo;
use candle_core::{Result, Tensor};
use rightshape_mask::Mask;

use super::{Experts, ModelFile};
use crate::local::LoadError;

/// The most tokens in a step.
pub const STEP_TOKENS: usize = 256;
/// The most tokens of a step that get logits.
pub const STEP_OUTPUTS: usize = 64;

/// The keys and values of one sequence. A clone shares their memory with the original, and either may then change.
pub trait Cache: Clone + Default + Send + 'static {
    /// How many tokens it holds.
    fn length(&self) -> usize;

    /// Forgets the tokens past `length`.
    fn truncate(&mut self, length: usize);
}

/// The tokens of one step, which may belong to many sequences.
pub struct Step<C> {
    pub tokens: Vec<u32>,
    pub segments: Vec<Segment<C>>,
}

/// A run of a step's tokens that continues one sequence.
pub struct Segment<C> {
    pub cache: C,
    /// The position of its first token.
    pub position: usize,
    /// The row of its first token in the step.
    pub row: usize,
    pub tokens: usize,
    /// How many of its last tokens get logits.
    pub outputs: usize,
    /// The row of the first of those among the logits.
    pub output_row: usize,
}

impl<C: Cache> Step<C> {
    pub fn new() -> Self {
        Self { tokens: Vec::with_capacity(STEP_TOKENS), segments: Vec::with_capacity(STEP_TOKENS) }
    }

    /// How many tokens get logits.
    pub fn outputs(&self) -> usize {
        self.segments.last().map_or(0, |last| last.output_row + last.outputs)
    }

    pub fn push(&mut self, cache: C, tokens: impl IntoIterator<Item = u32>, outputs: usize) {
        let (position, row, output_row) = (cache.length(), self.tokens.len(), self.outputs());
        self.tokens.extend(tokens);
        self.segments.push(Segment { cache, position, row, tokens: self.tokens.len() - row, outputs, output_row });
    }

    /// Empties the step, and hands back the caches.
    pub fn drain(&mut self) -> impl Iterator<Item = Segment<C>> {
        self.tokens.clear();
        self.segments.drain(..)
    }
}

/// What a set of projections computes.
pub enum Projection {
    Attention,
    Logits,
}

/// The normalisation of each query and key head.
pub struct HeadNorms<V> {
    pub query: V,
    pub key: V,
}

/// Tensors have a row for each token. A backend may return larger ones, and reuse them in the next layer.
pub trait Backend: Send + 'static {
    type Matrix: Clone + Send;
    type Vector: Send;
    type Cache: Cache;

    /// Names the device and the kernels.
    fn name(&self) -> &'static str;
    fn cache_bytes_per_token(&self) -> usize;

    /// If its caches can be saved: the revision of their bytes, and the tokens in a page.
    fn saved_form(&self) -> Option<(u32, usize)> {
        None
    }

    /// The bytes of the first `tokens`, which fill whole pages.
    fn pages<'a>(&self, _cache: &'a Self::Cache, _tokens: usize) -> Vec<&'a [u8]> {
        Vec::new()
    }

    /// A cache of `tokens`, whose pages `fill` writes in turn.
    fn restore(&self, _tokens: usize, _fill: &mut dyn FnMut(&mut [u8]) -> io::Result<()>) -> io::Result<Self::Cache> {
        Err(io::ErrorKind::Unsupported.into())
    }

    fn matrix(&mut self, file: &ModelFile, info: &TensorInfo, bias: Option<Vec<f32>>) -> Loaded<Self::Matrix>;
    fn vector(&self, values: Vec<f32>) -> Loaded<Self::Vector>;

    /// Begins a step, and returns its hidden state.
    fn embed(&mut self, embedding: &Self::Matrix, step: &mut Step<Self::Cache>) -> Result<Tensor>;

    /// Normalises the hidden state, and puts its products with the matrices side by side.
    fn project(
        &mut self,
        projection: Projection,
        hidden: &Tensor,
        norm: &Self::Vector,
        matrices: &[Self::Matrix],
    ) -> Result<Tensor>;

    /// Adds a layer's keys and values to the caches, and attends to them. With `outputs_only`, the result has only
    /// the rows that get logits.
    fn attend(
        &mut self,
        layer: usize,
        projected: &Tensor,
        norms: Option<&HeadNorms<Self::Vector>>,
        step: &mut Step<Self::Cache>,
        outputs_only: bool,
    ) -> Result<Tensor>;

    /// Drops the rows that get no logits, for the rest of the step.
    fn keep_outputs(&mut self, hidden: Tensor, step: &Step<Self::Cache>) -> Result<Tensor>;

    /// Adds a product to the hidden state, after normalising it if there is a `post_norm`.
    fn add_product(
        &mut self,
        hidden: Tensor,
        input: &Tensor,
        matrix: &Self::Matrix,
        post_norm: Option<&Self::Vector>,
    ) -> Result<Tensor>;

    /// The same for the product of `down` and the gated values of the normalised hidden state: the activation of the
    /// first half of its products with `gate_up`, times the second half.
    fn add_feed_forward(
        &mut self,
        hidden: Tensor,
        norm: &Self::Vector,
        gate_up: &[Self::Matrix],
        down: &Self::Matrix,
        post_norm: Option<&Self::Vector>,
    ) -> Result<Tensor>;

    /// Adds to the hidden state what each token's experts give for its normalised row.
    fn add_experts(&mut self, hidden: Tensor, norm: &Self::Vector, experts: &Experts<Self::Matrix>) -> Result<Tensor>;

    /// The likeliest token of a row of logits, and its logit.
    fn best(&mut self, logits: &Tensor, row: usize) -> Result<(u32, f32)>;

    /// The logarithm of the softmax's denominator, given the row's largest logit.
    fn log_sum_exp(&mut self, logits: &Tensor, row: usize, largest: f32) -> Result<f32>;

    /// Sets the logits of a row that the mask forbids to negative infinity.
    fn apply_mask(&mut self, logits: &Tensor, row: usize, mask: &Mask) -> Result<()>;
}

pub type Loaded<T> = std::result::Result<T, LoadError>;
