//! `tokenizer.json` and the chat template, as GGUF metadata.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::checkpoint::{self, Checkpoint};
use super::gguf::Field;
use crate::local::LoadError;
use crate::local::architecture::Architecture;

/// The values of `tokenizer.ggml.token_type`.
pub(crate) mod token_type {
    pub(crate) const NORMAL: u64 = 1;
    pub(crate) const CONTROL: u64 = 3;
    pub(crate) const USER_DEFINED: u64 = 4;
    pub(crate) const UNUSED: u64 = 5;
    pub(crate) const BYTE: u64 = 6;
}

/// The keys under `tokenizer.ggml` that name one end token each, and the key that lists them all.
pub(crate) const END_KEYS: [&str; 3] = ["eos_token_id", "eot_token_id", "eom_token_id"];
pub(crate) const END_LIST_KEY: &str = "eos_token_ids";

/// How a byte-level vocabulary cuts text into words, which merges never cross.
pub(crate) struct PreTokenizer {
    /// Values of `tokenizer.ggml.pre`. The first is the one that is written.
    pub names: &'static [&'static str],
    /// The word pattern, up to the [`SPACES`] that ends them all.
    pub words: &'static str,
    pub splits_digits_first: bool,
    /// A word that is a token is not built from merges.
    pub takes_whole_words: bool,
    pub adds_bos: bool,
}

const SPACES: &str = r"|\s+(?!\S)|\s+";
const GPT2: PreTokenizer = PreTokenizer {
    names: &["gpt-2", "gpt2"],
    words: r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+",
    splits_digits_first: false,
    takes_whole_words: false,
    adds_bos: false,
};
const LLAMA3: PreTokenizer = PreTokenizer {
    names: &["llama-bpe", "llama3", "llama-v3"],
    words: concat!(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+",
    ),
    splits_digits_first: false,
    takes_whole_words: true,
    adds_bos: true,
};

impl PreTokenizer {
    pub const ALL: &[Self] = &[
        GPT2,
        Self { names: &["smollm", "starcoder", "refact"], splits_digits_first: true, ..GPT2 },
        Self {
            names: &["qwen2", "deepseek-r1-qwen"],
            words: r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+",
            ..GPT2
        },
        LLAMA3,
        // llama.cpp's converter gives SmolLM3's tokenizer this name.
        Self { names: &["smaug-bpe"], adds_bos: false, ..LLAMA3 },
        // Granite 4 and Phi-4.
        Self { names: &["dbrx"], takes_whole_words: false, adds_bos: false, ..LLAMA3 },
        // Phi-4-mini.
        Self {
            names: &["gpt-4o"],
            words: concat!(
                r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+",
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
                r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*",
                r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?",
                r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+",
            ),
            ..GPT2
        },
        Self {
            names: &["tekken", "pixtral"],
            words: concat!(
                r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+",
                r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*",
                r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+",
            ),
            splits_digits_first: false,
            takes_whole_words: true,
            adds_bos: true,
        },
    ];

    /// The one that the `pre_tokenizer` of a `tokenizer.json` describes. `takes_whole_words` decides between two
    /// that cut alike.
    fn described_by(description: &Value, takes_whole_words: bool) -> Option<&'static Self> {
        let (last, before) = steps(description, "pretokenizers").split_last()?;
        let has_own_pattern = last["use_regex"] != false;
        let (words, splits_digits_first) = match before {
            _ if last["type"] != "ByteLevel" || last["add_prefix_space"] == true => return None,
            [] if has_own_pattern => (GPT2.words, false),
            [digits] if has_own_pattern && digits["individual_digits"] == true => (GPT2.words, true),
            [split] if !has_own_pattern => (split["pattern"]["Regex"].as_str()?.strip_suffix(SPACES)?, false),
            _ => return None,
        };
        let alike =
            Self::ALL.iter().filter(|known| known.words == words && known.splits_digits_first == splits_digits_first);
        alike.min_by_key(|known| known.takes_whole_words != takes_whole_words)
    }
}

/// The members of a `Sequence`, or else the one step.
fn steps<'a>(stage: &'a Value, key: &str) -> &'a [Value] {
    stage[key].as_array().map_or(std::slice::from_ref(stage), Vec::as_slice)
}

#[derive(Deserialize)]
struct TokenizerFile {
    model: Bpe,
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(default)]
    normalizer: Value,
    #[serde(default)]
    pre_tokenizer: Value,
    #[serde(default)]
    post_processor: Value,
}

