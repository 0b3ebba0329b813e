//! The rotary embedding that `config.json` describes, in GGUF's terms.

use std::f64::consts::TAU;

use serde_json::Value;

use super::gguf::Field;

const DEFAULT_BASE: f64 = 10_000.0;

pub(super) struct Rope {
    /// How many dimensions of a head are rotated.
    size: u32,
    base: f64,
    /// That of the layers with a sliding window, if they have their own.
    local_base: Option<f64>,
    scaling: Scaling,
}

enum Scaling {
    None,
    Linear(f32),
    Llama3 { factor: f64, low: f64, high: f64, original_context: f64 },
    Long { short: Vec<f32>, long: Vec<f32>, original_context: f64, magnitude: f64 },
}

impl Rope {
    pub fn parse(json: &Value, head_size: u32, context: u32) -> Result<Self, String> {
        // `transformers` 5 keeps in `rope_parameters` what earlier versions keep in `rope_scaling` and beside it.
        let all = if json["rope_parameters"].is_object() { &json["rope_parameters"] } else { &json["rope_scaling"] };
        let (rope, local) = (all.get("full_attention").unwrap_or(all), &all["sliding_attention"]);
        if !matches!(rope_type(local).as_str(), None | Some("default")) {
            return Err("RoPE scaling inside a sliding window is not supported".into());
        }
        let number = |key: &str| rope[key].as_f64().or(json[key].as_f64()).filter(|&number| number > 0.0);
        let needed = |key: &str| number(key).ok_or(format!("the RoPE scaling has no positive `{key}`"));

        let size = (f64::from(head_size) * number("partial_rotary_factor").unwrap_or(1.0)) as u32;
        // Of the families, only Phi rotates part of a head. `transformers` does not in the others, whatever they say.
        let may_be_partial = json["model_type"] == "phi3" && size > 0 && size < head_size && size.is_multiple_of(2);
        if size != head_size && !may_be_partial {
            return Err("this `partial_rotary_factor` is not supported".into());
        }
        let factors = |key: &str| {
            let factors: Vec<f32> = serde_json::from_value(rope[key].clone()).unwrap_or_default();
            if factors.len() != size as usize / 2 || factors.iter().any(|&factor| factor <= 0.0) {
                return Err(format!("the RoPE scaling's `{key}` is not a list of {} positive numbers", size / 2));
            }
            Ok(factors)
        };
        let scaling = match rope_type(rope).as_str() {
            None | Some("default") => Scaling::None,
            Some("linear") => Scaling::Linear(needed("factor")? as f32),
            Some("llama3") => Scaling::Llama3 {
                factor: needed("factor")?,
                low: needed("low_freq_factor")?,
                high: needed("high_freq_factor")?,
                original_context: needed("original_max_position_embeddings")?,
            },
            Some("longrope" | "su") => {
                let original_context = needed("original_max_position_embeddings")?;
                let stretch = number("factor").unwrap_or(f64::from(context) / original_context).max(1.0);
                let magnitude = number("attention_factor").unwrap_or((1.0 + stretch.log(original_context)).sqrt());
                Scaling::Long {
                    short: factors("short_factor")?,
                    long: factors("long_factor")?,
                    original_context,
                    magnitude,
                }
            }
            Some(_) => return Err(format!("the RoPE scaling {} is not supported", rope_type(rope))),
        };
        let local_base = local["rope_theta"].as_f64().or(json["rope_local_base_freq"].as_f64());
        Ok(Self { size, base: number("rope_theta").unwrap_or(DEFAULT_BASE), local_base, scaling })
    }

    /// The keys that every model has.
    pub fn fields(&self) -> [(&'static str, Field); 2] {
        [("rope.dimension_count", Field::U32(self.size)), ("rope.freq_base", Field::F32(self.base as f32))]
    }

    pub fn optional_fields(&self) -> Vec<(&'static str, Field)> {
        let mut fields = match self.scaling {
            Scaling::None | Scaling::Llama3 { .. } => Vec::new(),
            Scaling::Linear(factor) => {
                vec![("rope.scaling.type", Field::Text("linear".into())), ("rope.scaling.factor", Field::F32(factor))]
            }
            Scaling::Long { original_context, magnitude, .. } => vec![
                ("rope.scaling.original_context_length", Field::U32(original_context as u32)),
                ("rope.scaling.attn_factor", Field::F32(magnitude as f32)),
            ],
        };
        fields.extend(self.local_base.map(|base| ("rope.freq_base_swa", Field::F32(base as f32))));
        fields
    }

    /// The tensors that hold a divisor for each frequency.
    pub fn divisors(&self) -> Vec<(&'static str, Vec<f32>)> {
        match self.scaling {
            Scaling::None | Scaling::Linear(_) => Vec::new(),
            // Slow waves are stretched, fast ones kept, and the rest blended.
            Scaling::Llama3 { factor, low, high, original_context } => {
                let divisor = |pair: u32| {
                    let wavelength = TAU * self.base.powf(f64::from(2 * pair) / f64::from(self.size));
                    let kept = ((original_context / wavelength - low) / (high - low)).clamp(0.0, 1.0);
                    (1.0 / (kept + (1.0 - kept) / factor)) as f32
                };
                vec![("rope_freqs.weight", (0..self.size / 2).map(divisor).collect())]
            }
            Scaling::Long { ref short, ref long, .. } => {
                vec![("rope_factors_long.weight", long.clone()), ("rope_factors_short.weight", short.clone())]
            }
        }
    }
}

fn rope_type(rope: &Value) -> &Value {
    rope.get("rope_type").unwrap_or(&rope["type"])
}
