"""Teaches the quickstart's task with TRL, on a CPU. Run it from the repository's root."""
from peft import LoraConfig
from transformers import pipeline
from trl import GRPOConfig, GRPOTrainer

import roundpen.trl

env = roundpen.Env.from_file("examples/quickstart.toml")
config = GRPOConfig("runs/trl", max_steps=10, learning_rate=5e-4, lr_scheduler_type="constant",
                    gradient_accumulation_steps=4, max_completion_length=8, activation_checkpointing=False,
                    use_cpu=True, model_init_kwargs={"dtype": "bfloat16"}, logging_steps=1)
lora = LoraConfig(task_type="CAUSAL_LM", r=8, lora_alpha=16, target_modules="all-linear")
trainer = GRPOTrainer("HuggingFaceTB/SmolLM2-135M-Instruct", args=config, peft_config=lora,
                      reward_funcs=roundpen.trl.reward_func(env),
                      train_dataset=roundpen.trl.dataset(env, env.tasks(count=40)))
chat = pipeline("text-generation", trainer.model, tokenizer=trainer.processing_class, device="cpu")

def accuracy():
    tasks = env.tasks("eval")
    found = chat([env.start(it).messages for it in tasks], do_sample=False, max_new_tokens=8, batch_size=20)
    rows = [task | {"completion": it["generated_text"]} for task, [it] in zip(tasks, found, strict=True)]
    return sum(verdict.metrics["correct"] for verdict in env.score(rows)) / len(rows)

print("held-out accuracy before:", accuracy())
trainer.train()
print("held-out accuracy after:", accuracy())
