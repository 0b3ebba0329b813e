//! What a checkpoint's `config.json` means in GGUF's terms.

use std::path::Path;

use serde_json::{Value, json};

use super::checkpoint::{CONFIG, read_json, token_ids};
use super::gguf::Field;
use super::rope::Rope;
use crate::local::LoadError;
use crate::local::architecture::{Activation, Architecture};

/// The parts of `config.json` that shape the decoder.
pub(super) struct Config {
    pub architecture: &'static Architecture,
    pub layers: u32,
    pub width: u32,
    pub feed_forward: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub head_size: u32,
    pub vocabulary: u32,
    pub is_tied: bool,
    /// Granite 4 calls its feed-forward network `shared_mlp`, and keeps the gate and up projections in one matrix.
    pub has_shared_mlp: bool,
    pub mixture: Option<Mixture>,
    pub rope: Rope,
    pub bos: Option<u32>,
    pub ends: Vec<u32>,
    context: u32,
    norm_epsilon: f32,
    sliding_window: Option<u32>,
    /// The GGUF keys that only this family has.
    own_fields: Vec<(&'static str, Field)>,
}

#[derive(Clone, Copy)]
pub(super) struct Mixture {
    pub experts: u32,
    /// That of one expert.
    pub feed_forward: u32,
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self, LoadError> {
        let path = folder.join(CONFIG);
        Self::parse(&text_config(read_json(&path)?)).map_err(|cause| {
            let remedy = format!("Use an unquantised {} model, or a GGUF file of one", Architecture::KNOWN);
            LoadError::new(format!("{}: {cause}", path.display()), remedy)
        })
    }

    fn parse(json: &Value) -> Result<Self, String> {
        let model_type = json["model_type"].as_str().ok_or("`model_type` is missing")?;
        let Some(architecture) = Architecture::of_model_type(model_type) else {
            return unsupported("architecture", &json["model_type"]);
        };
        let layers = size(json, "num_hidden_layers")?;
        check_support(json, architecture, layers)?;

        let (width, heads) = (size(json, "hidden_size")?, size(json, "num_attention_heads")?);
        let head_size = size(json, "head_dim").unwrap_or(width / heads);
        if head_size == 0 || head_size % 2 == 1 {
            return unsupported("head size", &head_size.into());
        }
        let has_shared_mlp = model_type == "granitemoehybrid";
        if has_shared_mlp {
            check_granite_is_dense(json)?;
        }
        let mixture = architecture.experts.then(|| Mixture::parse(json)).transpose()?;
        let mut own_fields = Vec::new();
        if let Some(mixture) = mixture {
            own_fields.extend(mixture.fields(json)?);
        }
        if architecture.multipliers {
            own_fields.extend(granite_fields(json));
        }
        if architecture.global_every.is_some() {
            own_fields.extend(gemma_fields(json, layers)?);
        }
        // Qwen's configurations name a window that they do not use.
        let has_window = matches!(model_type, "mistral" | "phi3") || architecture.global_every.is_some();
        let context = size(json, "max_position_embeddings")?;
        Ok(Self {
            architecture,
            layers,
            width,
            feed_forward: size(json, if has_shared_mlp { "shared_intermediate_size" } else { "intermediate_size" })?,
            heads,
            kv_heads: size(json, "num_key_value_heads").unwrap_or(heads),
            head_size,
            vocabulary: size(json, "vocab_size")?,
            is_tied: json["tie_word_embeddings"] == true,
            has_shared_mlp,
            mixture,
            rope: Rope::parse(json, head_size, context)?,
            bos: whole(&json["bos_token_id"]),
            ends: token_ids(&json["eos_token_id"]),
            context,
            norm_epsilon: json["rms_norm_eps"].as_f64().unwrap_or(1e-6) as f32,
            sliding_window: if has_window { size(json, "sliding_window").ok() } else { None },
            own_fields,
        })
    }

    pub fn metadata(&self) -> Vec<(String, Field)> {
        let architecture = self.architecture.name;
        let mut fields = vec![
            ("block_count", Field::U32(self.layers)),
            ("context_length", Field::U32(self.context)),
            ("embedding_length", Field::U32(self.width)),
            ("feed_forward_length", Field::U32(self.feed_forward)),
            ("vocab_size", Field::U32(self.vocabulary)),
            ("attention.head_count", Field::U32(self.heads)),
            ("attention.head_count_kv", Field::U32(self.kv_heads)),
            ("attention.key_length", Field::U32(self.head_size)),
            ("attention.value_length", Field::U32(self.head_size)),
            ("attention.layer_norm_rms_epsilon", Field::F32(self.norm_epsilon)),
        ];
        // The order is part of the file's hash, which gates are bound to.
        fields.extend(self.rope.fields());
        fields.extend(self.sliding_window.map(|window| ("attention.sliding_window", Field::U32(window))));
        fields.extend(self.rope.optional_fields());
        fields.extend(self.own_fields.iter().cloned());
        let fields = fields.into_iter().map(|(key, field)| (format!("{architecture}.{key}"), field));
        [("general.architecture".to_owned(), Field::Text(architecture.into()))].into_iter().chain(fields).collect()
    }
}

impl Mixture {
    fn parse(json: &Value) -> Result<Self, String> {
        let has_dense_layers = json["mlp_only_layers"].as_array().is_some_and(|layers| !layers.is_empty())
            || whole(&json["decoder_sparse_step"]).is_some_and(|step| step != 1);
        if has_dense_layers {
            return Err("a mixture of experts with dense layers among its own is not supported".into());
        }
        let experts = size(json, "num_local_experts").or_else(|_| size(json, "num_experts"))?;
        Ok(Self { experts, feed_forward: size(json, "moe_intermediate_size")? })
    }

