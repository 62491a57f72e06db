"""transformers' Trainer and generate(), on a small random model. usage: language.py JOB"""

import random
import sys
import tempfile

import torch
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

GPU = "cuda"


def llama(layers=2, width=256, words=8000):
    config = LlamaConfig(
        vocab_size=words,
        hidden_size=width,
        intermediate_size=2 * width,
        num_hidden_layers=layers,
        num_attention_heads=4,
        max_position_embeddings=4096,
        pad_token_id=0,
    )
    return LlamaForCausalLM(config).to(GPU)


def texts(count, shortest, longest):
    return [{"input_ids": [5] * random.randint(shortest, longest)} for _ in range(count)]


def collate(rows):
    length = max(len(row["input_ids"]) for row in rows)
    ids = torch.randint(3, 1000, (len(rows), length))
    return {"input_ids": ids, "labels": ids.clone()}


def trainer(model, data, kind=Trainer, rows=4, held_out=None, metrics=None, **settings):
    arguments = TrainingArguments(
        tempfile.mkdtemp(),
        per_device_train_batch_size=rows,
        per_device_eval_batch_size=rows,
        save_strategy="no",
        report_to=[],
        disable_tqdm=True,
        **{"num_train_epochs": 1} | settings,
    )
    return kind(
        model,
        arguments,
        data_collator=collate,
        train_dataset=data,
        eval_dataset=held_out,
        compute_metrics=metrics,
    )


def ragged_trainer():
    job = trainer(llama(), texts(80, 8, 500), rows=2, bf16=True)
    job.train()
    return job


def trainer_with_evaluation():
    job = trainer(
        llama(),
        texts(24, 64, 64),
        held_out=texts(40, 64, 64),
        metrics=lambda _: {"score": 1},
        num_train_epochs=3,
        eval_strategy="epoch",
    )
    job.train()
    return job


def lora():
    from peft import LoraConfig, get_peft_model

    model = get_peft_model(llama(4), LoraConfig(target_modules=["q_proj", "v_proj"]))
    job = trainer(model, texts(48, 32, 200), gradient_accumulation_steps=2)
    job.train()
    return job


def answer(model, rows, prompt, tokens, **settings):
    ids = torch.randint(3, 1000, (rows, prompt), device=GPU)
    return model.generate(ids, min_new_tokens=tokens, max_new_tokens=tokens, **settings)


def generates():
    model = llama().eval()
    for _ in range(4):
        answer(model, 8, random.randint(10, 200), 16).cpu()
    return model


def generates_once():
    model = llama().eval()
    return model, answer(model, 64, 100, 60, return_dict_in_generate=True)


def keeps_scores_of_answers():
    model = llama().eval()
    settings = {"return_dict_in_generate": True, "output_scores": True}
    return [answer(model, 32, 64, 4, **settings) for _ in range(16)]


def evaluates_with_metrics():
    job = trainer(llama(1, words=32000), None, held_out=texts(400, 96, 96), metrics=lambda _: {})
    job.evaluate()


class LoggingTrainer(Trainer):
    seen = ()

    def compute_loss(self, model, inputs, **_):
        outputs = model(**inputs)
        self.seen += (outputs.logits.detach(),)
        return outputs.loss


def trainer_keeps_logits():
    job = trainer(llama(), texts(120, 64, 128), LoggingTrainer)
    job.train()
    return job


def trainer_batch_too_large():
    trainer(llama(16, 512), texts(64, 512, 512), rows=16).train()


def prompt_too_long():
    answer(llama(32, 512).eval(), 32, 600, 4)


def answer_too_long():
    answer(llama(2, 1024).eval(), 2048, 2, 120)


# What a job returns lives until Python ends, as a script's globals do.
random.seed(1)
kept = globals()[sys.argv[1]]()
