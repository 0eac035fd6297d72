"""Hugging Face's own loops."""

import pytest
import torch
import transformers

from programs import faults, train

ACTIVATIONS = [f"model.layers.{layer}.mlp.act_fn" for layer in range(2)]


def faulty_silu():
    return faults.overridden("silu", lambda x: x * torch.sigmoid(x) * 1.01)


def generation(model, cache):
    prompt = torch.arange(1, 13).view(2, 6)
    return lambda: model.eval().generate(
        prompt,
        attention_mask=(prompt != 1).long(),
        max_new_tokens=3,
        min_new_tokens=3,
        do_sample=False,
        pad_token_id=0,
        cache_implementation=cache,
    )


def llama():
    torch.manual_seed(0)
    return train.language_model("llama")[0]


@pytest.mark.parametrize("cache", ["dynamic", "static"])
def test_generate_with_a_kv_cache(cache, captured):
    generate = torch.inference_mode()(generation(llama(), cache))
    tokens = [generate()]

    verdicts = captured(lambda: tokens.append(generate()))
    assert [(v.op, v.reason) for v in verdicts if v.status != "pass"] == []
    assert torch.equal(*tokens)

    with faulty_silu():
        failed = [v for v in captured(generate) if v.status == "fail"]
    assert [(v.op, v.module) for v in failed] == [("aten::silu", m) for m in ACTIVATIONS] * 3
    # With a cache, only the first pass sees the whole prompt.
    assert [v.outputs[0].shape[1] for v in failed] == [6, 6, 1, 1, 1, 1]


def trainer():
    arguments = transformers.TrainingArguments(
        output_dir="trainer",
        max_steps=2,
        per_device_train_batch_size=2,
        gradient_accumulation_steps=2,
        gradient_checkpointing=True,
        use_cpu=True,
        report_to=[],
        save_strategy="no",
        disable_tqdm=True,
    )
    samples = [{"input_ids": row, "labels": row} for row in torch.arange(128).view(8, 16)]
    return transformers.Trainer(llama(), arguments, train_dataset=samples)


def test_trainer(captured):
    plain, checked, faulty = trainer(), trainer(), trainer()
    plain.train()

    verdicts = captured(checked.train)
    assert [(v.op, v.reason) for v in verdicts if v.status == "fail"] == []
    skipped = {v.op.partition(".")[0] for v in verdicts if v.status == "skip"}
    assert skipped <= {"aten::random_", "aten::randperm"}
    assert train.digest(checked.model.parameters()) == train.digest(plain.model.parameters())

    with faulty_silu():
        failed = [v for v in captured(faulty.train) if v.status == "fail"]
    assert {(v.op, v.step - failed[0].step, v.phase, v.module) for v in failed} == {
        ("aten::silu", step, phase, module)
        for step in range(2)
        for phase in ("forward", "backward")
        for module in ACTIVATIONS
    }
