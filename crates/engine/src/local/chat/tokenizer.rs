//! Byte-level BPE and SentencePiece, built straight from the header: every run pays for this before its first token.

use candle_core::quantized::gguf_file::Value;
use regex_automata::meta::Regex;
use regex_automata::{Anchored, Input};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::merge::{Merge, Symbol, merge};
use crate::local::LoadError;
use crate::local::architecture::Architecture;
use crate::local::store::{END_KEYS, END_LIST_KEY, Metadata, PreTokenizer, integer, token_type};

/// Files often name only one of the tokens that their model ends a turn with.
const END_NAMES: [&str; 8] =
    ["<end_of_turn>", "<|im_end|>", "<|eot_id|>", "<|eom_id|>", "<|end|>", "<|endoftext|>", "<|end_of_text|>", "</s>"];

pub(super) struct Tokenizer {
    pub bytes: Vec<Option<Vec<u8>>>,
    pub ends: Vec<u32>,
    /// The token that every prompt starts with.
    pub opening: Option<u32>,
    pub bos_text: String,
    pub eos_text: String,
    /// The tokens that text can be made of, by their bytes.
    plain: FxHashMap<SmallVec<[u8; 16]>, u32>,
    /// The token for each single byte.
    byte_tokens: [Option<u32>; 256],
    /// The tokens that only a template can place, longest first.
    markers: Vec<(String, u32)>,
    /// A control token swallows the white space after it.
    strips_after_control: bool,
    algorithm: Algorithm,
}

enum Algorithm {
    Bpe {
        pre: &'static PreTokenizer,
        words: Regex,
        merges: FxHashMap<(u32, u32), Merge>,
    },
    SentencePiece {
        ranks: Vec<u32>,
        adds_space: bool,
        /// Gemma's runs of spaces, tabs and line ends, longest first. They are taken whole, before any merge.
        blanks: Vec<(String, u32)>,
    },
}

pub(super) enum Fragment<'a> {
    Text(&'a str),
    Token(u32),
}

/// The `tokenizer.ggml.*` keys.
struct Keys<'a>(&'a Metadata);

impl<'a> Keys<'a> {
    fn get(&self, key: &str) -> Option<&'a Value> {
        self.0.get(&format!("tokenizer.ggml.{key}"))
    }

    fn text(&self, key: &str) -> Option<&'a str> {
        self.get(key).and_then(text)
    }

    fn flag(&self, key: &str) -> Option<bool> {
        self.get(key)?.to_bool().ok()
    }

    fn list<T>(&self, key: &str, item: impl Fn(&'a Value) -> Option<T>) -> Result<Vec<T>, LoadError> {
        let items = self.get(key).and_then(|value| value.to_vec().ok()?.iter().map(item).collect());
        items.ok_or_else(|| malformed(key))
    }
}

fn text(value: &Value) -> Option<&str> {
    value.to_string().ok().map(String::as_str)
}

fn malformed(key: &str) -> LoadError {
    let cause = format!("the model file's `tokenizer.ggml.{key}` is missing or malformed");
    LoadError::new(cause, "Use a GGUF file of a whole language model, or convert the model again")
}

fn unsupported(what: &str, name: &str) -> LoadError {
    let cause = format!("the model's {what} `{name}` is not supported");
    LoadError::new(cause, format!("Use a recent GGUF file of a {} model", Architecture::KNOWN))
}

