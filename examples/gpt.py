"""A GPT-style language model (Radford et al. 2018): the decoder, without cross-attention.

It learns to predict each word from those before it, and then writes sentences of its own.
"""

import argparse
import math
import random
import sys
from pathlib import Path

import torch
from captions import EDGE, GAP, LONGEST, PAD, UNKNOWN, Text, padded
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from transduce.blocks import Decoder, ModelConfig

CONFIG = ModelConfig(
    decoder_layers=3, d_model=128, d_ff=512, heads=4, positions="learned", pre_norm=True
)


class LanguageModel(nn.Module):
    def __init__(self, words: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(words, CONFIG.d_model)
        nn.init.normal_(self.embedding.weight, std=CONFIG.d_model**-0.5)
        self.decoder = Decoder(CONFIG, cross_attention=False)

    def forward(self, tokens: Tensor) -> Tensor:
        """Logits for the word after each. Padding comes last, where no word can see it."""
        return self.decoder(self.embedding(tokens)) @ self.embedding.weight.T

    def loss(self, tokens: Tensor, reduction: str = "mean") -> Tensor:
        logits, following = self(tokens[:, :-1]).flatten(0, 1), tokens[:, 1:].flatten()
        return cross_entropy(logits, following, ignore_index=PAD, reduction=reduction)


def train(model: LanguageModel, text: Text, steps: int) -> None:
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98))
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = 0.003 * min(10 * step / steps, 1.1 - step / steps)
        loss = model.loss(text.batch(64))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        if step % 100 == 0:
            print(f"step {step}  loss {loss.item():.2f}", file=sys.stderr)


@torch.no_grad()
def perplexities(model: LanguageModel, text: Text) -> tuple[float, float]:
    """The model's, and that of guessing each word by how common it is."""
    following = torch.cat([sentence[1:] for sentence in text.held_out])
    total = sum(model.loss(part, "sum").item() for part in padded(text.held_out).split(100))
    frequencies = (text.counts + 1) / (text.counts + 1).sum()
    return math.exp(total / len(following)), math.exp(-frequencies[following].log().mean())


@torch.no_grad()
def generate(model: LanguageModel, text: Text, prompt: str, temperature: float = 0.7) -> str:
    tokens = text.encode(prompt)[:-1].tolist()
    while len(tokens) < LONGEST:
        logits = model(torch.tensor([tokens]))[0, -1]
        logits[[PAD, UNKNOWN, GAP]] = -math.inf
        token = int(torch.multinomial(torch.softmax(logits / temperature, dim=0), 1))
        if token == EDGE:
            break
        tokens.append(token)
    return " ".join(text.words[token] for token in tokens[1:])


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path, nargs="?", help="a sentence a line; default: Multi30k")
    parser.add_argument("--steps", type=int, default=1000)
    parser.add_argument("--prompt", default="", help="the words to start from")
    options = parser.parse_args(arguments)
    random.seed(1)
    torch.manual_seed(1)
    text = Text(options.text)
    model = LanguageModel(len(text))
    train(model, text, options.steps)
    ours, trivial = perplexities(model.eval(), text)
    print(f"Held-out perplexity: {ours:.1f} (by word frequency alone: {trivial:.1f})")
    for _ in range(5):
        print(generate(model, text, options.prompt))


if __name__ == "__main__":
    main()
