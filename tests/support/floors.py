"""The least that a step must move and compute, from a model's shape and the lengths of its replies."""

from dataclasses import dataclass

from support.binary import Json

BF16, F32 = 2, 4


@dataclass
class Group:
    prompt: int
    replies: list[int]


@dataclass
class Work:
    bytes: float = 0
    flops: float = 0

    def seconds(self, bytes_a_second: float, flops_a_second: float) -> float:
        return max(self.bytes / bytes_a_second, self.flops / flops_a_second)


class Model:
    """Sizes in values, summed over the layers."""

    def __init__(self, shape: Json, rank: int = 16) -> None:
        layers, hidden, inner = shape["num_hidden_layers"], shape["hidden_size"], shape["intermediate_size"]
        head = shape.get("head_dim", hidden // shape["num_attention_heads"])
        queries, keys = shape["num_attention_heads"] * head, shape["num_key_value_heads"] * head
        linears = [(hidden, queries), (hidden, keys), (hidden, keys), (queries, hidden)]
        linears += [(hidden, inner), (hidden, inner), (inner, hidden)]
        self.linear = layers * sum(inputs * outputs for inputs, outputs in linears)
        self.lora = layers * rank * sum(inputs + outputs for inputs, outputs in linears)
        self.vocabulary, self.head = shape["vocab_size"], shape["vocab_size"] * hidden
        self.hidden, self.inner = layers * hidden, layers * inner
        self.queries, self.keys = layers * queries, layers * keys

    def decoding_pass(self, rows: int, keys: int) -> dict[str, Work]:
        """`keys` counts a group's prompt once. The weights and those keys and values are read once."""
        return {
            "linear": Work(BF16 * (self.linear + self.lora), 2 * rows * self.linear),
            "lm_head": Work(BF16 * self.head, 2 * rows * self.head),
            "attention": Work(BF16 * 2 * self.keys * keys),
            "sample": Work(F32 * rows * self.vocabulary),
        }

    def rollout(self, groups: list[Group]) -> list[dict[str, Work]]:
        """For each pass, with all replies in one batch."""
        prompts = sum(group.prompt for group in groups)
        passes = [{"linear": Work(BF16 * self.linear, 2 * prompts * self.linear)}]
        for step in range(1, max(max(group.replies) for group in groups)):
            going = [(group.prompt, sum(reply > step for reply in group.replies)) for group in groups]
            keys = sum(prompt + rows * step for prompt, rows in going if rows)
            passes.append(self.decoding_pass(sum(rows for _, rows in going), keys))
        return passes

    def update(self, groups: list[Group]) -> dict[str, Work]:
        """The products and attention, with no layer computed twice."""
        tokens, sampled = self.tokens(groups)
        pairs = sum(
            group.prompt**2 / 2 + sum(reply * (group.prompt + reply / 2) for reply in group.replies)
            for group in groups
        )
        product = 2 * pairs * self.queries
        return {
            "linear": Work(flops=2 * tokens * self.linear),
            "linear_input_grad": Work(flops=2 * tokens * self.linear),
            "lm_head": Work(flops=2 * sampled * self.head),
            "lm_head_input_grad": Work(flops=2 * sampled * self.head),
            "attention": Work(flops=2 * product),
            "attention_query_grad": Work(flops=product),
            "attention_key_grad": Work(flops=4 * product),
        }

    def beside_update(self, groups: list[Group]) -> dict[str, Work]:
        """What the other kernels move. Fusing could spare it, so it is no part of a step's floor."""
        tokens, sampled = self.tokens(groups)
        inputs = 2 * self.hidden + self.queries + self.inner
        outputs = self.queries + 2 * self.keys + 2 * self.hidden + 2 * self.inner
        values = {
            "rms_norm": 4 * self.hidden,
            "rms_norm_backward": 8 * self.hidden,
            "rope": 2 * (self.queries + self.keys),
            "rope_backward": 2 * (self.queries + self.keys),
            "swiglu": 3 * self.inner,
            "swiglu_backward": 5 * self.inner,
            "lora": inputs,
            "lora_input_grad": 2 * inputs,
            "lora_weight_grad": inputs + outputs,
        }
        return {name: Work(BF16 * tokens * count) for name, count in values.items()} | {
            "logprobs": Work(F32 * sampled * self.vocabulary),
            "logprobs_backward": Work((F32 + BF16) * sampled * self.vocabulary),
            "adamw": Work(7 * F32 * self.lora),
        }

    @staticmethod
    def tokens(groups: list[Group]) -> tuple[int, int]:
        sampled = sum(sum(group.replies) for group in groups)
        return sampled + sum(group.prompt for group in groups), sampled
