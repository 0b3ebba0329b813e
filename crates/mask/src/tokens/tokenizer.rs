//! The bytes of each token of a Hugging Face `tokenizer.json`.

use serde_json::Value;

use super::Vocabulary;
use crate::error::VocabularyError;

/// An id past this is a fault in the file.
const MAX_TOKENS: u64 = 1 << 22;

impl Vocabulary {
    /// Reads the text of a `tokenizer.json` with a byte-level or a SentencePiece vocabulary. Special tokens are never
    /// allowed, except those in `end_of_text`.
    pub fn from_tokenizer_json(json: &str, end_of_text: &[u32]) -> Result<Self, VocabularyError> {
        let unusable = |cause: &str| VocabularyError::Tokenizer(cause.into());
        let file: Value = serde_json::from_str(json).map_err(|error| unusable(&error.to_string()))?;
        let steps =
            file["decoder"]["decoders"].as_array().map_or(std::slice::from_ref(&file["decoder"]), Vec::as_slice);
        let has = |kind: &str| steps.iter().any(|step| step["type"] == kind);
        let bytes_of = match (has("ByteLevel"), has("Metaspace") || has("ByteFallback") || has("Replace")) {
            (true, _) => byte_level,
            (false, true) => sentence_piece,
            (false, false) => return Err(unusable("it is neither byte-level nor SentencePiece")),
        };
        let listed: Vec<(Option<u64>, Option<&str>)> = match &file["model"]["vocab"] {
            Value::Object(ids) => ids.iter().map(|(piece, id)| (id.as_u64(), Some(piece.as_str()))).collect(),
            Value::Array(scored) => (0..).zip(scored).map(|(id, entry)| (Some(id), entry[0].as_str())).collect(),
            _ => return Err(unusable("it has no `model.vocab`")),
        };
        let listed = listed.into_iter().map(|(id, piece)| (id, piece.and_then(bytes_of)));
        let added = file["added_tokens"].as_array().into_iter().flatten().map(|token| {
            let text = token["content"].as_str().filter(|_| token["special"] != true);
            (
                token["id"].as_u64(),
                text.map(|text| if has("ByteLevel") { text.into() } else { text.replace('▁', " ").into() }),
            )
        });
        let mut tokens = Vec::new();
        for (id, bytes) in listed.chain(added) {
            let id = id.filter(|&id| id < MAX_TOKENS).ok_or_else(|| unusable("a token has no usable id"))? as usize;
            tokens.resize(tokens.len().max(id + 1), None);
            tokens[id] = bytes;
        }
        Self::new(tokens, end_of_text)
    }
}

/// GPT-2 writes each byte that is no visible Latin-1 character as one from U+0100 on, in order.
fn byte_level(piece: &str) -> Option<Vec<u8>> {
    let byte = |character: char| match u32::from(character) {
        code @ (0x21..=0x7e | 0xa1..=0xac | 0xae..=0xff) => Some(code as u8),
        code @ 0x100..=0x120 => Some((code - 0x100) as u8),
        code @ 0x121..=0x142 => Some((code - 0x121 + 0x7f) as u8),
        0x143 => Some(0xad),
        _ => None,
    };
    piece.chars().map(byte).collect()
}

fn sentence_piece(piece: &str) -> Option<Vec<u8>> {
    let byte = piece.strip_prefix("<0x").and_then(|rest| u8::from_str_radix(rest.strip_suffix('>')?, 16).ok());
    Some(byte.map_or_else(|| piece.replace('▁', " ").into(), |byte| vec![byte]))
}
