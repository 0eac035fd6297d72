"""Two Hugging Face models with random weights, as a check on the four main workloads."""

from __future__ import annotations

import torch
from workloads import SEED, Step, training_step


def t5(device: torch.device, scale: int) -> Step:
    """An encoder and decoder with dropout, under bf16 autocast, trained with AdamW."""
    import transformers

    torch.manual_seed(SEED)
    config = transformers.T5Config(
        vocab_size=4096, d_model=256, d_ff=1024, num_layers=3, num_heads=4, decoder_start_token_id=0
    )
    model = transformers.T5ForConditionalGeneration(config).to(device)

    def loss() -> torch.Tensor:
        text, labels = torch.randint(config.vocab_size, (2, 4 * scale, 128), device=device)
        with torch.autocast(device.type, torch.bfloat16):
            return model(text, labels=labels).loss

    return training_step(loss, torch.optim.AdamW(model.parameters(), lr=1e-4))


def vit(device: torch.device, scale: int) -> Step:
    """An fp32 vision transformer, trained with AdamW."""
    import transformers

    torch.manual_seed(SEED)
    config = transformers.ViTConfig(
        hidden_size=192, num_hidden_layers=6, num_attention_heads=3, intermediate_size=768
    )
    model = transformers.ViTForImageClassification(config).to(device)

    def loss() -> torch.Tensor:
        images = torch.randn(4 * scale, 3, 224, 224, device=device)
        return model(images, labels=torch.randint(2, (4 * scale,), device=device)).loss

    return training_step(loss, torch.optim.AdamW(model.parameters(), lr=1e-4))


HELD_OUT = {"t5": t5, "vit": vit}
