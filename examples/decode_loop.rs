//! The mask in a decoding loop of your own: `cargo run --no-default-features --example decode_loop`.
//!
//! The model here is a toy that would rather chat than write JSON. Put yours in its place.

use rightshape::mask::{Grammar, Mode, Vocabulary, Whitespace};
use serde_json::json;

/// Scores each token by how much of it continues a fixed reply.
struct ToyModel {
    tokens: Vec<Vec<u8>>,
    unsaid: &'static [u8],
    steps: usize,
}

impl ToyModel {
    /// One step: reads the new tokens, and gives the logits of the next.
    fn forward(&mut self, input: &[u32]) -> Vec<f32> {
        self.steps += 1;
        for token in input.iter().map(|&id| &self.tokens[id as usize]) {
            if let Some(at) = self.unsaid.windows(token.len()).position(|window| window == token) {
                self.unsaid = &self.unsaid[at + token.len()..];
            }
        }
        let score = |token: &Vec<u8>| match self.unsaid.windows(token.len()).position(|window| window == token) {
            Some(at) => token.len() as f32 / 100.0 - at as f32,
            None => -1000.0,
        };
        self.tokens.iter().map(score).collect()
    }

    /// Takes the longest token each time.
    fn tokenize(&self, text: &str) -> Vec<u32> {
        let mut rest = text.as_bytes();
        let next = || {
            let fitting = self.tokens.iter().zip(0..).filter(|(token, _)| rest.starts_with(token));
            let (token, id) = fitting.max_by_key(|(token, _)| token.len())?;
            rest = &rest[token.len()..];
            Some(id)
        };
        std::iter::from_fn(next).collect()
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let words = ["city", "Porto", "nights", "\":", "\","].map(Vec::from);
    let tokens: Vec<Vec<u8>> = (0..=u8::MAX).map(|byte| vec![byte]).chain(words).collect();
    let end_of_text = tokens.len() as u32;
    let reply = b"Sure! {\"city\": \"Porto\", \"nights\": about 3} Enjoy your stay.";
    let mut model = ToyModel { tokens: tokens.clone(), unsaid: reply, steps: 0 };

    // Once for each model. A control token has no bytes.
    let vocabulary = Vocabulary::new(tokens.into_iter().map(Some).chain([None]).collect(), &[end_of_text])?;

    // Once for each schema.
    let schema = json!({
        "type": "object",
        "properties": {"city": {"enum": ["Oslo", "Porto"]}, "nights": {"type": "integer", "minimum": 1}},
        "required": ["city", "nights"],
        "additionalProperties": false
    });
    let grammar = Grammar::compile(&schema, Mode::Strict)?;

    // Once for each output.
    let mut matcher = grammar.matcher(&vocabulary).with_whitespace(Whitespace::Spaced).with_budget(64)?;
    let (mut output, mut read) = (Vec::new(), 0);
    while !matcher.is_finished() {
        let mut next = matcher.forced_tokens(|text| model.tokenize(text));
        if next.is_empty() {
            let mut logits = model.forward(&output[read..]);
            read = output.len();
            matcher.mask().apply(&mut logits);
            next.extend((0..logits.len() as u32).max_by(|&a, &b| logits[a as usize].total_cmp(&logits[b as usize])));
        }
        for token in next {
            matcher.advance(token)?;
            output.push(token);
        }
    }

    let text: Vec<u8> = output.iter().filter_map(|&id| vocabulary.token(id)).flatten().copied().collect();
    println!("{}", String::from_utf8(text)?);
    println!(
        "{} tokens in {} model steps; forced to close: {}",
        output.len(),
        model.steps,
        matcher.was_forced_to_close()
    );
    Ok(())
}
