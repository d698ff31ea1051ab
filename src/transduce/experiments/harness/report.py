"""An experiment's files: NAME.json, NAME.md and NAME.png, and the results that it resumes from."""

import logging
import platform
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure

from transduce import storage
from transduce.errors import TransduceError
from transduce.modelfolder.versioned import FORMAT_VERSION, blamed_on, read_versioned, write_json
from transduce.training.checkpoints import METRICS
from transduce.training.device import Hardware
from transduce.training.reporting.metrics_file import parse_rows

log = logging.getLogger("transduce")

Result = dict[str, Any]


def write_report(out: Path, name: str, content: Result, paragraphs: list[str], plot: Figure) -> str:
    """Write the three files, and return the Markdown without its picture."""
    text = "\n\n".join([f"# {name.title()}", *paragraphs]) + "\n"
    save_result(out / f"{name}.json", {"experiment": name, **content})
    storage.write_file(out / f"{name}.md", f"{text}\n![{name}]({name}.png)\n".encode())
    with storage.new_file(out / f"{name}.png") as file:
        plot.savefig(file, format="png", dpi=130)
    log.info(f"Wrote {name}.json, {name}.md and {name}.png in {out}.")
    return text


def save_result(path: Path, content: Result) -> None:
    write_json(path, {"format_version": FORMAT_VERSION, **content})


def load_result(path: Path, *fields: str) -> Result:
    try:
        content = read_versioned(path)
        with blamed_on(path):
            return {name: content[name] for name in fields}
    except TransduceError as error:
        raise TransduceError(f"{error}\nRemove that file, and it will be made again.") from error


def read_metrics(run: Path) -> list[Result]:
    with blamed_on(run / METRICS):
        return parse_rows((run / METRICS).read_bytes())


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = ["| " + " | ".join(map(str, row)) + " |" for row in (header, *rows)]
    return "\n".join([lines[0], "|---" * len(header) + "|", *lines[1:]])


def cell(value: float | None, format_spec: str) -> str:
    return "" if value is None else format(value, format_spec).removesuffix(".")


def escape(text: str) -> str:
    """A user's text, as Markdown that shows it unchanged."""
    return re.sub(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def describe_training(facts: Result) -> str:
    """An experiment's `metadata` in words."""
    values = facts["settings"]
    text = (
        f"Base `{facts['base']}`: {values['encoder_layers']} + {values['decoder_layers']} layers "
        f"of width {values['d_model']}, {values['steps']:,} steps of {values['batch_tokens']:,} "
        f"tokens. Trained on {facts['training_pairs']:,} pairs ({escape(facts['corpus'])}), and "
        f"scored on {facts['test_pairs']:,} ({escape(facts['scored_on'])}). {facts['hardware']}."
    )
    if left_out := facts["left_out_as_scored"]:
        pairs = "1 pair was" if left_out == 1 else f"{left_out:,} pairs were"
        text += f" {pairs} not trained on, for having a validation or test source."
    return text


def describe_hardware(hardware: Hardware) -> str:
    name = platform.processor() or platform.machine()
    with suppress(OSError, IndexError):
        name = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[0]
    if hardware.device.type == "cuda":
        name = torch.cuda.get_device_name(hardware.device)
    return f"{name}, {hardware}, {hardware.precision}, torch {torch.__version__}"
