"""BLEU with a confidence interval and a paired test, by sacreBLEU's bootstrap (Koehn 2004)."""

from collections.abc import Sequence

from transduce.experiments.harness.report import Result, cell
from transduce.metrics.bootstrap import SIGNATURE, paired_bootstrap
from transduce.metrics.scorer import Scorer

HEADER = ["BLEU", "Difference", "p", "Perplexity"]
EXPLANATION = (
    "± is a 95% interval, and p is from the paired bootstrap against the first row. Both measure "
    "the luck of the test set, and not that of training."
)


def compare(
    systems: Sequence[Sequence[str] | None], references: Sequence[str], language: str | None
) -> tuple[list[Result], str]:
    """Each system's scores against the first's, and their signature. One that diverged is None."""
    results: list[Result] = [
        dict.fromkeys(["bleu", "interval", "difference", "p"]) for _ in systems
    ]
    if not (trained := {i: each for i, each in enumerate(systems) if each is not None}):
        return results, ""
    scorer = Scorer(language, references, mecab=False)
    statistics = [scorer.statistics(each, [references]) for each in trained.values()]
    for index, bleu in zip(trained, paired_bootstrap(statistics, scorer.bleu), strict=True):
        results[index] |= {"bleu": bleu.score, "interval": bleu.interval}
        if index and systems[0] is not None:
            results[index] |= {"difference": bleu.score - results[0]["bleu"], "p": bleu.p}
    return results, scorer.scores(statistics[0].sum(axis=0), settings=SIGNATURE).signature


def bleu_cell(row: Result) -> str:
    return "diverged" if row["bleu"] is None else f"{row['bleu']:.1f} ± {row['interval']:.1f}"


def cells(row: Result) -> list[str]:
    """The columns of HEADER."""
    difference = cell(row["difference"], "+.1f")
    difference = f"**{difference}**" if row.get("beyond_noise") else difference
    return [bleu_cell(row), difference, cell(row["p"], ".3f"), cell(row["perplexity"], "#.4g")]
