//! A model as `transformers` saves it: its files, and what its configuration means in GGUF's terms.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::TAU;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::gguf::Field;
use crate::local::LoadError;
use crate::local::architecture::Architecture;

pub(super) const CONFIG: &str = "config.json";
pub(super) const WEIGHTS: &str = "model.safetensors";
pub(super) const INDEX: &str = "model.safetensors.index.json";
pub(super) const TOKENIZER: &str = "tokenizer.json";
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const TEMPLATE: &str = "chat_template.jinja";
const GENERATION_CONFIG: &str = "generation_config.json";
/// The files that say how text becomes tokens, and where an answer ends.
pub(super) const TOKENIZER_FILES: [&str; 4] = [TOKENIZER, TOKENIZER_CONFIG, TEMPLATE, GENERATION_CONFIG];

/// A folder that has every file that a conversion needs.
pub(super) struct Checkpoint {
    pub folder: PathBuf,
    pub config: Config,
    pub weights: Vec<PathBuf>,
}

impl Checkpoint {
    /// `file` is the weights file, if a person named one. A shard stands for all shards.
    pub fn open(folder: &Path, file: Option<&Path>) -> Result<Self, LoadError> {
        let require = |path: PathBuf| match path.is_file() {
            true => Ok(path),
            false => Err(LoadError::new(
                format!("{} is missing", path.display()),
                format!("Safetensors need {CONFIG}, {TOKENIZER} and every shard in their folder; copy it whole"),
            )),
        };
        require(folder.join(CONFIG))?;
        let config = Config::read(folder)?;
        require(folder.join(TOKENIZER))?;

        let index = folder.join(INDEX);
        let shards = if index.is_file() { shard_names(&index)? } else { Vec::new() };
        let names = match file.and_then(Path::file_name).map(|name| name.to_string_lossy().into_owned()) {
            Some(name) if !shards.contains(&name) => vec![name],
            None if folder.join(WEIGHTS).is_file() => vec![WEIGHTS.into()],
            _ if !shards.is_empty() => shards,
            _ => Some(super::files::list(folder, "safetensors"))
                .filter(|names| !names.is_empty())
                .unwrap_or(vec![WEIGHTS.into()]),
        };
        let weights = names.iter().map(|name| require(folder.join(name))).collect::<Result<_, _>>()?;
        Ok(Self { folder: folder.to_owned(), config, weights })
    }

    /// Every file that a conversion may read.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        TOKENIZER_FILES.iter().chain([&CONFIG]).map(|name| self.folder.join(name)).chain(self.weights.clone())
    }

    /// `tokenizer_config.json`, or null if there is none.
    pub fn tokenizer_config(&self) -> Result<Value, LoadError> {
        self.optional_json(TOKENIZER_CONFIG)
    }

    /// The tokens that end an answer. `generation_config.json` outranks `config.json`.
    pub fn end_tokens(&self) -> Result<Vec<u32>, LoadError> {
        let ends = token_ids(&self.optional_json(GENERATION_CONFIG)?["eos_token_id"]);
        Ok(if ends.is_empty() { self.config.ends.clone() } else { ends })
    }

    fn optional_json(&self, name: &str) -> Result<Value, LoadError> {
        let path = self.folder.join(name);
        if path.is_file() { read_json(&path) } else { Ok(Value::Null) }
    }

    pub fn chat_template(&self) -> Result<Option<String>, LoadError> {
        let path = self.folder.join(TEMPLATE);
        if path.is_file() {
            let template = rightshape_base::text::read(&path).map_err(|error| LoadError::unreadable(&path, error))?;
            // Jinja reads every line end as "\n"; a checkout on Windows must not change the prompt.
            return Ok(Some(template.replace("\r\n", "\n")));
        }
        let config = self.tokenizer_config()?;
        let template = match &config["chat_template"] {
            Value::Array(named) => named.iter().find(|one| one["name"] == "default").map(|one| &one["template"]),
            only => Some(only),
        };
        Ok(template.and_then(Value::as_str).map(str::to_owned))
    }
}

pub(super) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T, LoadError> {
    let text = rightshape_base::text::read(path).map_err(|error| LoadError::unreadable(path, error))?;
    serde_json::from_str(&text).map_err(|error| LoadError::damaged(path, error))
}

/// One id, or a list of them.
fn token_ids(value: &Value) -> Vec<u32> {
    let ids = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    ids.iter().filter_map(|id| id.as_u64()?.try_into().ok()).collect()
}

/// The files that an index of shards names.
pub(super) fn shard_names(index: &Path) -> Result<Vec<String>, LoadError> {
    #[derive(Deserialize)]
    struct Index {
        weight_map: BTreeMap<String, String>,
    }
    let names: BTreeSet<String> = read_json::<Index>(index)?.weight_map.into_values().collect();
    match names.iter().find(|name| Path::new(name).file_name() != Some(name.as_ref())) {
        Some(name) => Err(LoadError::damaged(index, format!("the shard `{name}` is outside the model's folder"))),
        None => Ok(names.into_iter().collect()),
    }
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
    pub bos: Option<u32>,
    ends: Vec<u32>,
    context: u32,
    norm_epsilon: f32,
    sliding_window: Option<u32>,
    rope_base: f64,
    rope_scaling: RopeScaling,
}

enum RopeScaling {
    None,
    Linear(f32),
    Llama3 { factor: f64, low: f64, high: f64, original_context: f64 },
}

