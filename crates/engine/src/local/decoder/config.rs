//! A model's architecture and sizes, from its GGUF file.

use std::ops::Range;

use candle_core::quantized::gguf_file::Value;

use super::ModelFile;
use crate::local::architecture::Architecture;
use crate::local::{LoadError, store};

const LARGEST_SIZE: u64 = 1 << 24;

#[derive(Clone, Debug)]
pub struct Config {
    pub layers: usize,
    pub context: usize,
    pub vocabulary: usize,
    pub width: usize,
    pub feed_forward: usize,
    pub heads: usize,
    pub cache_heads: usize,
    pub head_size: usize,
    pub epsilon: f32,
    pub(in crate::local) architecture: &'static Architecture,
    window: Option<usize>,
    frequencies: Vec<f32>,
}

impl Config {
    pub fn read(file: &ModelFile) -> Result<Self, LoadError> {
        let unsupported = |what: String| {
            LoadError::new(
                format!("{}: {what} is not supported", file.path.display()),
                format!("Use a dense {} model, or reach this one through a server", Architecture::KNOWN),
            )
        };
        let Some(Value::String(architecture)) = file.content.metadata.get("general.architecture") else {
            return Err(file.damaged("general.architecture is missing"));
        };
        let Some(family) = Architecture::named(architecture) else {
            return Err(unsupported(format!("the architecture `{architecture}`")));
        };
        let value = |key: &str| file.content.metadata.get(&format!("{architecture}.{key}"));
        let invalid = |key: &str| file.damaged(format!("{architecture}.{key} is missing or out of range"));
        let size = |key: &str, default: Option<usize>| {
            let stored = |value| store::integer(value).filter(|size| (1..=LARGEST_SIZE).contains(size));
            value(key).map_or(default, |value| stored(value).map(|size| size as usize)).ok_or_else(|| invalid(key))
        };
        let positive = |key: &str, default: Option<f32>| {
            let number = value(key).map_or(default, |value| value.to_f32().ok());
            number.filter(|number| number.is_finite() && *number > 0.0).ok_or_else(|| invalid(key))
        };
        if value("expert_count").and_then(store::integer).is_some_and(|experts| experts > 1) {
            return Err(unsupported("a mixture of experts".into()));
        }

        let (width, heads) = (size("embedding_length", None)?, size("attention.head_count", None)?);
        let cache_heads = size("attention.head_count_kv", Some(heads))?;
        let head_size = size("attention.key_length", Some(width / heads))?;
        if !heads.is_multiple_of(cache_heads) || head_size == 0 || !head_size.is_multiple_of(2) {
            return Err(invalid("attention.head_count"));
        }
        if size("rope.dimension_count", Some(head_size))? != head_size {
            return Err(unsupported("a rotary embedding over part of each head".into()));
        }
        let stretch = match value("rope.scaling.type").and_then(|kind| kind.to_string().ok()).map(String::as_str) {
            None | Some("linear") => positive("rope.scaling.factor", Some(1.0))?,
            Some("none") => 1.0,
            Some(kind) => return Err(unsupported(format!("the RoPE scaling `{kind}`"))),
        };
        let base = positive("rope.freq_base", Some(10_000.0))?;
        let divisors = file.optional_vector("rope_freqs.weight", head_size / 2)?;
        let frequency = |pair: usize| {
            let divisor = stretch * divisors.as_ref().map_or(1.0, |divisors| divisors[pair]);
            base.powf(2.0 * pair as f32 / head_size as f32).recip() / divisor
        };
        let embedding = file.content.tensor_infos.get("token_embd.weight").and_then(|info| info.shape.dims2().ok());
        let window = value("attention.sliding_window").and_then(store::integer).filter(|&window| window > 0);
        Ok(Self {
            layers: size("block_count", None)?,
            context: size("context_length", None)?,
            vocabulary: embedding.ok_or_else(|| file.damaged("tensor token_embd.weight is missing"))?.0,
            width,
            feed_forward: size("feed_forward_length", None)?,
            heads,
            cache_heads,
            head_size,
            epsilon: positive("attention.layer_norm_rms_epsilon", None)?,
            architecture: family,
            window: window.map(|window| window as usize),
            frequencies: (0..head_size / 2).map(frequency).collect(),
        })
    }

    /// The width of a token's queries.
    pub fn query_width(&self) -> usize {
        self.heads * self.head_size
    }

    /// The width of a token's keys, and of its values.
    pub fn cache_width(&self) -> usize {
        self.cache_heads * self.head_size
    }

    /// The positions that a position attends to.
    pub fn visible(&self, position: usize) -> Range<usize> {
        self.window.map_or(0, |window| (position + 1).saturating_sub(window))..position + 1
    }

    /// Fills a head's worth of `angles` with a position's cosines, then its sines.
    pub fn angles(&self, position: usize, angles: &mut [f32]) {
        let (cosines, sines) = angles.split_at_mut(self.head_size / 2);
        for ((cosine, sine), frequency) in cosines.iter_mut().zip(sines).zip(&self.frequencies) {
            (*sine, *cosine) = (position as f32 * frequency).sin_cos();
        }
    }
}
