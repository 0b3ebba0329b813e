//! The engines, behind one interface.

use std::hint::black_box;

use rightshape::mask::{Grammar, KeyOrder, Matcher, Mode, Vocabulary};

use crate::Fallible;
use crate::inputs::Tokens;

pub trait Engine {
    /// Goes from a schema's text to its first mask.
    fn start(&self, schema: &str) -> Result<Box<dyn Session>, String>;

    fn cache_bytes(&self) -> Option<usize> {
        None
    }
}

pub trait Session {
    fn fork(&self) -> Box<dyn Session>;
    /// Computes the full mask, and looks `token` up in it.
    fn allows(&mut self, token: u32) -> bool;
    fn commit(&mut self, token: u32) -> bool;
}

type Build = fn(&Tokens, KeyOrder) -> Fallible<Box<dyn Engine>>;

pub const ALL: &[(&str, Build)] = &[
    ("rightshape", |tokens, order| {
        Ok(Box::new((Vocabulary::new(tokens.bytes.clone(), &[tokens.end_of_text])?, order)))
    }),
    #[cfg(feature = "peers")]
    ("llguidance", |tokens, _| peer::build(tokens)),
];

impl Engine for (Vocabulary, KeyOrder) {
    fn start(&self, schema: &str) -> Result<Box<dyn Session>, String> {
        let schema = serde_json::from_str(schema).map_err(|error| error.to_string())?;
        let grammar = Grammar::compile(&schema, Mode::Strict).map_err(|error| error.to_string())?;
        let mut matcher = grammar.with_key_order(self.1).matcher(&self.0);
        black_box(matcher.mask());
        // Rolling back forgets that mask, so the first sample of each instance computes its own.
        matcher.roll_back(0).map_err(|error| error.to_string())?;
        Ok(Box::new(matcher))
    }

    fn cache_bytes(&self) -> Option<usize> {
        Some(self.0.cache_bytes())
    }
}

impl Session for Matcher {
    fn fork(&self) -> Box<dyn Session> {
        Box::new(self.clone())
    }

    fn allows(&mut self, token: u32) -> bool {
        black_box(self.mask()).allows(token)
    }

    fn commit(&mut self, token: u32) -> bool {
        self.advance(token).is_ok()
    }
}

#[cfg(feature = "peers")]
mod peer {
    use std::hint::black_box;
    use std::sync::Arc;

    use llguidance::api::TopLevelGrammar;
    use llguidance::toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};
    use llguidance::{Matcher, ParserFactory};

    use super::{Engine, Fallible, Session, Tokens};

    pub fn build(tokens: &Tokens) -> Fallible<Box<dyn Engine>> {
        let control = |id: usize| [&[TokTrie::SPECIAL_TOKEN_MARKER], format!("<|{id}|>").as_bytes()].concat();
        let words: Vec<_> =
            tokens.bytes.iter().enumerate().map(|(id, bytes)| bytes.clone().unwrap_or_else(|| control(id))).collect();
        let trie = TokTrie::from(&TokRxInfo::new(words.len() as u32, tokens.end_of_text), &words);
        let environment: TokEnv = Arc::new(ApproximateTokEnv::new(trie));
        // This constructor turns the default slices on.
        let mut factory = ParserFactory::new_simple(&environment)?;
        factory.quiet();
        Ok(Box::new(factory))
    }

    impl Engine for ParserFactory {
        fn start(&self, schema: &str) -> Result<Box<dyn Session>, String> {
            let schema = serde_json::from_str(schema).map_err(|error| error.to_string())?;
            let mut matcher = Matcher::new(self.create_parser(TopLevelGrammar::from_json_schema(schema)));
            black_box(matcher.compute_mask().map_err(|error| error.to_string())?);
            Ok(Box::new(matcher))
        }
    }

    impl Session for Matcher {
        fn fork(&self) -> Box<dyn Session> {
            Box::new(self.deep_clone())
        }

        fn allows(&mut self, token: u32) -> bool {
            black_box(self.compute_mask_or_eos()).is_ok_and(|mask| mask.is_allowed(token))
        }

        fn commit(&mut self, token: u32) -> bool {
            self.consume_token(token).is_ok()
        }
    }
}
