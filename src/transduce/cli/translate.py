import logging
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from json import dumps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter

from transduce.cli import options
from transduce.errors import TransduceError

if TYPE_CHECKING:
    from transduce.translation.pipeline import Translation

log = logging.getLogger("transduce")

WARNINGS_SHOWN = 5  # of each kind; the rest are counted


def translate(
    text: str | None = None,
    /,
    *,
    model: options.Model,
    ensemble: options.Ensemble = None,
    input: Annotated[Path | None, Parameter(alias="-i", allow_leading_hyphen=True)] = None,
    output: Annotated[Path | None, Parameter(alias="-o", allow_leading_hyphen=True)] = None,
    beam: options.Beam = None,
    alpha: options.Alpha = None,
    n_best: int = 1,
    json: options.Json = False,
    align: bool = False,
    raw: bool = False,
    exact: options.Exact = False,
    engine: options.Engine = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    batch_size: options.BatchSize = None,
    encoding: options.Encoding = None,
) -> None:
    """Translate text, a file or standard input, one line for each line.

    Parameters
    ----------
    text
        What to translate.
    input
        Read this file.
    output
        Write this file, whole or not at all.
    n_best
        Give the K best translations of a line, separated by tabs.
    align
        With --json, pair each word of the translation with a word of the source.
    raw
        Give each line to the model whole, and not sentence by sentence.
    """
    from transduce import storage
    from transduce.translation.translator import Translator

    if text is not None and input is not None:
        raise TransduceError("Give either a text or --input, and not both.")
    if align and not json:
        raise TransduceError("Alignments are written as JSON. Add --json to --align.")
    if input and output and input.is_file() and output.exists() and input.samefile(output):
        raise TransduceError(f"{output} is the input, which would be lost. Choose another output.")
    translator = Translator(
        model, ensemble=ensemble or (), engine=engine, precision=precision, threads=threads
    )
    run = partial(
        translator.translate_in_detail,
        alpha=alpha,
        raw=raw,
        exact=exact,
        n_best=n_best,
        align=align,
        beam=beam,
        batch_size=batch_size,
    )
    run([])  # a bad option is refused now, and not once the input arrives
    warnings: Counter[str] = Counter()
    number = 0
    with ExitStack() as stack:
        sink = sys.stdout.buffer
        if output is not None and output != Path("-"):
            sink = stack.enter_context(storage.new_file(output))
        for lines in _read(text, input, encoding):
            for result in run(lines):
                number += 1
                sink.write(_render(result, json, n_best).encode(errors="replace") + b"\n")
                for warning in result.warnings:
                    warnings[warning] += 1
                    if warnings[warning] <= WARNINGS_SHOWN:
                        log.warning(f"line {number:,}: {warning}")
            sink.flush()
    for warning, count in warnings.items():
        if count > WARNINGS_SHOWN:
            log.warning(f"{count:,} lines in all: {warning}")


def _read(text: str | None, path: Path | None, encoding: str | None) -> Iterator[list[str]]:
    """Lines, as many at a time as are ready."""
    from transduce.text.lines import stream_lines

    if text is not None:
        yield text.replace("\r\n", "\n").removesuffix("\n").split("\n")
    elif path is None or path == Path("-"):
        if sys.stdin.isatty():
            log.info("Type a line to translate it. Ctrl-D ends.")
        yield from stream_lines(sys.stdin.buffer, "standard input", encoding)
    else:
        try:
            file = path.open("rb")
        except OSError as error:
            raise TransduceError(f"Cannot read {path}: {error.strerror}.") from error
        with file:
            yield from stream_lines(file, str(path), encoding)


def _render(result: "Translation", json: bool, n_best: int) -> str:
    if json:
        fields = asdict(result)
        if n_best == 1:
            del fields["alternatives"]
        if result.alignment is None:
            del fields["alignment"]
        return dumps(fields, ensure_ascii=False)
    if n_best == 1:
        return result.text
    return "\t".join(alternative.text.replace("\t", " ") for alternative in result.alternatives)