impl Tokenizer {
    pub fn new(metadata: &Metadata) -> Result<Self, LoadError> {
        let keys = Keys(metadata);
        let pre = match keys.text("model").ok_or_else(|| malformed("model"))? {
            "llama" => None,
            "gpt2" => {
                let name = keys.text("pre").unwrap_or("default");
                let known = PreTokenizer::ALL.iter().find(|pre| pre.names.contains(&name));
                Some(known.ok_or_else(|| unsupported("pre-tokenizer", name))?)
            }
            other => return Err(unsupported("tokenizer", other)),
        };
        let (texts, types) = (keys.list("tokens", text)?, keys.list("token_type", integer)?);
        if types.len() != texts.len() {
            return Err(malformed("token_type"));
        }
        let id = |key| keys.get(key).and_then(integer).filter(|&id| id < texts.len() as u64).map(|id| id as u32);
        let (bos, eos) = (id("bos_token_id"), id("eos_token_id"));
        let mut named_ends = keys.list(END_LIST_KEY, |id| u32::try_from(integer(id)?).ok()).unwrap_or_default();
        named_ends.extend(END_KEYS.into_iter().filter_map(id));

        let mut plain = FxHashMap::with_capacity_and_hasher(texts.len(), Default::default());
        let (mut bytes, mut byte_tokens) = (Vec::with_capacity(texts.len()), [None; 256]);
        let (mut ends, mut markers, mut blanks) = (Vec::new(), Vec::new(), Vec::new());
        for ((token, &text), &kind) in (0..).zip(&texts).zip(&types) {
            let is_end = named_ends.contains(&token) || kind != token_type::NORMAL && END_NAMES.contains(&text);
            ends.extend(is_end.then_some(token));
            bytes.push(match kind {
                _ if text.is_empty() => None,
                token_type::NORMAL if !is_end => {
                    let mut spelt = SmallVec::new();
                    match pre {
                        Some(_) => spelt.extend(text.chars().map(byte_of)),
                        None => spelt.extend(text.replace('▁', " ").bytes()),
                    }
                    if let (Some(_), &[byte]) = (pre, &spelt[..]) {
                        byte_tokens[usize::from(byte)] = Some(token);
                    }
                    let owned = spelt.to_vec();
                    plain.insert(spelt, token);
                    Some(owned)
                }
                token_type::BYTE => text.get(3..5).and_then(|hex| u8::from_str_radix(hex, 16).ok()).map(|byte| {
                    byte_tokens[usize::from(byte)] = Some(token);
                    vec![byte]
                }),
                token_type::USER_DEFINED
                    if pre.is_none() && text.chars().all(|c| c == '▁' || c.is_ascii_whitespace()) =>
                {
                    let blank = text.replace('▁', " ");
                    blanks.push((blank.clone(), token));
                    Some(blank.into_bytes())
                }
                token_type::UNUSED => None,
                _ => {
                    markers.push((text.to_owned(), token));
                    // Such as `<think>`, which an answer may show.
                    let is_visible = kind == token_type::USER_DEFINED && !is_end && !text.starts_with("<|");
                    is_visible.then(|| text.as_bytes().to_vec())
                }
            });
        }
        if ends.is_empty() {
            return Err(malformed("eos_token_id"));
        }
        markers.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));
        blanks.sort_by_key(|(text, _)| std::cmp::Reverse(text.len()));

        let algorithm = match pre {
            Some(pre) => {
                let words = Regex::new_many(&[pre.words, r"\s+"]).expect("the word patterns are valid");
                Algorithm::Bpe { pre, words, merges: merge_table(&keys.list("merges", text)?, &plain) }
            }
            None => {
                let ranks = keys.list("scores", |score| score.to_f32().ok().map(rank_of_score))?;
                if ranks.len() != texts.len() {
                    return Err(malformed("scores"));
                }
                Algorithm::SentencePiece { ranks, adds_space: keys.flag("add_space_prefix").unwrap_or(true), blanks }
            }
        };
        let opening = bos.filter(|_| keys.flag("add_bos_token").unwrap_or(pre.is_none_or(|pre| pre.adds_bos)));
        let [bos_text, eos_text] = [bos, eos].map(|id| id.map_or("", |id| texts[id as usize]).to_owned());
        let architecture = metadata.get("general.architecture").and_then(text).and_then(Architecture::named);
        let strips_after_control = architecture.is_some_and(|architecture| architecture.strips_after_control);
        Ok(Self {
            bytes,
            ends,
            opening,
            bos_text,
            eos_text,
            plain,
            byte_tokens,
            markers,
            strips_after_control,
            algorithm,
        })
    }

    /// Cuts a template's own text at its control tokens.
    pub fn fragments<'a>(&self, markup: &'a str) -> Vec<Fragment<'a>> {
        let present: Vec<_> = self.markers.iter().filter(|(text, _)| markup.contains(text)).collect();
        let (mut fragments, mut rest) = (Vec::new(), markup);
        while let Some((at, (text, token))) = rest.char_indices().find_map(|(at, _)| {
            present.iter().find(|(text, _)| rest[at..].starts_with(text)).map(|marker| (at, *marker))
        }) {
            fragments.extend([Fragment::Text(&rest[..at]), Fragment::Token(*token)]);
            rest = &rest[at + text.len()..];
        }
        fragments.push(Fragment::Text(rest));
        fragments
    }

    /// Encodes all the text between two control tokens. SentencePiece models expect it to start with one space,
    /// which some templates write themselves.
    pub fn encode_run(&self, text: &str, tokens: &mut Vec<u32>) {
        let text = if self.strips_after_control && !tokens.is_empty() { text.trim_start() } else { text };
        match self.algorithm {
            Algorithm::SentencePiece { adds_space: true, .. } if !text.is_empty() && !text.starts_with(' ') => {
                self.encode(&format!(" {text}"), tokens)
            }
            _ => self.encode(text, tokens),
        }
    }

    pub fn encode(&self, text: &str, tokens: &mut Vec<u32>) {
        let mut symbols = Vec::new();
        match &self.algorithm {
            Algorithm::Bpe { pre, words, merges } => for_each_word(text, pre, words, |word| {
                if let Some(&token) = pre.takes_whole_words.then(|| self.plain.get(word.as_bytes())).flatten() {
                    return tokens.push(token);
                }
                let spelt = word.bytes().filter_map(|byte| self.byte_tokens[usize::from(byte)]).enumerate();
                symbols.extend(spelt.map(|(at, token)| Symbol { start: at, end: at + 1, token: Some(token) }));
                merge(&mut symbols, |left, right| merges.get(&(left.token?, right.token?)).copied());
                tokens.extend(symbols.drain(..).filter_map(|symbol| symbol.token));
            }),
            Algorithm::SentencePiece { ranks, blanks, .. } => {
                let mut rest = text;
                while let Some((at, (blank, token))) = first_blank(rest, blanks) {
                    self.encode_pieces(&rest[..at], ranks, tokens);
                    tokens.push(*token);
                    rest = &rest[at + blank.len()..];
                }
                self.encode_pieces(rest, ranks, tokens);
            }
        }
    }

    fn encode_pieces(&self, text: &str, ranks: &[u32], tokens: &mut Vec<u32>) {
        let token_of = |start, end| self.plain.get(&text.as_bytes()[start..end]).copied();
        let spans = text.char_indices().map(|(at, c)| (at, at + c.len_utf8()));
        let mut symbols = spans.map(|(start, end)| Symbol { start, end, token: token_of(start, end) }).collect();
        merge(&mut symbols, |left, right| {
            token_of(left.start, right.end).map(|token| Merge { rank: ranks[token as usize], token })
        });
        for Symbol { start, end, token } in symbols {
            let spelt = text[start..end].bytes().filter_map(|byte| self.byte_tokens[usize::from(byte)]);
            match token {
                Some(token) => tokens.push(token),
                None => tokens.extend(spelt),
            }
        }
    }
}