impl Config {
    pub fn read(folder: &Path) -> Result<Self, LoadError> {
        let path = folder.join(CONFIG);
        Self::parse(&read_json(&path)?).map_err(|cause| {
            let remedy = format!("Use an unquantised {} model, or a GGUF file of one", Architecture::KNOWN);
            LoadError::new(format!("{}: {cause}", path.display()), remedy)
        })
    }

    fn parse(json: &Value) -> Result<Self, String> {
        let unsupported = |what: &str, name: &Value| Err(format!("the {what} {name} is not supported"));
        let model_type = json["model_type"].as_str().ok_or("`model_type` is missing")?;
        let Some(architecture) = Architecture::of_model_type(model_type) else {
            return unsupported("architecture", &json["model_type"]);
        };
        if json["quantization_config"].is_object() {
            return unsupported("quantisation", &json["quantization_config"]["quant_method"]);
        }
        if !matches!(json["hidden_act"].as_str(), None | Some("silu" | "swish")) {
            return unsupported("activation", &json["hidden_act"]);
        }

        // `transformers` 5 keeps in `rope_parameters` what earlier versions keep in `rope_scaling` and beside it.
        let rope = if json["rope_parameters"].is_object() { &json["rope_parameters"] } else { &json["rope_scaling"] };
        let number = |key: &str| rope[key].as_f64().or(json[key].as_f64()).filter(|&number| number > 0.0);
        let needed = |key: &str| number(key).ok_or(format!("the RoPE scaling has no positive `{key}`"));
        if number("partial_rotary_factor").is_some_and(|factor| factor != 1.0) {
            return Err("`partial_rotary_factor` is not supported".into());
        }
        let rope_type = rope.get("rope_type").unwrap_or(&rope["type"]);
        let rope_scaling = match rope_type.as_str() {
            None | Some("default") => RopeScaling::None,
            Some("linear") => RopeScaling::Linear(needed("factor")? as f32),
            Some("llama3") => RopeScaling::Llama3 {
                factor: needed("factor")?,
                low: needed("low_freq_factor")?,
                high: needed("high_freq_factor")?,
                original_context: needed("original_max_position_embeddings")?,
            },
            Some(_) => return unsupported("RoPE scaling", rope_type),
        };

        let id = |value: &Value| value.as_u64().and_then(|id| u32::try_from(id).ok());
        let optional = |key: &str| id(&json[key]).filter(|&size| size > 0);
        let size = |key: &str| optional(key).ok_or(format!("`{key}` is missing, or not a positive integer"));
        let (layers, width, heads) = (size("num_hidden_layers")?, size("hidden_size")?, size("num_attention_heads")?);
        if json["use_sliding_window"] == true && id(&json["max_window_layers"]).is_none_or(|full| full < layers) {
            return Err("a sliding window on some layers (`use_sliding_window`) is not supported".into());
        }
        if !rotates_as_its_family(json, architecture) {
            return Err("a pattern of `no_rope_layers` that GGUF cannot hold is not supported".into());
        }
        let head_size = optional("head_dim").unwrap_or(width / heads);
        if head_size == 0 || head_size % 2 == 1 {
            return unsupported("head size", &head_size.into());
        }
        Ok(Self {
            architecture,
            layers,
            width,
            feed_forward: size("intermediate_size")?,
            heads,
            kv_heads: optional("num_key_value_heads").unwrap_or(heads),
            head_size,
            vocabulary: size("vocab_size")?,
            is_tied: json["tie_word_embeddings"] == true,
            bos: id(&json["bos_token_id"]),
            ends: token_ids(&json["eos_token_id"]),
            context: size("max_position_embeddings")?,
            norm_epsilon: json["rms_norm_eps"].as_f64().unwrap_or(1e-6) as f32,
            sliding_window: optional("sliding_window").filter(|_| json["model_type"] == "mistral"),
            rope_base: number("rope_theta").unwrap_or(10_000.0),
            rope_scaling,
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
            ("rope.dimension_count", Field::U32(self.head_size)),
            ("rope.freq_base", Field::F32(self.rope_base as f32)),
        ];
        fields.extend(self.sliding_window.map(|window| ("attention.sliding_window", Field::U32(window))));
        if let RopeScaling::Linear(factor) = self.rope_scaling {
            fields.push(("rope.scaling.type", Field::Text("linear".into())));
            fields.push(("rope.scaling.factor", Field::F32(factor)));
        }
        let fields = fields.into_iter().map(|(key, field)| (format!("{architecture}.{key}"), field));
        [("general.architecture".to_owned(), Field::Text(architecture.into()))].into_iter().chain(fields).collect()
    }

    /// Llama 3's divisor for each rotary frequency: slow waves are stretched, fast ones kept, and the rest blended.
    pub fn rope_divisors(&self) -> Option<Vec<f32>> {
        let RopeScaling::Llama3 { factor, low, high, original_context } = self.rope_scaling else { return None };
        let divisor = |pair: u32| {
            let wavelength = TAU * self.rope_base.powf(f64::from(2 * pair) / f64::from(self.head_size));
            let kept = ((original_context / wavelength - low) / (high - low)).clamp(0.0, 1.0);
            (1.0 / (kept + (1.0 - kept) / factor)) as f32
        };
        Some((0..self.head_size / 2).map(divisor).collect())
    }
}
