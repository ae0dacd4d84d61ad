"""Models with random weights, made on the spot by transformers."""

import itertools
import json
import string
from pathlib import Path
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForImageTextToText,
    PreTrainedTokenizerFast,
)
from transformers.utils import logging

logging.disable_progress_bar()

CONTROL_TOKENS = [
    *("<|im_end|>", "<|im_start|>", "<|endoftext|>"),
    *("<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>"),
]
CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
LORA_TARGETS = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]

TINY: dict[str, Any] = {
    "vocab_size": 420,
    "hidden_size": 72,
    "intermediate_size": 100,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 4096,
    # Wide enough for attention to matter, so that a wrong rotation or mask shows.
    "initializer_range": 0.15,
}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
SCALED = {"rope_theta": 10000.0, "original_max_position_embeddings": 512}
FAMILIES: dict[str, dict[str, Any]] = {
    "smollm2": {"model_type": "llama", "tie_word_embeddings": True},
    "llama3": {"model_type": "llama", "rope_parameters": LLAMA3_ROPE | SCALED},
    "llama-biased": {
        "model_type": "llama",
        "attention_bias": True,
        "mlp_bias": True,
        "num_key_value_heads": 6,
        "rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 500.0},
    },
    "qwen2": {"model_type": "qwen2", "tie_word_embeddings": True},
    "qwen2.5-yarn": {"model_type": "qwen2", "rope_parameters": {"rope_type": "yarn", "factor": 8.0} | SCALED},
    "qwen3": {"model_type": "qwen3", "head_dim": 32},
}
# The heads of real models, and widths that the CUDA kernels load 16 bytes at a time.
WIDE = {"hidden_size": 224, "intermediate_size": 160, "num_attention_heads": 14, "initializer_range": 0.06}
REAL_HEADS: dict[str, dict[str, Any]] = {
    "qwen2-64x7": WIDE | {"model_type": "qwen2", "head_dim": 64, "tie_word_embeddings": True},
    "qwen3-128x7": WIDE | {"model_type": "qwen3", "head_dim": 128},
}


def make_tokenizer(size: int) -> Any:
    """Bytes, and then runs of letters. No text encodes to a run, so tokenising a reply again shows."""
    runs = (
        "".join(run)
        for length in itertools.count(2)
        for run in itertools.product(string.ascii_lowercase, repeat=length)
    )
    tokens = itertools.chain(CONTROL_TOKENS, sorted(pre_tokenizers.ByteLevel.alphabet()), runs)
    tokenizer = Tokenizer(models.BPE(dict(zip(tokens, range(size), strict=False)), []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(CONTROL_TOKENS)
    return PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<|begin_of_text|>",
        eos_token="<|im_end|>",
        chat_template=CHAT_TEMPLATE,
    )


def make_model(folder: Path, shape: dict[str, Any], dtype: Any = torch.float32, device: str = "cpu") -> Path:
    torch.manual_seed(0)
    with torch.device(device):
        model = AutoModelForCausalLM.from_config(
            AutoConfig.for_model(**shape, bos_token_id=3, eos_token_id=0), dtype=dtype
        )
    save_varied(model, folder)
    make_tokenizer(shape["vocab_size"]).save_pretrained(folder)
    return folder


def make_hollow_model(folder: Path, shape: dict[str, Any]) -> Path:
    """Its weights are zeros in a sparse file, so a model of any size is made at once."""
    config = AutoConfig.for_model(**shape, bos_token_id=3, eos_token_id=0, dtype="bfloat16")
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    header, end = {}, 0
    for name, weight in model.named_parameters():
        start, end = end, end + 2 * weight.numel()
        header[name] = {"dtype": "BF16", "shape": list(weight.shape), "data_offsets": [start, end]}
    config.save_pretrained(folder)
    make_tokenizer(TINY["vocab_size"]).save_pretrained(folder)
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with (folder / "model.safetensors").open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(8 + len(text) + end)
    return folder


def save_varied(model: Any, folder: Path) -> None:
    with torch.no_grad():
        # Transformers starts biases at 0 and norms at 1, which would hide a mistake in either.
        for weight in model.parameters():
            if weight.dim() == 1:
                weight.add_(0.2 * torch.randn_like(weight))
    size = sum(weight.nbytes for weight in model.parameters())
    model.save_pretrained(folder, max_shard_size=size if model.config.tie_word_embeddings else size // 3)


def load_base(model: Path | str) -> Any:
    sees = hasattr(AutoConfig.from_pretrained(model), "vision_config")
    kind = AutoModelForImageTextToText if sees else AutoModelForCausalLM
    return kind.from_pretrained(model, dtype=torch.float32)


def make_tiny_model(folder: Path, family: str) -> Path:
    """Those with untied embeddings are sharded. Many tokens end a reply, so that lengths vary."""
    dtype = torch.bfloat16 if family in ("smollm2", "qwen3", *REAL_HEADS) else torch.float32
    make_model(folder, TINY | (FAMILIES | REAL_HEADS)[family], dtype)
    (folder / "generation_config.json").write_text(f'{{"eos_token_id": {[0, *range(380, 420)]}}}')
    return folder


def make_adapter(folder: Path, model: Path) -> Path:
    """A PEFT adapter with both factors random, so that every gradient is alive."""
    torch.manual_seed(1)
    base = load_base(model)
    tower = r"model\.(vision_model|visual)\..*" if hasattr(base.config, "vision_config") else None
    config = LoraConfig(
        r=4, lora_alpha=6, target_modules=LORA_TARGETS, exclude_modules=tower, init_lora_weights=False
    )
    get_peft_model(base, config).save_pretrained(folder)
    return folder
