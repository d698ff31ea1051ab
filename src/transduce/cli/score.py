"""`transduce score`."""

import json
from pathlib import Path

from transduce.cli.options import Encoding, Json, PaperBleu, To
from transduce.errors import TransduceError


def score(
    hypotheses: Path,
    references: list[Path],
    /,
    *,
    target_language: To = None,
    paper_bleu: PaperBleu = False,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Score a file of translations with BLEU and chrF.

    Parameters
    ----------
    hypotheses
        The translations, one a line, as plain text that is not tokenised.
    references
        One or more files of correct translations, each with as many lines.
    """
    from transduce import metrics
    from transduce.corpus.names import file_language
    from transduce.text.lines import read_lines

    translations, *correct = (
        list(read_lines(path, encoding)) for path in (hypotheses, *references)
    )
    for path, lines in zip(references, correct, strict=True):
        if len(lines) != len(translations):
            raise TransduceError(
                f"{hypotheses} has {len(translations):,} line{'s' * (len(translations) != 1)} but "
                f"{path} has {len(lines):,}. Each translation needs a reference on the same line."
            )
    language = target_language or file_language(references[0], hypotheses)
    scores = metrics.score(translations, correct, language=language, paper=paper_bleu)
    print(json.dumps(scores.as_json()) if as_json else scores.describe())
