//! Safetensors to GGUF, in llama.cpp's conventions, a few rows at a time on every core.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use candle_core::quantized::GgmlDType;
use candle_core::quantized::gguf_file::TensorInfo;

use super::checkpoint::Checkpoint;
use super::gguf::{self, Field};
use super::quantize::{self, Quantization};
use super::safetensors::{self, Stored};
use super::{files, vocabulary};
use crate::local::LoadError;

/// About how many values a thread holds at once.
const PIECE_VALUES: usize = 1 << 19;
const EMBEDDINGS: &str = "model.embed_tokens.weight";
const HEAD: &str = "lm_head.weight";

/// One tensor of the GGUF file, and where its values come from.
struct Planned {
    name: String,
    info: TensorInfo,
    source: Source,
}

enum Source {
    Stored(Stored),
    /// With the two halves of each head's rows interleaved.
    Interleaved {
        stored: Stored,
        head_size: usize,
    },
    Computed(Vec<f32>),
}

/// Writes `target`, whose lock the caller holds.
pub(super) fn convert(
    checkpoint: &Checkpoint,
    name: &str,
    quantization: Quantization,
    target: &Path,
) -> Result<(), LoadError> {
    // The plan comes first: it checks the configuration's sizes against the weights, so they are safe to allocate by.
    let tensors = plan(checkpoint, quantization)?;
    let mut metadata = checkpoint.config.metadata();
    metadata.push(("general.name".into(), Field::Text(name.into())));
    metadata.push(("general.file_type".into(), Field::U32(quantization.file_type())));
    metadata.push(("general.quantization_version".into(), Field::U32(2)));
    metadata.extend(vocabulary::metadata(checkpoint)?);
    let infos: Vec<_> = tensors.iter().map(|tensor| (tensor.name.as_str(), &tensor.info)).collect();
    let header = gguf::write_header(&metadata, &infos);
    let data_bytes = tensors.last().map_or(0, Planned::end);

    let bar = files::progress_bar(format!("Converting {name} to {}, once", quantization.name()), data_bytes);
    let unwritable = |error| LoadError::unwritable(target, error);
    files::write_atomically(target, |file| {
        file.write_all(&header).and_then(|()| file.set_len(header.len() as u64 + data_bytes)).map_err(unwritable)?;
        let file: Mutex<&mut File> = Mutex::new(file);
        let pieces: Vec<_> = tensors.iter().flat_map(|tensor| tensor.pieces().map(move |at| (tensor, at))).collect();
        in_parallel(&pieces, |(tensor, values)| {
            let bytes = tensor.encode(values.clone())?;
            let offset = header.len() as u64 + tensor.info.offset + tensor.bytes_of(values.start);
            bar.inc(bytes.len() as u64);
            let mut file = file.lock().expect("writing does not panic");
            file.seek(SeekFrom::Start(offset)).and_then(|_| file.write_all(&bytes)).map_err(unwritable)
        })
    })
}

/// Works through `items` on every core, and stops at the first error.
fn in_parallel<T: Sync>(items: &[T], work: impl Fn(&T) -> Result<(), LoadError> + Sync) -> Result<(), LoadError> {
    let next = AtomicUsize::new(0);
    let worker = || {
        while let Some(item) = items.get(next.fetch_add(1, Ordering::Relaxed)) {
            work(item).inspect_err(|_| next.store(items.len(), Ordering::Relaxed))?;
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let workers: Vec<_> = (0..cores).map(|_| scope.spawn(worker)).collect();
        workers.into_iter().try_for_each(|worker| worker.join().expect("converting does not panic"))
    })
}

impl Planned {
    fn bytes_of(&self, values: usize) -> u64 {
        let kind = self.info.ggml_dtype;
        (values / kind.block_size() * kind.type_size()) as u64
    }

    /// Where the next tensor may start.
    fn end(&self) -> u64 {
        (self.info.offset + self.bytes_of(self.info.shape.elem_count())).next_multiple_of(gguf::ALIGNMENT)
    }

    fn row_width(&self) -> usize {
        self.info.shape.dims().last().copied().unwrap_or(1)
    }

    /// Ranges of values that hold whole rows, and whole heads where rows move inside a head.
    fn pieces(&self) -> impl Iterator<Item = Range<usize>> {
        let rows = if let Source::Interleaved { head_size, .. } = self.source { head_size } else { 1 };
        let (step, total) = (PIECE_VALUES.next_multiple_of(rows * self.row_width()), self.info.shape.elem_count());
        (0..total).step_by(step).map(move |start| start..total.min(start + step))
    }

