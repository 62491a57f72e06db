"""usage: fine_tune.py full|lora trainer|tracker. Gives the true sizes of a fine-tune's tensors."""

import json
import sys
import tempfile
from unittest.mock import Mock

import torch
from peft import LoraConfig, get_peft_model
from torch.distributed._tools.mem_tracker import MemTracker
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ROWS = 16 if DEVICE == "cuda" else 4

torch.manual_seed(0)
shape = {"hidden_size": 512, "intermediate_size": 1024, "num_attention_heads": 4}
model = LlamaForCausalLM(LlamaConfig(vocab_size=2000, num_hidden_layers=6, **shape)).to(DEVICE)
if sys.argv[1] == "lora":
    model = get_peft_model(model, LoraConfig(r=32, target_modules=["q_proj", "v_proj"]))
tokens = torch.randint(3, 2000, (ROWS, 512))


def with_trainer():
    arguments = TrainingArguments(
        tempfile.mkdtemp(),
        per_device_train_batch_size=ROWS,
        num_train_epochs=3,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
    )
    rows = [{"input_ids": row, "labels": row} for row in tokens]
    trainer = Trainer(model, arguments, train_dataset=rows)
    trainer.train()
    state = (tensor for each in trainer.optimizer.state.values() for tensor in each.values())
    return {
        "weights": sum(weight.nbytes for weight in model.parameters()),
        "optimizer": sum(tensor.nbytes for tensor in state),
    }


def with_tracker():
    # MemTracker hooks every weight, which fails on a frozen one.
    for weight in model.parameters():
        if not weight.requires_grad:
            weight.register_hook = weight.register_post_accumulate_grad_hook = lambda _: Mock()
    tracker = MemTracker()
    tracker.track_external(model)
    on_device = tokens.to(DEVICE)
    with tracker:
        model(input_ids=on_device, labels=on_device, use_cache=False).loss.backward()
    return {"activations": tracker.get_tracker_snapshot("peak")[on_device.device]["Activation"]}


print("RESULT", json.dumps(with_trainer() if sys.argv[2] == "trainer" else with_tracker()))
