"""Vision models with random weights, and screenshots to show them."""

import json
import random
from pathlib import Path
from typing import Any

import torch
import transformers
from PIL import Image, ImageDraw

from support.binary import Json, write_rows
from support.models import TINY, make_tokenizer, save_varied

SMOLVLM_TOKENS = [
    *("<fake_token_around_image>", "<image>", "<end_of_utterance>", "<global-img>"),
    *(f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)),
]
QWEN_TOKENS = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>"]
# Like some of SmolVLM's own, it shows nothing of a message whose content is a string.
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{% for part in message.content %}"
    "{% if part.type == 'image' %}IMAGE{% elif part.type == 'text' %}{{ part.text }}{% endif %}"
    "{% endfor %}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
TEXT = TINY | {"vocab_size": 460, "bos_token_id": 3, "eos_token_id": 0, "pad_token_id": 2}
TOWER = {"hidden_size": 48, "intermediate_size": 70, "initializer_range": 0.15}
VISION_FAMILIES = ["smolvlm", "qwen2.5-vl"]


def smolvlm(tokenizer: Any) -> tuple[Any, Any]:
    """Tiles of 72 pixels, with 81 patches and 9 tokens each."""
    tokenizer.add_tokens(SMOLVLM_TOKENS, special_tokens=True)
    config = transformers.Idefics3Config(
        text_config=TEXT | {"model_type": "llama"},
        vision_config=TOWER
        | {"num_hidden_layers": 2, "num_attention_heads": 4, "image_size": 72, "patch_size": 8},
        scale_factor=3,
        pad_token_id=2,
        image_token_id=tokenizer.convert_tokens_to_ids("<image>"),
    )
    sizing = transformers.Idefics3ImageProcessor(
        size={"longest_edge": 288}, max_image_size={"longest_edge": 72}
    )
    template = TEMPLATE.replace("IMAGE", "<image>")
    return config, transformers.Idefics3Processor(sizing, tokenizer, image_seq_len=9, chat_template=template)


def qwen(tokenizer: Any) -> tuple[Any, Any]:
    """Windows of three tokens a side, so that most images have partial ones."""
    tokenizer.add_tokens(QWEN_TOKENS, special_tokens=True)
    names = ["vision_start_token_id", "vision_end_token_id", "image_token_id", "video_token_id"]
    rope = {"rope_type": "default", "rope_theta": 100.0, "mrope_section": [1, 2, 3]}
    blocks = {"depth": 3, "num_heads": 2, "window_size": 84, "fullatt_block_indexes": [1]}
    config = transformers.Qwen2_5_VLConfig(
        text_config=TEXT | {"rope_parameters": rope},
        vision_config=TOWER | blocks | {"out_hidden_size": TINY["hidden_size"]},
        tie_word_embeddings=True,
        **dict(zip(names, tokenizer.convert_tokens_to_ids(QWEN_TOKENS), strict=True)),
    )
    return config, transformers.Qwen2_5_VLProcessor(
        transformers.Qwen2VLImageProcessor(size={"shortest_edge": 56 * 56, "longest_edge": 80 * 28 * 28}),
        tokenizer,
        transformers.Qwen2VLVideoProcessor(),
        chat_template=TEMPLATE.replace("IMAGE", "<|vision_start|><|image_pad|><|vision_end|>"),
    )


def make_vision_model(folder: Path, family: str) -> Path:
    """Many tokens end a reply, so that lengths vary."""
    config, processor = {"smolvlm": smolvlm, "qwen2.5-vl": qwen}[family](make_tokenizer(420))
    torch.manual_seed(0)
    save_varied(transformers.AutoModelForImageTextToText.from_config(config), folder)
    processor.save_pretrained(folder)
    (folder / "generation_config.json").write_text(json.dumps({"eos_token_id": [0, *range(380, 420)]}))
    return folder


def screenshot(width: int, height: int, seed: int = 0) -> Any:
    """Windows with text, whose sharp edges show any difference in resizing."""
    draws = random.Random(f"{width} {height} {seed}")
    image = Image.new("RGB", (width, height), (235, 235, 240))
    pen = ImageDraw.Draw(image)
    for number in range(12):
        left, top = draws.randrange(width), draws.randrange(height)
        colour = tuple(draws.randrange(256) for _ in range(3))
        pen.rectangle((left, top, left + width // 4, top + height // 5), colour, "black")
        pen.text((left + 3, top + 3), f"Save {number}", "black", font_size=max(8, height // 20))
    return image


def user(*parts: str) -> Json:
    """A message for the puppet. A part such as `a.png` is a file of its folder."""
    is_file = (".png", ".jpg", ".webp")
    content = [
        {"type": "image", "path": part} if part.endswith(is_file) else {"type": "text", "text": part}
        for part in parts
    ]
    return {"role": "user", "content": content}


def showing(folder: Path, puppet: Path, tasks: list[Json]) -> Json:
    """An environment of these tasks. A missing file such as `640x480.png` or `64x48-2.png` is drawn."""
    for task in tasks:
        messages = (message for turn in task.get("turns", []) for message in turn["messages"])
        for part in (part for message in messages for part in message["content"] if "path" in part):
            if not (path := folder / part["path"]).exists():
                screenshot(*map(int, path.stem.replace("-", "x").split("x"))).save(path)
    rows = write_rows(folder / "tasks.jsonl", tasks)
    return {"plugin": puppet, "data": rows, "grants": {"folders": {"notes": folder}}}


def one_turn(*parts: str) -> Json:
    return {"turns": [{"messages": [user(*parts)]}]}
