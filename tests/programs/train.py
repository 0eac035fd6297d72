"""Trains a healthy model for three steps, and prints a digest of its weights."""

import hashlib
import sys

import torch
from torch import nn


def language_model(name):
    import transformers

    if name == "gpt2":
        config = transformers.GPT2Config(vocab_size=256, n_embd=64, n_layer=2, n_head=4)
    else:
        config = transformers.LlamaConfig(
            vocab_size=256,
            hidden_size=64,
            intermediate_size=128,
            num_hidden_layers=2,
            num_attention_heads=4,
            num_key_value_heads=2,
        )
    model = transformers.AutoModelForCausalLM.from_config(config).train()

    def loss():
        tokens = torch.randint(256, (4, 32))
        with torch.autocast("cpu", torch.bfloat16, enabled=name == "llama"):
            return model(tokens, labels=tokens).loss

    return model, loss


def convnet():
    model = nn.Sequential(
        nn.Conv2d(3, 16, 3, padding=1),
        nn.BatchNorm2d(16),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(16, 32, 3, stride=2, bias=False),
        nn.BatchNorm2d(32),
        nn.ReLU(inplace=True),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(32, 10),
    )

    def loss():
        logits = model(torch.randn(8, 3, 32, 32))
        return nn.functional.cross_entropy(logits, torch.randint(10, (8,)))

    return model, loss


def build(name):
    torch.manual_seed(0)
    model, loss = convnet() if name == "convnet" else language_model(name)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-2, foreach=True)

    def step():
        optimizer.zero_grad()
        loss().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0, foreach=True)
        optimizer.step()

    return model, step


def digest(tensors):
    state = hashlib.sha256()
    for tensor in tensors:
        state.update(tensor.detach().cpu().contiguous().flatten().view(torch.uint8).numpy())
    return state.hexdigest()


if __name__ == "__main__":
    trained, train_step = build(sys.argv[1])
    for _ in range(3):
        train_step()
    print(digest([*trained.state_dict().values(), torch.get_rng_state()]))
