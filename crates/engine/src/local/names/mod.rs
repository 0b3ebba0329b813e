//! Finds people's names with a small encoder, in this process.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::path::Path;
use std::sync::{Mutex, PoisonError};

use candle_core::{DType, Device, Module, Tensor};
use candle_nn::{Linear, VarBuilder};
use candle_transformers::models::bert::{self, BertModel};
use tokenizers::Tokenizer;
use tokenizers::models::wordpiece::WordPiece;
use tokenizers::normalizers::BertNormalizer;
use tokenizers::pre_tokenizers::bert::BertPreTokenizer;

use super::LoadError;
use super::store::tagger;
use crate::model::LocalEntry;

/// The model learned from single sentences, and misses more in a long stretch.
const WINDOW_TOKENS: usize = 128;
const OVERLAP_TOKENS: usize = 24;
/// Well under a half: a name that leaves is worse than a word that is hidden in vain.
const LEAST_PROBABILITY: f32 = 0.3;
/// For a word that stands right beside one of a name.
const LEAST_BESIDE_A_NAME: f32 = 0.05;
/// A task's instructions come with every request, and a long document with each of its parts.
const TEXTS_KEPT: usize = 64;

/// Finds the names of people in a text.
/// What `config.json` has beyond the encoder's own keys.
#[derive(serde::Deserialize)]
struct Labels {
    id2label: BTreeMap<usize, String>,
}

/// BERT with a head that labels each token (Devlin et al., arXiv:1810.04805).
pub struct NameModel {
    bert: BertModel,
    classifier: Linear,
    tokenizer: Tokenizer,
    /// `[CLS]` and `[SEP]`.
    frame: [u32; 2],
    person_labels: Vec<usize>,
    /// What was found in the latest texts, by their hashes. Its lock also keeps the model to one text at a time.
    found: Mutex<VecDeque<(String, Vec<Range<usize>>)>>,
}

impl NameModel {
    /// Without an `entry`, the default model.
    pub fn load(entry: Option<&LocalEntry>, offline: bool) -> Result<Self, LoadError> {
        let folder = tagger::folder(entry, offline)?;
        Self::open(&folder).map_err(|cause| {
            LoadError::new(
                format!("{}: {cause}", folder.display()),
                "Name a cased BERT model that labels persons as PER",
            )
        })
    }

    fn open(folder: &Path) -> tokenizers::Result<Self> {
        let [config, vocabulary, weights] = tagger::FILES.map(|name| folder.join(name));
        let config = rightshape_base::text::read(&config)?;
        let Labels { id2label } = serde_json::from_str(&config)?;
        let config: bert::Config = serde_json::from_str(&config)?;
        // candle divides by it.
        if config.num_attention_heads == 0 {
            return Err("it has no attention heads".into());
        }
        let labels = id2label.values().enumerate();
        let person_labels: Vec<_> = labels.filter(|(_, label)| label.ends_with("PER")).map(|(id, _)| id).collect();
        if person_labels.is_empty() || config.max_position_embeddings < WINDOW_TOKENS + 2 {
            return Err("it has no label for persons, or too short a context".into());
        }
        let mut tokenizer = Tokenizer::new(WordPiece::from_file(&vocabulary.to_string_lossy()).build()?);
        tokenizer.with_normalizer(Some(BertNormalizer::new(true, true, Some(false), false)))?;
        tokenizer.with_pre_tokenizer(Some(BertPreTokenizer));
        let token = |name| tokenizer.token_to_id(name).ok_or("the vocabulary is not BERT's");
        let frame = [token("[CLS]")?, token("[SEP]")?];
        let weights = VarBuilder::from_buffered_safetensors(std::fs::read(weights)?, DType::F32, &Device::Cpu)?;
        let bert = BertModel::load(weights.pp("bert"), &config)?;
        let classifier = candle_nn::linear(config.hidden_size, id2label.len(), weights.pp("classifier"))?;
        Ok(Self { bert, classifier, tokenizer, frame, person_labels, found: Mutex::default() })
    }

    /// For each token, the probability of each label.
    fn label(&self, tokens: &[u32]) -> candle_core::Result<Vec<Vec<f32>>> {
        let tokens = Tensor::new(tokens, &Device::Cpu)?.unsqueeze(0)?;
        let states = self.bert.forward(&tokens, &tokens.zeros_like()?, None)?.squeeze(0)?;
        candle_nn::ops::softmax_last_dim(&self.classifier.forward(&states)?)?.to_vec2()
    }

    /// The words of `text` that are part of a name.
    pub fn find(&self, text: &str) -> Result<Vec<Range<usize>>, String> {
        let hash = rightshape_base::text::sha256(text);
        let mut found = self.found.lock().unwrap_or_else(PoisonError::into_inner);
        let words = match found.iter().position(|(known, _)| *known == hash).and_then(|index| found.remove(index)) {
            Some((_, words)) => words,
            None => self.words(&as_prose(text)).map_err(|error| error.to_string())?,
        };
        found.push_front((hash, words.clone()));
        found.truncate(TEXTS_KEPT);
        Ok(words)
    }

    fn words(&self, text: &str) -> tokenizers::Result<Vec<Range<usize>>> {
        let encoding = self.tokenizer.encode(text, false)?;
        let (tokens, offsets, word_ids) = (encoding.get_ids(), encoding.get_offsets(), encoding.get_word_ids());
        let mut probabilities = vec![0.0_f32; tokens.len()];
        for start in (0..tokens.len()).step_by(WINDOW_TOKENS - OVERLAP_TOKENS) {
            let end = tokens.len().min(start + WINDOW_TOKENS);
            let labels = self.label(&[&self.frame[..1], &tokens[start..end], &self.frame[1..]].concat())?;
            for (probability, labels) in probabilities[start..end].iter_mut().zip(&labels[1..]) {
                *probability = probability.max(self.person_labels.iter().map(|&label| labels[label]).sum());
            }
            if end == tokens.len() {
                break;
            }
        }
        // Only a word's first piece was trained to have a label.
        let indices: Vec<_> = (0..tokens.len()).collect();
        let words = indices.chunk_by(|&one, &next| word_ids[one] == word_ids[next]);
        let words =
            words.map(|pieces| (offsets[pieces[0]].0..offsets[pieces[pieces.len() - 1]].1, probabilities[pieces[0]]));
        let possible: Vec<_> = words.filter(|(_, probability)| *probability >= LEAST_BESIDE_A_NAME).collect();
        let runs = possible.chunk_by(|(one, _), (next, _)| next.start <= one.end + 1);
        let names = runs.filter(|run| run.iter().any(|(_, probability)| *probability >= LEAST_PROBABILITY));
        Ok(names.flatten().map(|(word, _)| word.clone()).collect())
    }
}

/// `text` as the model's training text looks: `ADA QUILL` is `Ada Quill`, and cells and lines are parted by commas.
/// Every byte keeps its place.
fn as_prose(text: &str) -> String {
    let mut prose = String::with_capacity(text.len());
    for word in text.split_inclusive(|c: char| !c.is_alphabetic()) {
        let is_capitals = !word.contains(char::is_lowercase);
        for (index, character) in word.char_indices() {
            let lower = character.to_lowercase().next().filter(|lower| lower.len_utf8() == character.len_utf8());
            prose.push(match character {
                '\n' | '\t' if prose.ends_with(char::is_alphanumeric) => ',',
                _ if is_capitals && index > 0 => lower.unwrap_or(character),
                _ => character,
            });
        }
    }
    prose
}
