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
    /// Only every layer whose number is a multiple of this sees the whole context, unless the model gives another
    /// number. The rest have a sliding window, and a rotary embedding of their own.
    pub global_every: Option<usize>,
    /// The query, key and value projections have a bias.
    pub attention_bias: bool,
    /// Each query and key head is normalised.
    pub head_norms: bool,
    /// What attention and the feed-forward network give is normalised before it is added to the hidden state.
    pub post_norms: bool,
    /// `transformers` stores a norm's weights less one. GGUF stores the weights themselves.
    pub norms_less_one: bool,
    /// Embeddings are multiplied by the root of their width.
    pub scales_embeddings: bool,
    /// The model gives factors for its embeddings, attention scores, residual branches and logits.
    pub multipliers: bool,
    pub activation: Activation,
    /// Queries, keys and values come from one matrix, and so do the gate and up projections.
    pub fused: bool,
    /// Each feed-forward network is a mixture of experts.
    pub experts: bool,
    /// A control token swallows the white space after it. A GGUF file has no key for it.
    pub strips_after_control: bool,
}

/// The function that gates a feed-forward network.
#[derive(Clone, Copy, Debug)]
pub enum Activation {
    Silu,
    /// In its approximation by `tanh`.
    Gelu,
}

const LLAMA: Architecture = Architecture {
    name: "llama",
    model_types: &["llama", "mistral"],
    interleaved: true,
    unrotated_every: None,
    global_every: None,
    attention_bias: false,
    head_norms: false,
    post_norms: false,
    norms_less_one: false,
    scales_embeddings: false,
    multipliers: false,
    activation: Activation::Silu,
    fused: false,
    experts: false,
    strips_after_control: false,
};

const QWEN3: Architecture =
    Architecture { name: "qwen3", model_types: &["qwen3"], interleaved: false, head_norms: true, ..LLAMA };

const ALL: &[Architecture] = &[
    LLAMA,
    Architecture { name: "smollm3", model_types: &["smollm3"], unrotated_every: Some(4), ..LLAMA },
    Architecture { name: "qwen2", model_types: &["qwen2"], interleaved: false, attention_bias: true, ..LLAMA },
    QWEN3,
    Architecture { name: "qwen3moe", model_types: &["qwen3_moe"], experts: true, ..QWEN3 },
    // Granite 4 has the second type even where it has neither experts nor Mamba layers.
    Architecture { name: "granite", model_types: &["granite", "granitemoehybrid"], multipliers: true, ..LLAMA },
    Architecture {
        name: "phi3",
        model_types: &["phi3"],
        interleaved: false,
        fused: true,
        strips_after_control: true,
        ..LLAMA
    },
    Architecture {
        name: "gemma3",
        model_types: &["gemma3_text", "gemma3"],
        interleaved: false,
        global_every: Some(6),
        head_norms: true,
        post_norms: true,
        norms_less_one: true,
        scales_embeddings: true,
        activation: Activation::Gelu,
        ..LLAMA
    },
];

impl Architecture {
    /// The families, for a message.
    pub const KNOWN: &str = "Gemma 3, dense Granite, Llama, Mistral, Phi-4, Qwen2, Qwen3, SmolLM2 or SmolLM3";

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
