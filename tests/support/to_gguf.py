"""Writes a SmolLM2 model from the hub as a GGUF file, by default in 8 bits: `to_gguf.py NAME FILE`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download


def weights(folder: Path, config: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    """Each tensor under llama.cpp's name, and in its layout."""
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    content = (folder / "model.safetensors").read_bytes()
    for name, stored in safetensors.deserialize(content):  # type: ignore[no-untyped-call]
        assert stored["dtype"] == "BF16", name
        halves = np.frombuffer(stored["data"], np.uint16).reshape(stored["shape"])
        tensor = (halves.astype(np.uint32) << 16).view(np.float32)
        # llama.cpp rotates neighbouring pairs of a head, and transformers its two halves.
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            tensor = (
                tensor.reshape(-1, 2, head_size // 2, tensor.shape[1]).swapaxes(1, 2).reshape(tensor.shape)
            )
        yield str(names.get_name(name, try_suffixes=[".weight"])), tensor


def add_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    added = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | added
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if it in added else gguf.TokenType.NORMAL for it in tokens]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def convert(name: str, file: Path, precision: str = "Q8_0") -> None:
    wanted = ["config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]
    # File by file, since a mirror of the hub need not list them.
    [folder] = {Path(hf_hub_download(name, it)).parent for it in wanted}
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(file, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    add_tokenizer(writer, folder)
    for tensor_name, tensor in weights(folder, config):
        kind = gguf.GGMLQuantizationType[precision if tensor.ndim == 2 else "F32"]
        writer.add_tensor(tensor_name, gguf.quantize(tensor, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    convert(sys.argv[1], Path(sys.argv[2]))