/// The first place in `text` where one of `blanks` starts, and that one.
fn first_blank<'a>(text: &str, blanks: &'a [(String, u32)]) -> Option<(usize, &'a (String, u32))> {
    let blank_at = |(at, _)| blanks.iter().find(|(blank, _)| text[at..].starts_with(blank)).map(|blank| (at, blank));
    text.match_indices(|c: char| c.is_ascii_whitespace()).find_map(blank_at)
}

/// `words` has two patterns: the pre-tokenizer's own, and then a run of spaces.
fn for_each_word(text: &str, pre: &PreTokenizer, words: &Regex, mut visit: impl FnMut(&str)) {
    let is_split = |c: char| pre.splits_digits_first && c.is_numeric();
    for piece in text.split_inclusive(is_split) {
        let (mut rest, digit) = piece.split_at(piece.strip_suffix(is_split).unwrap_or(piece).len());
        while !rest.is_empty() {
            let found = words.search_half(&Input::new(rest).anchored(Anchored::Yes));
            let mut end = found.map_or(rest.ceil_char_boundary(1), |found| found.offset());
            // In place of the look-ahead `\s+(?!\S)`: the last of several spaces goes with the word after it.
            if found.is_some_and(|found| found.pattern().as_usize() == 1) && end < rest.len() {
                end = Some(rest.floor_char_boundary(end - 1)).filter(|&shorter| shorter > 0).unwrap_or(end);
            }
            visit(&rest[..end]);
            rest = &rest[end..];
        }
        if !digit.is_empty() {
            visit(digit);
        }
    }
}

/// The byte that a character of a byte-level vocabulary stands for.
/// Printable bytes stand for themselves; the others were given the characters from U+0100 on, in order.
fn byte_of(c: char) -> u8 {
    match u32::from(c) {
        code @ 0x100..=0x120 => (code - 0x100) as u8,
        code @ 0x121..=0x142 => (code - 0x121 + 0x7f) as u8,
        0x143 => 0xad,
        code => code as u8,
    }
}

fn merge_table(merges: &[&str], plain: &FxHashMap<SmallVec<[u8; 16]>, u32>) -> FxHashMap<(u32, u32), Merge> {
    let mut table = FxHashMap::with_capacity_and_hasher(merges.len(), Default::default());
    let mut joined = Vec::new();
    for (rank, (left, right)) in (0..).zip(merges.iter().filter_map(|merge| merge.split_once(' '))) {
        joined.clear();
        joined.extend(left.chars().map(byte_of));
        let middle = joined.len();
        joined.extend(right.chars().map(byte_of));
        if let [Some(&left), Some(&right), Some(&token)] =
            [&joined[..middle], &joined[middle..], &joined[..]].map(|bytes| plain.get(bytes))
        {
            table.entry((left, right)).or_insert(Merge { rank, token });
        }
    }
    table
}

/// An integer that falls as the score rises.
fn rank_of_score(score: f32) -> u32 {
    let bits = (score + 0.0).to_bits();
    if score < 0.0 { bits } else { i32::MAX as u32 - (bits & i32::MAX as u32) }
}
