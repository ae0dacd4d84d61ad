"""A server with vLLM's routes for completions and adapters, and transformers and PEFT behind them.

vLLM's own builds need a GPU. This one keeps its defaults, its errors and its silence about unknown fields,
and really samples with the adapter that a request names.
"""

import json
import queue
import threading
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import torch
from peft import PeftModel
from transformers import AutoTokenizer

from support.binary import Json
from support.llm_server import Handler, LlmServer, Status
from support.models import load_base

BASE = "base-model"
Mask = Callable[[list[int]], list[int]]
"""The tokens that a grammar allows after those of a reply so far."""


class Row:
    """One reply that is being sampled."""

    def __init__(self, request: Json, server: "VllmServer") -> None:
        self.request, self.server = request, server
        self.random = torch.Generator().manual_seed(request.get("seed", 0))
        self.tokens: list[int] = []
        self.logprobs: list[float] = []
        self.finish: str | None = None
        self.answer: Future[Status] = Future()

    def draw(self, logits: Any) -> None:
        request, server, raw = self.request, self.server, logits.log_softmax(-1)
        temperature = request.get("temperature", 1)
        if server.mask and "structured_outputs" in request:
            allowed = torch.tensor(server.mask(self.tokens))
            logits = torch.full_like(logits, -torch.inf).index_copy(0, allowed, logits[allowed])
        ranked, order = (logits / (temperature or 1)).sort(descending=True)
        ranked[request.get("top_k", 0) or len(ranked) :] = -torch.inf
        ranked[
            ranked.softmax(-1).cumsum(-1) - ranked.softmax(-1) > request.get("top_p", 1) + 1e-4
        ] = -torch.inf
        place = int(torch.multinomial(ranked.softmax(-1), 1, generator=self.random)) if temperature else 0
        self.tokens.append(int(order[place]))
        self.logprobs.append(float(ranked.log_softmax(-1)[place] if server.processed else raw[order[place]]))
        text = server.tokenizer.decode(self.tokens)
        ends = [server.tokenizer.eos_token_id, *request.get("stop_token_ids", [])]
        if self.tokens[-1] in ends or any(stop in text for stop in request.get("stop", [])):
            self.finish = "stop"
        elif len(self.tokens) == (request.get("max_tokens") or 16):
            self.finish = "length"

    def choice(self) -> Json:
        text = self.server.tokenizer.decode(self.tokens, skip_special_tokens=True)
        choice: Json = {"index": 0, "text": text, "finish_reason": self.finish}
        if self.request.get("logprobs") is not None:
            choice["logprobs"] = {"token_logprobs": self.logprobs}
        if self.request.get("return_token_ids"):
            choice |= {"token_ids": self.tokens, "prompt_token_ids": self.request["prompt"]}
        return choice


class VllmHandler(Handler):
    server: "VllmServer"

    def do_GET(self) -> None:
        base = {"id": BASE, "owned_by": "vllm", "parent": None, "max_model_len": self.server.context}
        adapters = [{"id": name, "owned_by": "vllm", "parent": BASE} for name in list(self.server.adapters)]
        self.send(Status(200, {"data": [base, *adapters]}))

    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        route = self.path.removeprefix("/v1/")
        self.server.calls.append((route, request))
        self.send(self.server.meddle(route, request) or getattr(self.server, route)(request))


class VllmServer(LlmServer):
    """`processed` is `--logprobs-mode processed_logprobs`. Without a `mask`, grammars are ignored.

    `calls` holds the route and body of each POST. `meddle` sees them first, and may answer in its place.
    """

    def __init__(
        self,
        model: Path | str,
        processed: bool = True,
        context: int = 2048,
        mask: Mask | None = None,
        meddle: Callable[[str, Json], Status | None] = lambda *_: None,
    ) -> None:
        self.model, self.tokenizer = load_base(model).eval(), AutoTokenizer.from_pretrained(model)
        self.processed, self.context, self.mask, self.meddle = processed, context, mask, meddle
        self.adapters: set[str] = set()
        self.calls: list[tuple[str, Json]] = []
        self.waiting: queue.Queue[Row] = queue.Queue()
        self.engine = threading.Lock()
        super().__init__(lambda _: None)
        self.RequestHandlerClass = VllmHandler
        threading.Thread(target=self.run_engine, daemon=True).start()

    def bodies(self, route: str) -> list[Json]:
        return [body for called, body in self.calls if called == route]

    def load_lora_adapter(self, request: Json) -> Status:
        name, folder = request["lora_name"], request["lora_path"]
        with self.engine:
            if name in self.adapters:
                return Status(400, f"The lora adapter '{name}' has already been loaded.")
            if not isinstance(self.model, PeftModel):
                self.model = PeftModel.from_pretrained(self.model, folder, "spare")
            self.model.delete_adapter(name) if name in self.model.peft_config else None
            self.model.load_adapter(folder, name)
            self.adapters.add(name)
        return Status(200, b"Success")

    def unload_lora_adapter(self, request: Json) -> Status:
        with self.engine:
            if (name := request["lora_name"]) not in self.adapters:
                return Status(404, f"The lora adapter '{name}' cannot be found.")
            self.adapters.remove(name)
            self.model.set_adapter("spare")
            self.model.delete_adapter(name)
        return Status(200, b"Success")

    def completions(self, request: Json) -> Status:
        if len(request["prompt"]) + (request.get("max_tokens") or 16) > self.context:
            return Status(400, f"This model's maximum context length is {self.context} tokens.")
        row = Row(request, self)
        self.waiting.put(row)
        return row.answer.result()

    def run_engine(self) -> None:
        while True:
            rows = [self.waiting.get()]
            threading.Event().wait(0.02)
            rows += [self.waiting.get() for _ in range(self.waiting.qsize())]
            batches: dict[tuple[str, int], list[Row]] = {}
            for row in rows:
                batches.setdefault((row.request["model"], len(row.request["prompt"])), []).append(row)
            for (name, _), batch in batches.items():
                with self.engine, torch.no_grad():
                    is_known = name in (BASE, *self.adapters)
                    if is_known:
                        self.sample(name, batch)
                for row in batch:
                    missing = Status(404, f"The model `{name}` does not exist.")
                    row.answer.set_result(Status(200, {"choices": [row.choice()]}) if is_known else missing)

    def sample(self, name: str, rows: list[Row]) -> None:
        """For prompts of one length. What they share is read once."""
        if isinstance(self.model, PeftModel):
            self.model.set_adapter("spare" if name == BASE else name)
            layers = self.model.base_model
            layers.disable_adapter_layers() if name == BASE else layers.enable_adapter_layers()
        ids, cache = torch.tensor([row.request["prompt"] for row in rows]), None
        if shared := int((ids[:, :-1] == ids[0, :-1]).all(0).cumprod(0).sum()):
            cache = self.model(input_ids=ids[:1, :shared], use_cache=True, logits_to_keep=1).past_key_values
            cache.batch_repeat_interleave(len(rows))
        ids = ids[:, shared:]
        while not all(row.finish for row in rows):
            output = self.model(input_ids=ids, past_key_values=cache, use_cache=True, logits_to_keep=1)
            for row, logits in zip(rows, output.logits[:, -1], strict=True):
                if not row.finish:
                    row.draw(logits)
            ids, cache = torch.tensor([row.tokens[-1:] for row in rows]), output.past_key_values
