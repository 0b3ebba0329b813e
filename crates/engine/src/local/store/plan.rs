//! Which tensors a converted file has, by llama.cpp's names, and where their values come from.

use std::collections::BTreeMap;
use std::ops::Range;

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::TensorInfo;

use super::checkpoint::Checkpoint;
use super::config::Mixture;
use super::gguf;
use super::quantize::{self, Quantization};
use super::safetensors::{self, Stored};
use crate::local::LoadError;

/// About how many values a thread holds at once.
const PIECE_VALUES: usize = 1 << 19;
const EMBEDDINGS: &str = "model.embed_tokens.weight";
const HEAD: &str = "lm_head.weight";

/// One tensor of the GGUF file.
pub(super) struct Planned {
    pub name: String,
    pub info: TensorInfo,
    source: Source,
}

enum Source {
    Stored(Stored),
    PlusOne(Stored),
    /// With the two halves of each head's rows interleaved.
    Interleaved {
        stored: Stored,
        head_size: usize,
    },
    /// A matrix for each expert.
    Stacked(Vec<Stored>),
    Computed(Vec<f32>),
}

impl Planned {
    pub fn bytes_of(&self, values: usize) -> u64 {
        let kind = self.info.ggml_dtype;
        (values / kind.block_size() * kind.type_size()) as u64
    }

    /// Where the next tensor may start.
    pub fn end(&self) -> u64 {
        (self.info.offset + self.bytes_of(self.info.shape.elem_count())).next_multiple_of(gguf::ALIGNMENT)
    }

    fn row_width(&self) -> usize {
        self.info.shape.dims().last().copied().unwrap_or(1)
    }

    /// Ranges of values that hold whole rows, whole heads where rows move inside a head, or one expert.
    pub fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        let total = self.info.shape.elem_count();
        let step = match &self.source {
            Source::Stacked(experts) => total / experts.len(),
            Source::Interleaved { head_size, .. } => PIECE_VALUES.next_multiple_of(head_size * self.row_width()),
            _ => PIECE_VALUES.next_multiple_of(self.row_width()),
        };
        (0..total).step_by(step).map(move |start| start..total.min(start + step))
    }

    /// The bytes of one of its [`pieces`](Self::pieces).
    pub fn encode(&self, range: Range<usize>) -> Result<Vec<u8>, LoadError> {
        let values = match &self.source {
            Source::Computed(values) => values[range].to_vec(),
            Source::Stored(stored) => stored.read(range)?,
            Source::PlusOne(stored) => stored.read(range)?.iter().map(|value| value + 1.0).collect(),
            Source::Stacked(experts) => experts[range.start / range.len()].read(0..range.len())?,
            Source::Interleaved { stored, head_size } => {
                let (values, width) = (stored.read(range)?, self.row_width());
                let halves = values.chunks(head_size * width).map(|head| head.split_at(head.len() / 2));
                let pairs = halves.flat_map(|(first, second)| first.chunks(width).zip(second.chunks(width)));
                pairs.flat_map(<[&[f32]; 2]>::from).collect::<Vec<_>>().concat()
            }
        };
        quantize::encode(values, self.info.ggml_dtype).map_err(|error| {
            LoadError::new(format!("cannot quantise tensor {}: {error}", self.name), "Choose another `quantization`")
        })
    }
}

/// Lists the GGUF file's tensors. Every stored tensor must have a place and the shape that the configuration implies.
pub(super) fn plan(checkpoint: &Checkpoint, quantization: Quantization) -> Result<Vec<Planned>, LoadError> {
    let config = &checkpoint.config;
    let mut planner = Planner { checkpoint, quantization, stored: BTreeMap::new(), planned: Vec::new() };
    for path in &checkpoint.weights {
        let tensors = safetensors::read_header(path)?.into_iter();
        planner.stored.extend(tensors.filter_map(|(name, stored)| Some((text_model_name(&name)?, stored))));
    }
    let (width, vocabulary) = (config.width as usize, config.vocabulary as usize);

    let is_tied = config.is_tied && !planner.has_own_head()?;
    planner.take(EMBEDDINGS, "token_embd.weight", &[vocabulary, width], is_tied)?;
    for layer in 0..config.layers {
        planner.layer(layer)?;
    }
    planner.take("model.norm.weight", "output_norm.weight", &[width], false)?;
    if !is_tied {
        planner.take(HEAD, "output.weight", &[vocabulary, width], true)?;
    }
    for (name, divisors) in config.rope.divisors() {
        planner.push(name, &[divisors.len()], GgmlDType::F32, Source::Computed(divisors));
    }

    let is_redundant = |name: &str| name == HEAD || name.ends_with("rotary_emb.inv_freq");
    match planner.stored.keys().find(|name| !is_redundant(name)) {
        Some(name) => Err(planner.mismatch(format!("tensor {name} has no place in this architecture"))),
        None => Ok(planner.planned),
    }
}

