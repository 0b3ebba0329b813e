//! All that tells one family of models from another, for the converter and the decoder alike.

/// A family of models. Each is Llama, with these differences.
#[derive(Debug)]
pub(super) struct Architecture {
    /// `general.architecture` in a GGUF file.
    pub name: &'static str,
    /// Values of `model_type` in `config.json`.
    pub model_types: &'static [&'static str],
    /// In GGUF, the rotary embedding pairs neighbours. `transformers` always pairs the two halves of a head, so the
    /// converter reorders the rows of the query and key projections.
    pub interleaved: bool,
    /// Every layer whose number, counted from 1, is a multiple of this has no rotary embedding. A GGUF file has no key
    /// for it.
    pub unrotated_every: Option<usize>,
    /// The query, key and value projections have a bias.
    pub attention_bias: bool,
    /// Each query and key head is normalised.
    pub head_norms: bool,
}

const LLAMA: Architecture = Architecture {
    name: "llama",
    model_types: &["llama", "mistral"],
    interleaved: true,
    unrotated_every: None,
    attention_bias: false,
    head_norms: false,
};

const ALL: &[Architecture] = &[
    LLAMA,
    Architecture { name: "smollm3", model_types: &["smollm3"], unrotated_every: Some(4), ..LLAMA },
    Architecture { name: "qwen2", model_types: &["qwen2"], interleaved: false, attention_bias: true, ..LLAMA },
    Architecture { name: "qwen3", model_types: &["qwen3"], interleaved: false, head_norms: true, ..LLAMA },
];

impl Architecture {
    /// The families, for a message.
    pub const KNOWN: &str = "Llama, Mistral, SmolLM2, SmolLM3, Qwen2 or Qwen3";

    pub fn named(name: &str) -> Option<&'static Self> {
        ALL.iter().find(|known| known.name == name)
    }

    pub fn of_model_type(model_type: &str) -> Option<&'static Self> {
        ALL.iter().find(|known| known.model_types.contains(&model_type))
    }

    /// Whether the layer of this index has a rotary embedding.
    pub fn rotates(&self, layer: usize) -> bool {
        self.unrotated_every.is_none_or(|step| !(layer + 1).is_multiple_of(step))
    }
}
