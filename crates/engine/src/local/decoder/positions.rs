//! How layers treat positions: which ones a token sees, and how its heads are rotated.

use std::ops::Range;

use super::Loaded;
use super::keys::Keys;
use crate::local::store;

const DEFAULT_BASE: f32 = 10_000.0;

/// A model has one or two kinds of layer. Backends work out a step's angles once for each kind.
#[derive(Clone, Debug)]
pub struct Positions {
    pub kinds: Vec<LayerKind>,
    /// How many leading dimensions of a head are rotated.
    pub rotary_size: usize,
    /// Whether the context is short enough for LongRoPE's short factors.
    pub has_short_factors: bool,
    /// Every layer whose number, counted from 1, is a multiple of this is of the second kind.
    second_every: Option<usize>,
}

#[derive(Clone, Debug)]
pub struct LayerKind {
    window: Option<usize>,
    frequencies: Vec<f32>,
    /// What LongRoPE multiplies the rotated dimensions by.
    magnitude: f32,
}

impl Positions {
    pub(super) fn read(keys: &Keys, head_size: usize, context: usize) -> Loaded<Self> {
        let rotary_size = keys.size("rope.dimension_count", Some(head_size))?;
        if rotary_size > head_size || !rotary_size.is_multiple_of(2) {
            return Err(keys.invalid("rope.dimension_count"));
        }
        if keys.architecture.multipliers && keys.flag("rope.scaling.finetuned") == Some(false) {
            return Err(keys.unsupported("Granite without a rotary embedding"));
        }
        let pairs = rotary_size / 2;
        let stretch = match keys.get("rope.scaling.type").and_then(|kind| kind.to_string().ok()).map(String::as_str) {
            None | Some("linear") => keys.positive("rope.scaling.factor", Some(1.0))?,
            Some("none" | "longrope") => 1.0,
            Some(kind) => return Err(keys.unsupported(&format!("the RoPE scaling `{kind}`"))),
        };

        // `transformers` picks LongRoPE's factors by each sequence's length. Here the context picks them, as in
        // llama.cpp, since cached keys must stay good however long their sequence grows.
        let is_long_rope = keys.file.has("rope_factors_long.weight");
        let has_short_factors = is_long_rope && context <= keys.size("rope.scaling.original_context_length", None)?;
        let divisors = if has_short_factors {
            Some(keys.file.vector("rope_factors_short.weight", pairs)?)
        } else if is_long_rope {
            Some(keys.file.vector("rope_factors_long.weight", pairs)?)
        } else {
            keys.file.optional_vector("rope_freqs.weight", pairs)?
        };
        let unscaled = |base: f32, pair: usize| base.powf(2.0 * pair as f32 / rotary_size as f32).recip();
        let base = keys.positive("rope.freq_base", Some(DEFAULT_BASE))?;
        let frequency =
            |pair| unscaled(base, pair) / (stretch * divisors.as_ref().map_or(1.0, |divisors| divisors[pair]));
        let window = keys.get("attention.sliding_window").and_then(store::integer).filter(|&window| window > 0);
        let usual = LayerKind {
            window: window.map(|window| window as usize),
            frequencies: (0..pairs).map(frequency).collect(),
            magnitude: keys.positive("rope.scaling.attn_factor", Some(1.0))?,
        };

        let (kinds, second_every) = if let Some(every) = keys.architecture.unrotated_every {
            let unrotated = LayerKind { window: usual.window, frequencies: vec![0.0; pairs], magnitude: 1.0 };
            (vec![usual, unrotated], Some(every))
        } else if keys.architecture.global_every.is_some() && window.is_some() {
            // A window never reaches far, so its rotation is not stretched.
            let base = keys.positive("rope.freq_base_swa", Some(DEFAULT_BASE))?;
            let frequencies = (0..pairs).map(|pair| unscaled(base, pair)).collect();
            let local = LayerKind { window: usual.window, frequencies, magnitude: 1.0 };
            let every = keys.size("attention.sliding_window_pattern", keys.architecture.global_every)?;
            (vec![local, LayerKind { window: None, ..usual }], Some(every))
        } else {
            (vec![usual], None)
        };
        Ok(Self { kinds, rotary_size, has_short_factors, second_every })
    }

    /// The index of a layer's kind.
    pub fn kind_of(&self, layer: usize) -> usize {
        usize::from(self.second_every.is_some_and(|every| (layer + 1).is_multiple_of(every)))
    }
}

impl LayerKind {
    /// The positions that a position attends to.
    pub fn visible(&self, position: usize) -> Range<usize> {
        self.window.map_or(0, |window| (position + 1).saturating_sub(window))..position + 1
    }

    /// Fills `angles`, of the rotary size, with a position's cosines, then its sines.
    pub fn angles(&self, position: usize, angles: &mut [f32]) {
        let (cosines, sines) = angles.split_at_mut(self.frequencies.len());
        for (pair, frequency) in self.frequencies.iter().enumerate() {
            let (sine, cosine) = (position as f32 * frequency).sin_cos();
            (sines[pair], cosines[pair]) = (sine * self.magnitude, cosine * self.magnitude);
        }
    }
}
