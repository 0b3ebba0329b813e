"""Write tiny random models, with the logits and prompt tokens that `transformers` gives for them.

    pip install torch transformers gguf
    python tests/data/architectures/generate.py [NAME ...]

Each model is saved twice, independently of the product: as safetensors by `transformers`, and as GGUF by `gguf`.
"""

import json
import shutil
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers
from transformers.convert_slow_tokenizer import TikTokenConverter
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

HERE = Path(__file__).parent
EXPECTED = HERE / "expected.safetensors"
POSITIONS = 24
HEAD_SIZE = 16
SIZES = {
    "vocab_size": 96,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": HEAD_SIZE,
    "max_position_embeddings": 256,
    "rms_norm_eps": 1e-5,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
# Over 24 positions and 8 frequencies, this keeps some waves, blends some and stretches the rest.
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
# The fourth layer is the first without a rotary embedding.
SMOLLM3 = {"num_hidden_layers": 5, "tie_word_embeddings": True, "pad_token_id": None}
# The sixth layer is the first that sees past the window.
GEMMA3 = {
    "num_hidden_layers": 7,
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "sliding_window": 8,
    "query_pre_attn_scalar": HEAD_SIZE,
    "rope_parameters": {
        "full_attention": {"rope_type": "linear", "factor": 8.0, "rope_theta": 50.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 10_000.0},
    },
}
# All that the one above leaves at llama.cpp's defaults.
GEMMA3_VISION = {
    "sliding_window": 5,
    "layer_types": ["sliding_attention", "full_attention"],
    "query_pre_attn_scalar": 9,
    "rope_parameters": {
        "full_attention": {"rope_type": "default", "rope_theta": 1_000_000.0},
        "sliding_attention": {"rope_type": "default", "rope_theta": 30.0},
    },
}
VISION = {
    "hidden_size": 4,
    "intermediate_size": 4,
    "num_hidden_layers": 1,
    "num_attention_heads": 1,
    "image_size": 4,
    "patch_size": 2,
}
SHORT_CONTEXT = 16
PHI4 = {
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    "pad_token_id": None,
    "tie_word_embeddings": True,
    "sliding_window": 20,
    "original_max_position_embeddings": SHORT_CONTEXT,
    "rope_parameters": {
        "rope_type": "longrope",
        "rope_theta": 500.0,
        "partial_rotary_factor": 0.75,
        "short_factor": [1.0, 1.1, 1.2, 1.3, 1.4, 1.5],
        "long_factor": [1.0, 2.0, 3.0, 5.0, 8.0, 13.0],
    },
}
GRANITE3 = {
    "num_attention_heads": 2,
    "num_key_value_heads": 1,
    # Large enough to matter, as it must be scaled with the residual branches.
    "rms_norm_eps": 0.1,
    "embedding_multiplier": 3.0,
    "attention_multiplier": 0.4,
    "residual_multiplier": 0.3,
    "logits_scaling": 1.5,
}
GRANITE4 = GRANITE3 | {
    "layer_types": ["attention", "attention"],
    "position_embedding_type": "rope",
    "num_local_experts": 0,
    "num_experts_per_tok": 0,
    "shared_intermediate_size": 48,
    "mamba_n_heads": 4,
    "tie_word_embeddings": True,
}
QWEN3_MOE = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 16, "norm_topk_prob": True}
GPT4O_WORDS = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
    r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
CHAT = [
    {"role": "system", "content": "Read the total. "},
    {"role": "user", "content": "Tea  12345.50\nthe total's 12345.50"},
]
SPECIAL = ["<s>", "</s>", "<|turn|>"]
TEMPLATE = """{{ bos_token }}
{%- for message in messages %}
<|turn|>{{ ' ' + message.role }}
{{ message.content | trim }}{{ eos_token }}
{%- endfor %}
{% if add_generation_prompt %}<|turn|> assistant{% endif %}"""


@dataclass
class Family:
    name: str
    model_type: str
    architecture: str
    # The pre-tokenizer's pattern; None for SentencePiece.
    words: str | None
    settings: dict[str, Any] = field(default_factory=dict)
    shard_size: str = "1MB"


