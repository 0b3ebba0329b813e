//! A model's architecture and sizes, from its GGUF file.

use super::experts::Routing;
use super::keys::Keys;
use super::positions::Positions;
use super::{Loaded, ModelFile};
use crate::local::architecture::Architecture;
use crate::local::store;

/// Gemma 3 27B scales its scores by the width for each head, which is not its head size. llama.cpp writes no key for
/// that, and knows the model by its layers.
const GEMMA3_27B_LAYERS: usize = 62;

#[derive(Clone, Debug)]
pub struct Config {
    pub layers: usize,
    pub context: usize,
    pub vocabulary: usize,
    pub width: usize,
    /// In a mixture, that of one expert.
    pub feed_forward: usize,
    pub heads: usize,
    pub cache_heads: usize,
    pub head_size: usize,
    pub epsilon: f32,
    pub embedding_factor: f32,
    pub score_divisor: f32,
    pub logit_divisor: f32,
    pub positions: Positions,
    pub routing: Option<Routing>,
    pub(in crate::local) architecture: &'static Architecture,
}

impl Config {
    /// `context` is a limit below the model's own.
    pub fn read(file: &ModelFile, context: Option<usize>) -> Loaded<Self> {
        let keys = Keys::new(file)?;
        let architecture = keys.architecture;
        if !architecture.experts && keys.get("expert_count").and_then(store::integer).is_some_and(|count| count > 1) {
            return Err(keys.unsupported("a mixture of experts other than Qwen3's"));
        }
        if keys.factor("final_logit_softcapping")?.is_some() {
            return Err(keys.unsupported("a soft cap on the logits"));
        }

        let (width, heads) = (keys.size("embedding_length", None)?, keys.size("attention.head_count", None)?);
        let cache_heads = keys.size("attention.head_count_kv", Some(heads))?;
        let head_size = keys.size("attention.key_length", Some(width / heads))?;
        if !heads.is_multiple_of(cache_heads) || head_size == 0 || !head_size.is_multiple_of(2) {
            return Err(keys.invalid("attention.head_count"));
        }
        let layers = keys.size("block_count", None)?;
        let context = keys.size("context_length", None)?.min(context.unwrap_or(usize::MAX));
        let embedding = file.content.tensor_infos.get("token_embd.weight").and_then(|info| info.shape.dims2().ok());
        let feed_forward = if architecture.experts { "expert_feed_forward_length" } else { "feed_forward_length" };
        let mut config = Self {
            layers,
            context,
            vocabulary: embedding.ok_or_else(|| file.damaged("tensor token_embd.weight is missing"))?.0,
            width,
            feed_forward: keys.size(feed_forward, None)?,
            heads,
            cache_heads,
            head_size,
            epsilon: keys.positive("attention.layer_norm_rms_epsilon", None)?,
            embedding_factor: if architecture.scales_embeddings { (width as f32).sqrt() } else { 1.0 },
            score_divisor: match keys.factor("attention.scale")? {
                Some(scale) => scale.recip(),
                None if architecture.name == "gemma3" && layers == GEMMA3_27B_LAYERS => ((width / heads) as f32).sqrt(),
                None => (head_size as f32).sqrt(),
            },
            logit_divisor: 1.0,
            positions: Positions::read(&keys, head_size, context)?,
            routing: architecture.experts.then(|| Routing::read(&keys)).transpose()?,
            architecture,
        };
        if architecture.multipliers {
            config.apply_multipliers(&keys)?;
        }
        Ok(config)
    }

    /// Granite multiplies all that it adds to the hidden state by one factor. Here the state is held divided by that
    /// factor instead, so that the layers need no change: only norms read it, and they see the same if their epsilon is
    /// scaled alike.
    fn apply_multipliers(&mut self, keys: &Keys) -> Loaded<()> {
        let residual = keys.factor("residual_scale")?.unwrap_or(1.0);
        self.embedding_factor = keys.factor("embedding_scale")?.unwrap_or(1.0) / residual;
        self.epsilon /= residual * residual;
        self.logit_divisor = keys.positive("logit_scale", None)?;
        Ok(())
    }

    /// The width of a token's queries.
    pub fn query_width(&self) -> usize {
        self.heads * self.head_size
    }

    /// The width of a token's keys, and of its values.
    pub fn cache_width(&self) -> usize {
        self.cache_heads * self.head_size
    }
}
