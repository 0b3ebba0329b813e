//! A GGUF file's tensors, by llama.cpp's names, as a backend's weights.

use super::experts::{Expert, Experts};
use super::{Backend, Config, Decoder, FeedForward, HeadNorms, Layer, Loaded, ModelFile, matrices_of};

impl<B: Backend> Decoder<B> {
    pub fn load(file: &ModelFile, config: Config, backend: B) -> Loaded<Self> {
        let mut loader = Loader { file, config: &config, backend };
        let embedding = loader.matrix("token_embd", config.vocabulary, config.width)?;
        let output = match file.has("output.weight") {
            true => loader.matrix("output", config.vocabulary, config.width)?,
            false => embedding.clone(),
        };
        let layers = (0..config.layers).map(|index| loader.layer(index)).collect::<Loaded<_>>()?;
        // To divide the last norm's weights divides the logits, at no cost in a step.
        let weights = file.vector("output_norm.weight", config.width)?;
        let backend = loader.backend;
        let output_norm = backend.vector(weights.iter().map(|weight| weight / config.logit_divisor).collect())?;
        Ok(Self { backend, config, embedding, layers, output_norm, output: [output] })
    }
}

struct Loader<'a, B> {
    file: &'a ModelFile,
    config: &'a Config,
    backend: B,
}

impl<B: Backend> Loader<'_, B> {
    fn layer(&mut self, index: usize) -> Loaded<Layer<B>> {
        let name = |part: &str| format!("blk.{index}.{part}");
        let &Config { width, head_size, architecture, .. } = self.config;
        let (queries, keys) = (self.config.query_width(), self.config.cache_width());
        let head_norms = match self.file.has(&name("attn_q_norm.weight")) {
            true => Some(HeadNorms {
                query: self.norm(&name("attn_q_norm"), head_size)?,
                key: self.norm(&name("attn_k_norm"), head_size)?,
            }),
            false => None,
        };
        let query_key_value = match self.file.has(&name("attn_qkv.weight")) {
            true => vec![self.matrix(&name("attn_qkv"), queries + 2 * keys, width)?],
            false => vec![
                self.matrix(&name("attn_q"), queries, width)?,
                self.matrix(&name("attn_k"), keys, width)?,
                self.matrix(&name("attn_v"), keys, width)?,
            ],
        };
        let post_norm = |part| architecture.post_norms.then(|| self.norm(&name(part), width)).transpose();
        Ok(Layer {
            attention_norm: self.norm(&name("attn_norm"), width)?,
            attention_post_norm: post_norm("post_attention_norm")?,
            feed_forward_norm: self.norm(&name("ffn_norm"), width)?,
            feed_forward_post_norm: post_norm("post_ffw_norm")?,
            query_key_value,
            head_norms,
            attention_output: self.matrix(&name("attn_output"), width, queries)?,
            feed_forward: self.feed_forward(index)?,
        })
    }

    fn feed_forward(&mut self, index: usize) -> Loaded<FeedForward<B::Matrix>> {
        let name = |part: &str| format!("blk.{index}.ffn_{part}");
        let &Config { width, feed_forward, routing, architecture, .. } = self.config;
        if let Some(routing) = routing {
            let gates = self.stack(&name("gate_exps"), [routing.experts, feed_forward, width])?;
            let ups = self.stack(&name("up_exps"), [routing.experts, feed_forward, width])?;
            let downs = self.stack(&name("down_exps"), [routing.experts, width, feed_forward])?;
            let expert = |((gate, up), down)| Expert { gate_up: [gate, up], down };
            return Ok(FeedForward::Mixture(Experts {
                router: self.matrix(&name("gate_inp"), routing.experts, width)?,
                experts: gates.into_iter().zip(ups).zip(downs).map(expert).collect(),
            }));
        }
        let gate_up = match architecture.fused {
            true => vec![self.matrix(&name("up"), 2 * feed_forward, width)?],
            false => {
                vec![self.matrix(&name("gate"), feed_forward, width)?, self.matrix(&name("up"), feed_forward, width)?]
            }
        };
        Ok(FeedForward::Dense { gate_up, down: self.matrix(&name("down"), width, feed_forward)? })
    }

    fn matrix(&mut self, name: &str, rows: usize, columns: usize) -> Loaded<B::Matrix> {
        let info = self.file.info(&format!("{name}.weight"), &[rows, columns])?;
        self.backend.matrix(self.file, info, self.file.optional_vector(&format!("{name}.bias"), rows)?)
    }

    /// A matrix for each expert.
    fn stack(&mut self, name: &str, shape: [usize; 3]) -> Loaded<Vec<B::Matrix>> {
        let info = self.file.info(&format!("{name}.weight"), &shape)?;
        matrices_of(info).iter().map(|info| self.backend.matrix(self.file, info, None)).collect()
    }

    fn norm(&self, name: &str, length: usize) -> Loaded<B::Vector> {
        self.backend.vector(self.file.vector(&format!("{name}.weight"), length)?)
    }
}
