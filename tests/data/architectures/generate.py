"""Write tiny random models, with the logits and prompt tokens that `transformers` gives for them.

    pip install torch transformers gguf
    python tests/data/architectures/generate.py

Each model is saved twice, independently of the product: as safetensors by `transformers`, and as GGUF by `gguf`.
"""

import json
import shutil
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gguf
import torch
import transformers
from safetensors.torch import save_file
from tokenizers import Regex, Tokenizer, models, pre_tokenizers, trainers
from transformers.convert_slow_tokenizer import TikTokenConverter
from transformers.models.qwen2.tokenization_qwen2 import PRETOKENIZE_REGEX

HERE = Path(__file__).parent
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
]


def random_model(family: Family) -> Any:
    """Weights are large enough for attention to matter, and exact in BF16."""
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family.model_type, **SIZES | family.settings)
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="eager").eval()
    for name, weight in model.named_parameters():
        values = 0.2 * torch.randn_like(weight) + (1.0 if "norm" in name else 0.0)
        weight.copy_(values.bfloat16())
    return model


def train_tokenizer(family: Family) -> Any:
    tokenizer = Tokenizer(models.BPE(byte_fallback=family.words is None))
    if family.words is None:
        tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    else:
        split = pre_tokenizers.Split(Regex(family.words), "isolated")
        byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, byte_level])
    texts = [message["content"] for message in CHAT] + ["system user assistant"]
    tokenizer.train_from_iterator(texts, trainers.BpeTrainer(vocab_size=48, special_tokens=SPECIAL))
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token="<s>", eos_token="</s>", chat_template=TEMPLATE
    )


def write_gguf(family: Family, model: Any, path: Path) -> None:
    config = model.config
    base = config.rope_parameters["rope_theta"]
    writer = gguf.GGUFWriter(path, family.architecture)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(HEAD_SIZE)
    writer.add_value_length(HEAD_SIZE)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(base)
    if "sliding_window" in family.settings:
        writer.add_sliding_window(config.sliding_window)
    if "rope_parameters" in family.settings:
        unscaled = base ** -(torch.arange(0, HEAD_SIZE, 2) / HEAD_SIZE)
        writer.add_tensor("rope_freqs.weight", (unscaled / model.model.rotary_emb.inv_freq).numpy())

    architecture = next(key for key, name in gguf.MODEL_ARCH_NAMES.items() if name == family.architecture)
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if family.architecture in ("llama", "smollm3") and ("q_proj" in name or "k_proj" in name):
            weight = weight.view(-1, 2, HEAD_SIZE // 2, config.hidden_size).transpose(1, 2).reshape(weight.shape)
        stored = weight.detach() if weight.ndim == 1 else weight.detach().half()
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), stored.numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def main() -> None:
    torch.set_grad_enabled(False)
    expected: dict[str, torch.Tensor] = {}
    for family in FAMILIES:
        model, tokenizer, folder = random_model(family), train_tokenizer(family), HERE / family.name
        tokens = torch.randint(model.config.vocab_size, (POSITIONS,))
        prompt = tokenizer.apply_chat_template(CHAT, add_generation_prompt=True, return_dict=True)["input_ids"]
        expected[f"{family.name}.tokens"] = tokens
        expected[f"{family.name}.logits"] = model(tokens[None]).logits[0]
        expected[f"{family.name}.prompt"] = torch.tensor(prompt)

        write_gguf(family, model, HERE / f"{family.name}.gguf")
        shutil.rmtree(folder, ignore_errors=True)
        model.bfloat16().save_pretrained(folder, max_shard_size=family.shard_size)
        tokenizer.save_pretrained(folder)
        (folder / "generation_config.json").unlink()
        vocabulary = folder / "tokenizer.json"
        vocabulary.write_text(json.dumps(json.loads(vocabulary.read_text()), ensure_ascii=False) + "\n")
    save_file(expected, HERE / "expected.safetensors")


if __name__ == "__main__":
    main()