FAMILIES = [
    Family("llama3", "llama", "llama", TikTokenConverter().pattern, {"rope_parameters": LLAMA3_ROPE}),
    Family("mistral", "mistral", "llama", None, {"sliding_window": 8}, shard_size="30KB"),
    Family("qwen2", "qwen2", "qwen2", PRETOKENIZE_REGEX, {"tie_word_embeddings": True}),
    Family("smollm3", "smollm3", "smollm3", TikTokenConverter().pattern, SMOLLM3),
    Family("qwen3", "qwen3", "qwen3", PRETOKENIZE_REGEX, {"tie_word_embeddings": True}),
    Family("qwen3-moe", "qwen3_moe", "qwen3moe", PRETOKENIZE_REGEX, QWEN3_MOE),
    Family("gemma3", "gemma3_text", "gemma3", None, GEMMA3),
    Family("gemma3-vision", "gemma3", "gemma3", None, GEMMA3_VISION),
    Family("phi4", "phi3", "phi3", GPT4O_WORDS, PHI4),
    Family("granite3", "granite", "granite", TikTokenConverter().pattern, GRANITE3),
    Family("granite4", "granitemoehybrid", "granite", TikTokenConverter().pattern, GRANITE4),
]


def random_model(family: Family) -> Any:
    """Weights are large enough for attention to matter, and exact in BF16."""
    torch.manual_seed(0)
    settings = SIZES | family.settings
    if family.model_type == "gemma3":
        settings = {"text_config": settings, "vision_config": VISION, "mm_tokens_per_image": 4}
    config = transformers.AutoConfig.for_model(family.model_type, **settings)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    for name, weight in model.named_parameters():
        values = 0.2 * torch.randn_like(weight) + (1.0 if "norm" in name and family.architecture != "gemma3" else 0.0)
        weight.copy_(values.bfloat16())
    return model


def train_tokenizer(family: Family) -> Any:
    tokenizer = Tokenizer(models.BPE(byte_fallback=family.words is None))
    if family.architecture == "gemma3":
        tokenizer.normalizer = normalizers.Replace(" ", "▁")
    elif family.words is None:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    else:
        split = pre_tokenizers.Split(Regex(family.words), "isolated")
        byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, byte_level])
    texts = [message["content"] for message in CHAT] + ["system user assistant"]
    special = [AddedToken(token, special=True, rstrip=family.architecture == "phi3") for token in SPECIAL]
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=48, special_tokens=special))
    if family.architecture == "gemma3":
        tokenizer.add_tokens([AddedToken("\n", normalized=False), AddedToken("▁▁", normalized=True)])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )


