"""A BERT-style masked model (Devlin et al. 2019): the encoder alone.

Some words are hidden, and it learns to guess them from both sides. Then it fills a gap.
"""

import argparse
import random
import sys
from pathlib import Path

import torch
from captions import EDGE, GAP, PAD, SPECIAL, Text, padded, split
from torch import Tensor, nn

from transduce.blocks import Encoder, ModelConfig

# BERT learns its positions. Sinusoids come ready-made, which counts in a run of minutes.
CONFIG = ModelConfig(encoder_layers=3, d_model=128, d_ff=512, heads=4, pre_norm=True, dropout=0)
HIDDEN = 0.2  # of the words


class MaskedModel(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, CONFIG.d_model)
        nn.init.normal_(self.embedding.weight, std=CONFIG.d_model**-0.5)
        self.encoder = Encoder(CONFIG)

    def forward(self, tokens: Tensor) -> Tensor:
        """Logits for each gap, [gaps, words]."""
        x = self.embedding(tokens) * CONFIG.d_model**0.5
        x = self.encoder(x, lengths=(tokens != PAD).sum(dim=1))
        return x[tokens == GAP] @ self.embedding.weight.T


def hide(tokens: Tensor) -> tuple[Tensor, Tensor]:
    """The sentences with gaps in them, and the words that were there."""
    gaps = (torch.rand(tokens.shape) < HIDDEN) & (tokens > EDGE) | (tokens == GAP)
    return tokens.masked_fill(gaps, GAP), tokens[gaps]


def train(model: MaskedModel, text: Text, steps: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98))
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = 0.002 * min(10 * step / steps, 1.1 - step / steps)
        gapped, hidden = hide(text.batch(64))
        loss = nn.functional.cross_entropy(model(gapped), hidden)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            print(f"step {step}  loss {loss.item():.2f}", file=sys.stderr)


@torch.no_grad()
def accuracies(model: MaskedModel, text: Text) -> tuple[float, float]:
    """The model's, and that of always guessing the commonest word."""
    gapped, hidden = hide(padded(text.held_out))
    guesses = torch.cat([model(part).argmax(dim=1) for part in gapped.split(100)])
    commonest = len(SPECIAL) + text.counts[len(SPECIAL) :].argmax()
    return (guesses == hidden).float().mean().item(), (hidden == commonest).float().mean().item()


@torch.no_grad()
def fill(model: MaskedModel, text: Text, sentence: str) -> list[str]:
    """For each gap, the three likeliest words."""
    chances, ids = model(text.encode(sentence)[None]).softmax(dim=1).topk(3)
    return [
        ", ".join(f"{text.words[index]} {chance:.0%}" for chance, index in zip(*gap, strict=True))
        for gap in zip(chances.tolist(), ids.tolist(), strict=True)
    ]


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, nargs="?", help="a sentence a line; default: Multi30k")
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--fill", default="A man is riding a _ down the street.")
    options = parser.parse_args(arguments)
    if "_" not in split(options.fill):
        parser.error("--fill needs a gap: write _ in place of a word")
    random.seed(1)
    torch.manual_seed(1)
    text = Text(options.text)
    model = MaskedModel(len(text))
    train(model, text, options.steps)
    ours, trivial = accuracies(model.eval(), text)
    print(f"Held-out gaps filled exactly: {ours:.1%} (by the commonest word: {trivial:.1%})")
    print(options.fill, *fill(model, text, options.fill), sep="\n  ")


if __name__ == "__main__":
    main()
