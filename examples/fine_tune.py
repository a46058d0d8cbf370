"""Fine-tunes a language model on a dataset with TRL: python examples/fine_tune.py DATASET [options]

Build the dataset with --format functiongemma. With --preferences, it learns from a relabelled set's pairs instead.
"""

import argparse
import json
from pathlib import Path

import torch
from datasets import load_dataset
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset", type=Path)
parser.add_argument("--model", default="google/functiongemma-270m-it")
parser.add_argument("--chat-template", type=Path, help="a Jinja file, for a model whose own template drops calls")
parser.add_argument("--preferences", action="store_true")
parser.add_argument("--steps", type=int, default=-1, help="in place of three epochs")
parser.add_argument("--batch", type=int, default=8)
parser.add_argument("--out", default="tuned")
given = parser.parse_args()

tokenizer = AutoTokenizer.from_pretrained(given.model)
if given.chat_template:
    tokenizer.chat_template = given.chat_template.read_text(encoding="utf-8")
rows = load_dataset(str(given.dataset), "preferences" if given.preferences else "default", split="train")
if not given.preferences:  # As a prompt and a completion, only the answer counts towards the loss.
    rows = rows.map(
        lambda it: {"prompt": it["messages"][:-1], "completion": it["messages"][-1:]}, remove_columns="messages"
    )

answer = "chosen" if given.preferences else "completion"
row = next(it for it in rows if it[answer][0].get("tool_calls"))
text = tokenizer.apply_chat_template(row["prompt"] + row[answer], tools=row["tools"], tokenize=False)
if row[answer][0]["tool_calls"][0]["function"]["name"] not in text.rpartition(row["prompt"][-1]["content"])[2]:
    parser.error("this model's chat template drops the calls; give another with --chat-template")

Config, Trainer = (DPOConfig, DPOTrainer) if given.preferences else (SFTConfig, SFTTrainer)
config = Config(
    given.out,
    max_length=json.loads((given.dataset / "dataset.json").read_bytes())["max_length"],
    max_steps=given.steps,
    per_device_train_batch_size=1,
    gradient_accumulation_steps=given.batch,
    logging_steps=1,
    save_strategy="no",
    use_cpu=not torch.accelerator.is_available(),
    report_to="none",
)
model = AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.float32)
trainer = Trainer(model, args=config, train_dataset=rows, processing_class=tokenizer)
trainer.train()
trainer.save_model()
