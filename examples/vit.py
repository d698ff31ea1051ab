"""A Vision Transformer (Dosovitskiy et al. 2021): the encoder, with patches for words.

It reads scikit-learn's 1,797 handwritten digits, of 8 × 8 pixels. It needs scikit-learn.
"""

import argparse
import sys

import torch
from sklearn.datasets import load_digits
from torch import Tensor, nn

from transduce.blocks import Encoder, ModelConfig

CONFIG = ModelConfig(
    encoder_layers=3, d_model=64, d_ff=128, heads=4, positions="learned", pre_norm=True
)
PATCH, STRIDE = 4, 2  # patches overlap, since the pictures are so small
HELD_OUT = 450  # the last in the set


class VisionTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Linear(PATCH * PATCH, CONFIG.d_model)
        self.summary = nn.Parameter(torch.zeros(1, 1, CONFIG.d_model))  # the "class token"
        self.encoder = Encoder(CONFIG)
        self.classify = nn.Linear(CONFIG.d_model, 10)

    def forward(self, images: Tensor) -> Tensor:
        """[batch, 8, 8] to logits, [batch, 10]."""
        patches = nn.functional.unfold(images[:, None], PATCH, stride=STRIDE).mT  # [batch, 9, 16]
        x = torch.cat([self.summary.expand(len(images), 1, -1), self.project(patches)], dim=1)
        return self.classify(self.encoder(x)[:, 0])


def shifted(images: Tensor) -> Tensor:
    """Each picture moved by up to a pixel. Unlike a convolution, attention has to learn that."""
    views = nn.functional.pad(images, (1, 1, 1, 1)).unfold(1, 8, 1).unfold(2, 8, 1)
    down, across = torch.randint(3, (2, len(images)))
    return views[torch.arange(len(images)), down, across]


def train(model: VisionTransformer, images: Tensor, digits: Tensor, steps: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), weight_decay=0.05)
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = 0.003 * min(10 * step / steps, 1.1 - step / steps)
        rows = torch.randint(len(images), (64,))
        loss = nn.functional.cross_entropy(model(shifted(images[rows])), digits[rows])
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            print(f"step {step}  loss {loss.item():.2f}", file=sys.stderr)


def nearest_mean(images: Tensor, digits: Tensor, unseen: Tensor) -> Tensor:
    """The trivial rival: whichever digit's average picture is nearest."""
    means = torch.stack([images[digits == digit].mean(dim=0) for digit in range(10)])
    return torch.cdist(unseen.flatten(1), means.flatten(1)).argmin(dim=1)


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000)
    options = parser.parse_args(arguments)
    torch.manual_seed(1)
    data = load_digits()
    sizes = [len(data.target) - HELD_OUT, HELD_OUT]
    images, unseen = (torch.tensor(data.images, dtype=torch.float32) / 16).split(sizes)
    digits, answers = torch.tensor(data.target).split(sizes)
    model = VisionTransformer()
    train(model, images, digits, options.steps)
    with torch.no_grad():
        guesses = model.eval()(unseen).argmax(dim=1), nearest_mean(images, digits, unseen)
    ours, trivial = ((guess == answers).float().mean() for guess in guesses)
    print(f"Held-out accuracy: {ours:.1%} (by the nearest average picture: {trivial:.1%})")


if __name__ == "__main__":
    main()