    fn encode(&self, range: Range<usize>) -> Result<Vec<u8>, LoadError> {
        let values = match &self.source {
            Source::Computed(values) => values[range].to_vec(),
            Source::Stored(stored) => stored.read(range)?,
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
fn plan(checkpoint: &Checkpoint, quantization: Quantization) -> Result<Vec<Planned>, LoadError> {
    let config = &checkpoint.config;
    let mut planner = Planner { checkpoint, quantization, stored: BTreeMap::new(), planned: Vec::new() };
    for path in &checkpoint.weights {
        planner.stored.extend(safetensors::read_header(path)?);
    }
    let [width, hidden, head, vocabulary] =
        [config.width, config.feed_forward, config.head_size, config.vocabulary].map(|size| size as usize);
    let [queries, keys] = [config.heads, config.kv_heads].map(|heads| (heads as usize).saturating_mul(head));

    let is_tied = config.is_tied && !planner.has_own_head()?;
    planner.take(EMBEDDINGS, "token_embd.weight", &[vocabulary, width], is_tied)?;
    for layer in 0..config.layers {
        let is_sensitive = quantize::is_sensitive_layer(layer, config.layers);
        let mut parts = vec![
            ("input_layernorm.weight", "attn_norm.weight", vec![width]),
            ("self_attn.q_proj.weight", "attn_q.weight", vec![queries, width]),
            ("self_attn.k_proj.weight", "attn_k.weight", vec![keys, width]),
            ("self_attn.v_proj.weight", "attn_v.weight", vec![keys, width]),
            ("self_attn.o_proj.weight", "attn_output.weight", vec![width, queries]),
            ("post_attention_layernorm.weight", "ffn_norm.weight", vec![width]),
            ("mlp.gate_proj.weight", "ffn_gate.weight", vec![hidden, width]),
            ("mlp.up_proj.weight", "ffn_up.weight", vec![hidden, width]),
            ("mlp.down_proj.weight", "ffn_down.weight", vec![width, hidden]),
        ];
        if config.architecture.attention_bias {
            parts.extend([
                ("self_attn.q_proj.bias", "attn_q.bias", vec![queries]),
                ("self_attn.k_proj.bias", "attn_k.bias", vec![keys]),
                ("self_attn.v_proj.bias", "attn_v.bias", vec![keys]),
            ]);
        }
        if config.architecture.head_norms {
            parts.extend([
                ("self_attn.q_norm.weight", "attn_q_norm.weight", vec![head]),
                ("self_attn.k_norm.weight", "attn_k_norm.weight", vec![head]),
            ]);
        }
        for (from, to, shape) in parts {
            let more_bits = is_sensitive && matches!(to, "attn_v.weight" | "ffn_down.weight");
            planner.take(&format!("model.layers.{layer}.{from}"), &format!("blk.{layer}.{to}"), &shape, more_bits)?;
        }
    }
    planner.take("model.norm.weight", "output_norm.weight", &[width], false)?;
    if !is_tied {
        planner.take(HEAD, "output.weight", &[vocabulary, width], true)?;
    }
    if let Some(divisors) = config.rope_divisors() {
        planner.push("rope_freqs.weight", &[divisors.len()], GgmlDType::F32, Source::Computed(divisors));
    }

    let is_redundant = |name: &str| name == HEAD || name.ends_with("rotary_emb.inv_freq");
    match planner.stored.keys().find(|name| !is_redundant(name)) {
        Some(name) => Err(planner.mismatch(format!("tensor {name} has no place in this architecture"))),
        None => Ok(planner.planned),
    }
}

struct Planner<'a> {
    checkpoint: &'a Checkpoint,
    quantization: Quantization,
    /// The tensors that have no place yet.
    stored: BTreeMap<String, Stored>,
    planned: Vec<Planned>,
}

impl Planner<'_> {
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
        let stored = self.stored.remove(from).ok_or_else(|| self.mismatch(format!("tensor {from} is missing")))?;
        if stored.shape != shape {
            return Err(self.mismatch(format!("tensor {from} has the shape {:?}, not {shape:?}", stored.shape)));
        }
        let config = &self.checkpoint.config;
        let is_rotated = to.ends_with("attn_q.weight") || to.ends_with("attn_k.weight");
        let source = match is_rotated && config.architecture.interleaved {
            true => Source::Interleaved { stored, head_size: config.head_size as usize },
            false => Source::Stored(stored),
        };
        self.push(to, shape, self.quantization.tensor_type(shape, more_bits), source);
        Ok(())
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