    fn fields(self, json: &Value) -> Result<[(&'static str, Field); 4], String> {
        Ok([
            ("expert_count", Field::U32(self.experts)),
            ("expert_used_count", Field::U32(size(json, "num_experts_per_tok")?)),
            ("expert_feed_forward_length", Field::U32(self.feed_forward)),
            ("expert_weights_norm", Field::Bool(json["norm_topk_prob"] == true)),
        ])
    }
}

/// The configuration of the text model alone. Gemma 3 nests it if the model also sees pictures, and leaves out the
/// values that `transformers` has as defaults.
fn text_config(json: Value) -> Value {
    if json["model_type"] != "gemma3" && json["model_type"] != "gemma3_text" {
        return json;
    }
    let mut merged = json!({
        "vocab_size": 262_208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
        "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "max_position_embeddings": 131_072,
        "rope_theta": 1e6, "rope_local_base_freq": 1e4, "query_pre_attn_scalar": 256, "sliding_window": 4096,
        "sliding_window_pattern": 6, "tie_word_embeddings": true,
    });
    for (key, value) in [&json, &json["text_config"]].into_iter().filter_map(Value::as_object).flatten() {
        merged[key] = value.clone();
    }
    merged
}

fn check_support(json: &Value, architecture: &Architecture, layers: u32) -> Result<(), String> {
    if json["quantization_config"].is_object() {
        return unsupported("quantisation", &json["quantization_config"]["quant_method"]);
    }
    let (key, names): (_, &[_]) = match architecture.activation {
        Activation::Silu => ("hidden_act", &["silu", "swish"]),
        Activation::Gelu => ("hidden_activation", &["gelu_pytorch_tanh", "gelu_new"]),
    };
    if json[key].as_str().is_some_and(|name| !names.contains(&name)) {
        return unsupported("activation", &json[key]);
    }
    for key in ["attn_logit_softcapping", "final_logit_softcapping", "use_bidirectional_attention"] {
        if !json[key].is_null() && json[key] != false {
            return Err(format!("`{key}` is not supported"));
        }
    }
    if json["use_sliding_window"] == true && whole(&json["max_window_layers"]).is_none_or(|full| full < layers) {
        return Err("a sliding window on some layers (`use_sliding_window`) is not supported".into());
    }
    if !rotates_as_its_family(json, architecture) {
        return Err("a pattern of `no_rope_layers` that GGUF cannot hold is not supported".into());
    }
    Ok(())
}

/// Whether the layers without a rotary embedding are those that the architecture implies. The list has 1 for a layer
/// that has one, despite its name.
fn rotates_as_its_family(json: &Value, architecture: &Architecture) -> bool {
    match (json["no_rope_layers"].as_array(), json["no_rope_layer_interval"].as_u64()) {
        (Some(flags), _) => flags.iter().enumerate().all(|(layer, flag)| (*flag != 0) == architecture.rotates(layer)),
        (None, Some(interval)) => architecture.unrotated_every == Some(interval as usize),
        (None, None) => true,
    }
}

fn check_granite_is_dense(json: &Value) -> Result<(), String> {
    let is_attention = |kind: &Value| kind == "attention" || kind == "full_attention";
    if !json["layer_types"].as_array().is_some_and(|kinds| kinds.iter().all(is_attention)) {
        return Err("a hybrid Granite, with Mamba layers, is not supported".into());
    }
    if json["num_local_experts"] != 0 {
        return Err("Granite's mixture of experts is not supported".into());
    }
    if json["position_embedding_type"] != "rope" {
        return Err("Granite without a rotary embedding is not supported".into());
    }
    Ok(())
}

fn granite_fields(json: &Value) -> [(&'static str, Field); 4] {
    let multiplier = |key: &str| Field::F32(json[key].as_f64().unwrap_or(1.0) as f32);
    [
        ("embedding_scale", multiplier("embedding_multiplier")),
        ("attention.scale", multiplier("attention_multiplier")),
        ("residual_scale", multiplier("residual_multiplier")),
        ("logit_scale", multiplier("logits_scaling")),
    ]
}

fn gemma_fields(json: &Value, layers: u32) -> Result<[(&'static str, Field); 2], String> {
    let every = match json["layer_types"].as_array() {
        Some(kinds) => {
            let is_global = |kind: &Value| kind == "full_attention";
            let every = 1 + kinds.iter().position(is_global).unwrap_or(layers as usize);
            if !(1usize..).zip(kinds).all(|(number, kind)| is_global(kind) == number.is_multiple_of(every)) {
                return Err("`layer_types` that do not repeat are not supported".into());
            }
            every as u32
        }
        None => size(json, "sliding_window_pattern")?,
    };
    let scalar = json["query_pre_attn_scalar"].as_f64().filter(|&scalar| scalar > 0.0);
    let scale = scalar.ok_or("`query_pre_attn_scalar` is not a positive number")?.sqrt().recip();
    Ok([("attention.sliding_window_pattern", Field::U32(every)), ("attention.scale", Field::F32(scale as f32))])
}

fn whole(value: &Value) -> Option<u32> {
    value.as_u64()?.try_into().ok()
}

fn size(json: &Value, key: &str) -> Result<u32, String> {
    whole(&json[key]).filter(|&size| size > 0).ok_or_else(|| format!("`{key}` is missing, or not a positive integer"))
}

fn unsupported<T>(what: &str, name: &Value) -> Result<T, String> {
    Err(format!("the {what} {name} is not supported"))
}