/// The name that a tensor would have in a model of text alone. `None` for the part of Gemma 3 that sees pictures.
fn text_model_name(name: &str) -> Option<String> {
    let inner = name.strip_prefix("model.").unwrap_or(name);
    if inner.starts_with("vision_tower.") || inner.starts_with("multi_modal_projector.") {
        return None;
    }
    Some(name.replacen("language_model.", "", 1))
}

struct Planner<'a> {
    checkpoint: &'a Checkpoint,
    quantization: Quantization,
    /// The tensors that have no place yet.
    stored: BTreeMap<String, Stored>,
    planned: Vec<Planned>,
}

impl Planner<'_> {
    fn layer(&mut self, layer: u32) -> Result<(), LoadError> {
        let config = &self.checkpoint.config;
        let architecture = config.architecture;
        let [width, hidden, head] = [config.width, config.feed_forward, config.head_size].map(|size| size as usize);
        let [queries, keys] = [config.heads, config.kv_heads].map(|heads| (heads as usize).saturating_mul(head));

        let mut parts = vec![("input_layernorm.weight", "attn_norm.weight", vec![width])];
        if architecture.fused {
            let rows = queries.saturating_add(keys).saturating_add(keys);
            parts.push(("self_attn.qkv_proj.weight", "attn_qkv.weight", vec![rows, width]));
        } else {
            parts.extend([
                ("self_attn.q_proj.weight", "attn_q.weight", vec![queries, width]),
                ("self_attn.k_proj.weight", "attn_k.weight", vec![keys, width]),
                ("self_attn.v_proj.weight", "attn_v.weight", vec![keys, width]),
            ]);
        }
        parts.push(("self_attn.o_proj.weight", "attn_output.weight", vec![width, queries]));
        if architecture.post_norms {
            parts.extend([
                ("post_attention_layernorm.weight", "post_attention_norm.weight", vec![width]),
                ("pre_feedforward_layernorm.weight", "ffn_norm.weight", vec![width]),
                ("post_feedforward_layernorm.weight", "post_ffw_norm.weight", vec![width]),
            ]);
        } else {
            parts.push(("post_attention_layernorm.weight", "ffn_norm.weight", vec![width]));
        }
        if let Some(mixture) = config.mixture {
            self.experts(layer, mixture)?;
        } else if config.has_shared_mlp {
            self.split_gate_up(layer)?;
            parts.push(("shared_mlp.output_linear.weight", "ffn_down.weight", vec![width, hidden]));
        } else if architecture.fused {
            parts.extend([
                ("mlp.gate_up_proj.weight", "ffn_up.weight", vec![2 * hidden, width]),
                ("mlp.down_proj.weight", "ffn_down.weight", vec![width, hidden]),
            ]);
        } else {
            parts.extend([
                ("mlp.gate_proj.weight", "ffn_gate.weight", vec![hidden, width]),
                ("mlp.up_proj.weight", "ffn_up.weight", vec![hidden, width]),
                ("mlp.down_proj.weight", "ffn_down.weight", vec![width, hidden]),
            ]);
        }
        if architecture.attention_bias {
            parts.extend([
                ("self_attn.q_proj.bias", "attn_q.bias", vec![queries]),
                ("self_attn.k_proj.bias", "attn_k.bias", vec![keys]),
                ("self_attn.v_proj.bias", "attn_v.bias", vec![keys]),
            ]);
        }
        if architecture.head_norms {
            parts.extend([
                ("self_attn.q_norm.weight", "attn_q_norm.weight", vec![head]),
                ("self_attn.k_norm.weight", "attn_k_norm.weight", vec![head]),
            ]);
        }

        let is_sensitive = quantize::is_sensitive_layer(layer, config.layers);
        for (from, to, shape) in parts {
            let more_bits = is_sensitive && matches!(to, "attn_v.weight" | "attn_qkv.weight" | "ffn_down.weight");
            self.take(&format!("model.layers.{layer}.{from}"), &format!("blk.{layer}.{to}"), &shape, more_bits)?;
        }
        Ok(())
    }

    fn experts(&mut self, layer: u32, mixture: Mixture) -> Result<(), LoadError> {
        let config = &self.checkpoint.config;
        let [count, width, hidden] = [mixture.experts, config.width, mixture.feed_forward].map(|size| size as usize);
        // The router is small, and rounding it would choose other experts.
        let router = self.remove(&format!("model.layers.{layer}.mlp.gate.weight"), &[count, width])?;
        self.push(&format!("blk.{layer}.ffn_gate_inp.weight"), &[count, width], GgmlDType::F32, Source::Stored(router));

        for (part, rows, columns) in [("gate", hidden, width), ("up", hidden, width), ("down", width, hidden)] {
            let name = |expert| format!("model.layers.{layer}.mlp.experts.{expert}.{part}_proj.weight");
            let stack = (0..count).map(|expert| self.remove(&name(expert), &[rows, columns]));
            let source = Source::Stacked(stack.collect::<Result<_, _>>()?);
            let more_bits = part == "down" && quantize::is_sensitive_layer(layer, config.layers);
            let shape = [count, rows, columns];
            let kind = self.quantization.tensor_type(&shape, more_bits);
            self.push(&format!("blk.{layer}.ffn_{part}_exps.weight"), &shape, kind, source);
        }
        Ok(())
    }

    fn split_gate_up(&mut self, layer: u32) -> Result<(), LoadError> {
        let config = &self.checkpoint.config;
        let shape = [config.feed_forward as usize, config.width as usize];
        let name = format!("model.layers.{layer}.shared_mlp.input_linear.weight");
        let halves = self.remove(&name, &[2 * shape[0], shape[1]])?.halves();
        for (part, half) in ["gate", "up"].into_iter().zip(halves) {
            let kind = self.quantization.tensor_type(&shape, false);
            self.push(&format!("blk.{layer}.ffn_{part}.weight"), &shape, kind, Source::Stored(half));
        }
        Ok(())
    }

    /// Whether a stored head differs from the embeddings. `transformers` then keeps it, whatever the configuration says.
    fn has_own_head(&self) -> Result<bool, LoadError> {
        let (Some(head), Some(embeddings)) = (self.stored.get(HEAD), self.stored.get(EMBEDDINGS)) else {
            return Ok(false);
        };
        if head.shape != embeddings.shape {
            return Ok(true);
        }
        let total: usize = head.shape.iter().product();
        for start in (0..total).step_by(PIECE_VALUES) {
            let piece = start..total.min(start + PIECE_VALUES);
            if head.read(piece.clone())? != embeddings.read(piece)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn take(&mut self, from: &str, to: &str, shape: &[usize], more_bits: bool) -> Result<(), LoadError> {
        let stored = self.remove(from, shape)?;
        let config = &self.checkpoint.config;
        let is_rotated = to.ends_with("attn_q.weight") || to.ends_with("attn_k.weight");
        let source = if is_rotated && config.architecture.interleaved {
            Source::Interleaved { stored, head_size: config.head_size as usize }
        } else if to.ends_with("norm.weight") && config.architecture.norms_less_one {
            Source::PlusOne(stored)
        } else {
            Source::Stored(stored)
        };
        self.push(to, shape, self.quantization.tensor_type(shape, more_bits), source);
        Ok(())
    }

    fn remove(&mut self, name: &str, shape: &[usize]) -> Result<Stored, LoadError> {
        let stored = self.stored.remove(name).ok_or_else(|| self.mismatch(format!("tensor {name} is missing")))?;
        if stored.shape != shape {
            return Err(self.mismatch(format!("tensor {name} has the shape {:?}, not {shape:?}", stored.shape)));
        }
        Ok(stored)
    }

    fn push(&mut self, name: &str, shape: &[usize], ggml_dtype: GgmlDType, source: Source) {
        let info = TensorInfo { ggml_dtype, shape: shape.into(), offset: self.planned.last().map_or(0, Planned::end) };
        self.planned.push(Planned { name: name.to_owned(), info, source });
    }

    fn mismatch(&self, cause: String) -> LoadError {
        let cause = format!("{}: {cause}", self.checkpoint.folder.display());
        LoadError::new(cause, "Check that config.json and all the weights come from one model, with adapters merged")
    }
}
