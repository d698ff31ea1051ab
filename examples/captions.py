"""Sentences as word ids, for gpt.py and bert.py."""

import random
import re
from collections import Counter
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from transduce import TransduceError
from transduce.corpus.multi30k import download_multi30k, find_multi30k, part_files
from transduce.text.lines import read_lines

SPECIAL = ["<pad>", "<unknown>", "<edge>", "_"]
PAD, UNKNOWN, EDGE, GAP = range(4)  # EDGE opens and closes a sentence
WORDS = 4000
LONGEST = 64


class Text:
    """A file of one sentence a line, by default Multi30k's English. A twentieth is held out."""

    def __init__(self, path: Path | None) -> None:
        try:
            path = path or part_files(find_multi30k() or download_multi30k(), "train")[0]
            lines = sorted({line for line in read_lines(path) if line.strip()})
        except TransduceError as error:
            raise SystemExit(f"Error: {error} Name a text file of one sentence a line.") from error
        if len(lines) < 100:
            raise SystemExit(f"Error: {path} has {len(lines)} different lines, and 100 are needed.")
        random.Random(0).shuffle(lines)
        cut = min(2000, len(lines) // 20)
        counts = Counter(word for line in lines[cut:] for word in split(line) if word != "_")
        self.words = SPECIAL + [word for word, _ in counts.most_common(WORDS - len(SPECIAL))]
        self.ids = {word: index for index, word in enumerate(self.words)}
        sentences = [self.encode(line) for line in lines]
        self.held_out, self.train = sentences[:cut], sorted(sentences[cut:], key=len)
        self.counts = torch.bincount(torch.cat([s[1:] for s in self.train]), minlength=len(self))

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, line: str) -> Tensor:
        words = split(line)[: LONGEST - 2]
        return torch.tensor([EDGE, *(self.ids.get(word, UNKNOWN) for word in words), EDGE])

    def batch(self, size: int) -> Tensor:
        """[size, n]: random sentences of much the same length, so that little is padding."""
        near = max(8 * size, len(self.train) // 16)
        first = random.randrange(1 - near, len(self.train))
        return padded(random.choices(self.train[max(0, first) : first + near], k=size))


def split(line: str) -> list[str]:
    return re.findall(r"[.,;:!?\"()]|[^\s.,;:!?\"()]+", line.lower())


def padded(sentences: list[Tensor]) -> Tensor:
    return pad_sequence(sentences, batch_first=True, padding_value=PAD)