def write_metadata(family: Family, config: Any, writer: gguf.GGUFWriter) -> None:
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(family.settings.get("shared_intermediate_size", config.intermediate_size))
    writer.add_head_count(config.num_attention_heads)
    kv_heads = config.num_key_value_heads
    writer.add_head_count_kv([kv_heads] * config.num_hidden_layers if family.name == "granite4" else kv_heads)
    writer.add_key_length(HEAD_SIZE)
    writer.add_value_length(HEAD_SIZE)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(rope["rope_theta"])
    if "sliding_window" in family.settings:
        writer.add_sliding_window(config.sliding_window)
    if rope["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(rope["factor"])
    if family.name == "gemma3-vision":
        writer.add_sliding_window_pattern(2)
        writer.add_rope_freq_base_swa(config.rope_parameters["sliding_attention"]["rope_theta"])
        writer.add_attention_scale(config.query_pre_attn_scalar**-0.5)
    if family.architecture == "granite":
        writer.add_embedding_scale(config.embedding_multiplier)
        writer.add_attention_scale(config.attention_multiplier)
        writer.add_residual_scale(config.residual_multiplier)
        writer.add_logit_scale(config.logits_scaling)
    if family.architecture == "qwen3moe":
        writer.add_expert_count(config.num_experts)
        writer.add_expert_used_count(config.num_experts_per_tok)
        writer.add_expert_feed_forward_length(config.moe_intermediate_size)


def write_rope_factors(model: Any, writer: gguf.GGUFWriter) -> None:
    rope = model.config.get_text_config().rope_parameters
    if rope.get("rope_type") == "llama3":
        unscaled = rope["rope_theta"] ** -(torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
        writer.add_tensor("rope_freqs.weight", (unscaled / model.model.rotary_emb.inv_freq).numpy())
    if rope.get("rope_type") == "longrope":
        writer.add_rope_dimension_count(2 * len(rope["long_factor"]))
        writer.add_rope_scaling_orig_ctx_len(SHORT_CONTEXT)
        writer.add_rope_scaling_attn_factors(model.model.rotary_emb.attention_scaling)
        for length in ("long", "short"):
            writer.add_tensor(f"rope_factors_{length}.weight", torch.tensor(rope[f"{length}_factor"]).numpy())


def text_weights(model: Any) -> Iterator[tuple[str, torch.Tensor]]:
    """The text model's weights, under names that `gguf` knows, and split where llama.cpp's converter splits them."""
    for name, weight in model.named_parameters():
        if name.endswith("experts.gate_up_proj"):
            for part, half in zip(("gate", "up"), weight.chunk(2, dim=1), strict=True):
                yield name.replace("gate_up_proj", f"{part}_proj.weight"), half
        elif name.endswith("experts.down_proj"):
            yield f"{name}.weight", weight
        elif "shared_mlp.input_linear" in name:
            for part, half in zip(("gate", "up"), weight.chunk(2), strict=True):
                yield name.replace("shared_mlp.input_linear", f"mlp.{part}_proj"), half
        elif "vision_tower" not in name and "multi_modal_projector" not in name:
            yield name.replace("language_model.", "").replace("shared_mlp.output_linear", "mlp.down_proj"), weight


def write_gguf(family: Family, model: Any, path: Path) -> None:
    config = model.config.get_text_config()
    writer = gguf.GGUFWriter(path, family.architecture)
    write_metadata(family, config, writer)
    write_rope_factors(model, writer)

    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == family.architecture)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for name, weight in text_weights(model):
        if family.architecture in ("llama", "smollm3", "granite") and ("q_proj" in name or "k_proj" in name):
            weight = weight.view(-1, 2, HEAD_SIZE // 2, config.hidden_size).transpose(1, 2).reshape(weight.shape)
        if family.architecture == "gemma3" and name.endswith("norm.weight"):
            weight = weight + 1
        stored = weight.detach() if weight.ndim == 1 else weight.detach().half()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), stored.contiguous().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    torch.set_grad_enabled(False)
    chosen = sys.argv[1:]
    expected = {name: values.clone() for name, values in load_file(EXPECTED).items()} if chosen else {}
    for family in FAMILIES:
        if chosen and family.name not in chosen:
            continue
        model, tokenizer, folder = random_model(family), train_tokenizer(family), HERE / family.name
        tokens = torch.randint(model.config.get_text_config().vocab_size, (POSITIONS,))
        prompt = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_dict=True)["input_ids"]
        expected[f"{family.name}.tokens"] = tokens
        expected[f"{family.name}.logits"] = model(tokens[None]).logits[0]
        expected[f"{family.name}.prompt"] = torch.tensor(prompt)
        if family.architecture == "phi3":
            expected[f"{family.name}.short_logits"] = model(tokens[None, :SHORT_CONTEXT]).logits[0]

        write_gguf(family, model, HERE / f"{family.name}.gguf")
        shutil.rmtree(folder, ignore_errors=True)
        model.bfloat16().save_pretrained(folder, max_shard_size=family.shard_size)
        tokenizer.save_pretrained(folder)
        (folder / "generation_config.json").unlink()
        vocabulary = folder / "tokenizer.json"
        vocabulary.write_text(json.dumps(json.loads(vocabulary.read_text()), ensure_ascii=False) + "\n")
    save_file(expected, EXPECTED)


if __name__ == "__main__":
    main()
