//! BERT with a head that labels each token (Devlin et al., arXiv:1810.04805).

use candle_core::{Device, Module, Result, Tensor};
use candle_nn::ops::softmax_last_dim;
use candle_nn::{Embedding, LayerNorm, Linear, VarBuilder, embedding, layer_norm, linear};
use serde::Deserialize;

/// The keys of `config.json` that matter here.
#[derive(Deserialize)]
pub(super) struct Config {
    vocab_size: usize,
    hidden_size: usize,
    intermediate_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: std::num::NonZeroUsize,
    pub max_position_embeddings: usize,
    type_vocab_size: usize,
    layer_norm_eps: f64,
    pub id2label: std::collections::BTreeMap<usize, String>,
}

pub(super) struct Bert {
    words: Embedding,
    positions: Embedding,
    segments: Embedding,
    norm: LayerNorm,
    layers: Vec<Layer>,
    classifier: Linear,
}

struct Layer {
    heads: usize,
    query: Linear,
    key: Linear,
    value: Linear,
    attended: Linear,
    attended_norm: LayerNorm,
    up: Linear,
    down: Linear,
    down_norm: LayerNorm,
}

impl Bert {
    pub fn load(config: &Config, weights: &VarBuilder) -> Result<Self> {
        let (width, inner) = (config.hidden_size, config.intermediate_size);
        let norm = |weights| layer_norm(width, config.layer_norm_eps, weights);
        let layer = |index| {
            let weights = weights.pp(format!("bert.encoder.layer.{index}"));
            let square = |name| linear(width, width, weights.pp(name));
            Ok(Layer {
                heads: config.num_attention_heads.get(),
                query: square("attention.self.query")?,
                key: square("attention.self.key")?,
                value: square("attention.self.value")?,
                attended: square("attention.output.dense")?,
                attended_norm: norm(weights.pp("attention.output.LayerNorm"))?,
                up: linear(width, inner, weights.pp("intermediate.dense"))?,
                down: linear(inner, width, weights.pp("output.dense"))?,
                down_norm: norm(weights.pp("output.LayerNorm"))?,
            })
        };
        let table = |rows, name| embedding(rows, width, weights.pp("bert.embeddings").pp(name));
        Ok(Self {
            words: table(config.vocab_size, "word_embeddings")?,
            positions: table(config.max_position_embeddings, "position_embeddings")?,
            segments: table(config.type_vocab_size, "token_type_embeddings")?,
            norm: norm(weights.pp("bert.embeddings.LayerNorm"))?,
            layers: (0..config.num_hidden_layers).map(layer).collect::<Result<_>>()?,
            classifier: linear(width, config.id2label.len(), weights.pp("classifier"))?,
        })
    }

    /// For each token, the probability of each label.
    pub fn label(&self, tokens: &[u32]) -> Result<Vec<Vec<f32>>> {
        let tokens = Tensor::new(tokens, &Device::Cpu)?;
        let positions = Tensor::arange(0, tokens.elem_count() as u32, &Device::Cpu)?;
        let states = (self.words.forward(&tokens)? + self.positions.forward(&positions)?)?;
        let states = self.norm.forward(&(states + self.segments.forward(&tokens.zeros_like()?)?)?)?;
        let states = self.layers.iter().try_fold(states, |states, layer| layer.forward(&states))?;
        softmax_last_dim(&self.classifier.forward(&states)?)?.to_vec2()
    }
}

impl Layer {
    fn forward(&self, states: &Tensor) -> Result<Tensor> {
        let (length, width) = states.dims2()?;
        let head_width = width / self.heads;
        let by_head = |linear: &Linear| {
            linear.forward(states)?.reshape((length, self.heads, head_width))?.transpose(0, 1)?.contiguous()
        };
        let scores = (by_head(&self.query)?.matmul(&by_head(&self.key)?.t()?)? / (head_width as f64).sqrt())?;
        let attended = softmax_last_dim(&scores)?.matmul(&by_head(&self.value)?)?;
        let attended = self.attended.forward(&attended.transpose(0, 1)?.reshape((length, width))?)?;
        let states = self.attended_norm.forward(&(attended + states)?)?;
        let expanded = self.up.forward(&states)?.gelu_erf()?;
        self.down_norm.forward(&(self.down.forward(&expanded)? + states)?)
    }
}
