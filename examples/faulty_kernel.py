"""Trains a small Hugging Face language model on a "device" with one subtly wrong kernel.

Its GELU computes the tanh approximation even when the exact function is asked for. The loss gives
nothing away. To find the fault:

    opjudge run -- python examples/faulty_kernel.py
"""

import warnings

import torch
from transformers import GPTNeoXConfig, GPTNeoXForCausalLM


def faulty_gelu(x: torch.Tensor, *, approximate: str = "none") -> torch.Tensor:
    result = torch.empty_like(x)
    torch.ops.aten.gelu.out(x, approximate="tanh", out=result)
    return result


def main() -> None:
    kernels = torch.library.Library("aten", "IMPL")
    warnings.filterwarnings("ignore", "Warning only once")  # PyTorch's, of the override
    kernels.impl("gelu", faulty_gelu, "CPU")

    torch.manual_seed(0)
    config = GPTNeoXConfig(
        vocab_size=512,
        hidden_size=256,
        intermediate_size=512,
        num_hidden_layers=2,
        num_attention_heads=4,
    )
    model = GPTNeoXForCausalLM(config)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    tokens = torch.randint(config.vocab_size, (4, 64))
    for step in range(3):
        loss = model(tokens, labels=tokens).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(f"step {step}: loss {loss.item():.4f}", flush=True)


if __name__ == "__main__":
    main()