#[derive(Deserialize)]
struct Bpe {
    #[serde(rename = "type")]
    kind: Option<String>,
    vocab: Value,
    #[serde(default)]
    merges: Vec<Merge>,
    #[serde(default)]
    byte_fallback: bool,
    #[serde(default)]
    ignore_merges: bool,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Merge {
    Joined(String),
    Pair(String, String),
}

#[derive(Deserialize)]
struct AddedToken {
    id: u64,
    content: String,
    #[serde(default)]
    special: bool,
}

pub(super) fn metadata(checkpoint: &Checkpoint) -> Result<Vec<(String, Field)>, LoadError> {
    let path = checkpoint.folder.join(checkpoint::TOKENIZER);
    let refuse = |cause: String| {
        let remedy = format!("Use the tokenizer of a {} model, with that model's weights", Architecture::KNOWN);
        LoadError::new(format!("{}: {cause}", path.display()), remedy)
    };
    let file: TokenizerFile = checkpoint::read_json(&path)?;
    let (tokens, types) = file.tokens(checkpoint.config.vocabulary).map_err(refuse)?;
    let merges = file.model.merges.iter().map(|merge| match merge {
        Merge::Joined(pair) => pair.clone(),
        Merge::Pair(left, right) => format!("{left} {right}"),
    });

    let mut fields = if file.model.byte_fallback {
        // SentencePiece merges the pair whose result scores highest, which `tokenizer.json` keeps as their order.
        let ranks: HashMap<String, usize> =
            merges.map(|pair| pair.replacen(' ', "", 1)).enumerate().rev().map(|(rank, token)| (token, rank)).collect();
        let scores = tokens.iter().map(|token| -(*ranks.get(token).unwrap_or(&file.model.merges.len()) as f32));
        vec![
            ("model", Field::Text("llama".into())),
            ("scores", Field::F32s(scores.collect())),
            ("add_space_prefix", Field::Bool(file.adds_space())),
        ]
    } else {
        let pre = PreTokenizer::described_by(&file.pre_tokenizer, file.model.ignore_merges)
            .ok_or_else(|| refuse(format!("the pre-tokenizer {} is not supported", file.pre_tokenizer)))?;
        vec![
            ("model", Field::Text("gpt2".into())),
            ("pre", Field::Text(pre.names[0].into())),
            ("merges", Field::Texts(merges.collect())),
        ]
    };

    let settings = checkpoint.tokenizer_config()?;
    let id_of = |key: &str| {
        let text = settings[key].as_str().or(settings[key]["content"].as_str())?;
        tokens.iter().position(|token| token == text).map(|id| id as u32)
    };
    fields.extend(id_of("bos_token").or(checkpoint.config.bos).map(|id| ("bos_token_id", Field::U32(id))));
    let mut ends = Vec::from_iter(id_of("eos_token"));
    for id in checkpoint.end_tokens()? {
        if !ends.contains(&id) {
            ends.push(id);
        }
    }
    // llama.cpp has a key for each of three end tokens. More than that need the list.
    fields.extend(END_KEYS.into_iter().zip(&ends).map(|(key, &id)| (key, Field::U32(id))));
    if ends.len() > END_KEYS.len() {
        fields.push((END_LIST_KEY, Field::I32s(ends.iter().map(|&id| id as i32).collect())));
    }
    fields.push(("add_bos_token", Field::Bool(settings["add_bos_token"].as_bool().unwrap_or(file.adds_bos()))));
    fields.push(("tokens", Field::Texts(tokens)));
    fields.push(("token_type", Field::I32s(types)));

    let fields = fields.into_iter().map(|(key, field)| (format!("tokenizer.ggml.{key}"), field));
    let template = checkpoint.chat_template()?.map(|text| ("tokenizer.chat_template".to_owned(), Field::Text(text)));
    Ok(fields.chain(template).collect())
}

impl TokenizerFile {
    /// The text and type of each row of the embedding. Rows beyond the vocabulary are padding.
    fn tokens(&self, rows: u32) -> Result<(Vec<String>, Vec<i32>), String> {
        let kind = self.model.kind.as_deref().unwrap_or("BPE");
        let vocabulary = self.model.vocab.as_object().filter(|_| kind == "BPE");
        let vocabulary = vocabulary.ok_or_else(|| format!("the tokenizer type {kind} is not supported"))?;
        let plain = vocabulary.iter().map(|(text, id)| {
            let is_byte = self.model.byte_fallback && text.len() == 6 && text.starts_with("<0x") && text.ends_with('>');
            (id.as_u64().unwrap_or(u64::MAX), text, if is_byte { token_type::BYTE } else { token_type::NORMAL })
        });
        let added = self.added_tokens.iter().map(|token| {
            (token.id, &token.content, if token.special { token_type::CONTROL } else { token_type::USER_DEFINED })
        });

        let mut tokens: Vec<_> = (0..rows).map(|id| (format!("[PAD{id}]"), token_type::UNUSED as i32)).collect();
        for (id, text, kind) in plain.chain(added) {
            match usize::try_from(id).ok().and_then(|id| tokens.get_mut(id)) {
                // llama.cpp looks for these in the text as it is written.
                Some(token) if kind == token_type::USER_DEFINED && self.model.byte_fallback => {
                    *token = (text.replace('▁', " "), kind as i32);
                }
                Some(token) => *token = (text.clone(), kind as i32),
                // Fine-tunes often add a padding token without a row for it.
                None if kind != token_type::NORMAL => {}
                None => return Err(format!("token {id} is beyond the model's {rows} embeddings")),
            }
        }
        Ok(tokens.into_iter().unzip())
    }

    fn adds_space(&self) -> bool {
        steps(&self.normalizer, "normalizers").iter().any(|step| step["type"] == "Prepend")
            || steps(&self.pre_tokenizer, "pretokenizers").iter().any(|step| {
                step["type"] == "Metaspace" && step["prepend_scheme"] != "never" && step["add_prefix_space"] != false
            })
    }

    fn adds_bos(&self) -> bool {
        steps(&self.post_processor, "processors").iter().any(|step| step["single"][0]["SpecialToken"].is_object())
    }
}
