"""The model folder: config.json, model.safetensors and the vocabulary (docs/model-folder.md).

Nothing in a folder is ever executed, and everything in it is checked before it is used.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from transduce import storage
from transduce.config import ModelConfig, SearchConfig
from transduce.config.checks import from_mapping
from transduce.errors import TransduceError
from transduce.layout import Weights, weight_shapes
from transduce.vocabulary import Subwords, Vocabulary, fingerprint

FORMAT_VERSION = 1
CONFIG, WEIGHTS = "config.json", "model.safetensors"
SYMBOLS = "symbols.json"  # a parser's vocabulary
SCALES = ".scales"  # after the name of an int8 matrix
STARTER = Path(__file__).parent / "starter"  # the English-German model that ships in the package
VOCABULARY_FILES = [
    f"{side}.{kind}" for side in ("joint", "source", "target") for kind in ("spm", "pieces.json")
]

Tensors = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Description:
    """All that a folder says about its model, but the weights."""

    config: ModelConfig
    vocabulary: Vocabulary
    search: SearchConfig = field(default_factory=SearchConfig)
    source_language: str | None = None
    target_language: str | None = None
    origin: dict[str, Any] = field(default_factory=dict)  # where it came from, and its licence

    def __post_init__(self) -> None:
        rows = self.config.vocabulary_size
        source_rows = self.config.source_vocabulary_size or rows
        if len(self.vocabulary.target) > rows or len(self.vocabulary.source) > source_rows:
            raise TransduceError("the vocabulary has more pieces than the model has rows.")
        if len(self.vocabulary.prefix) + 2 > self.config.length_limit:
            raise TransduceError("the prefix leaves the model no room for a sentence.")
        if not all(isinstance(x, str | None) for x in (self.source_language, self.target_language)):
            raise TransduceError("a language must be a code such as 'en', or null.")

    @property
    def fingerprint(self) -> str:
        return self.vocabulary.fingerprint


@dataclass(frozen=True)
class ParserDescription:
    """The same for a parser. What its symbols mean is for `transduce.parsing` to say."""

    config: ModelConfig
    symbols: Mapping[str, Any]
    search: SearchConfig
    origin: dict[str, Any] = field(default_factory=dict)

    def files(self) -> dict[str, bytes]:
        return {SYMBOLS: (json.dumps(self.symbols) + "\n").encode()}

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.files())


AnyDescription = Description | ParserDescription


def is_parser(model: str | PathLike[str]) -> bool:
    """Whether this is a parser's folder. Anything unreadable is not."""
    try:
        return read_versioned(Path(model) / CONFIG).get("task") == "parsing"
    except TransduceError:
        return False


def save_model(path: Path, description: AnyDescription, weights: Tensors) -> None:
    """Write a new model folder, whole or not at all."""
    with storage.new_folder(path) as temporary:
        write_weights(temporary, weights)
        write_description(temporary, description)


def write_weights(folder: Path, weights: Tensors) -> None:
    contiguous = {name: np.ascontiguousarray(weight) for name, weight in weights.items()}
    storage.write_file(folder / WEIGHTS, safetensors.numpy.save(contiguous))


def write_description(folder: Path, description: AnyDescription) -> None:
    head: dict[str, Any]
    stated: dict[str, Any] = {"fingerprint": description.fingerprint}
    if isinstance(description, ParserDescription):
        files, head = description.files(), {"task": "parsing"}
    else:
        vocabulary = description.vocabulary
        files = vocabulary.files()
        head = {name: getattr(description, name) for name in ("source_language", "target_language")}
        stated |= {n: getattr(vocabulary, n) for n in ("start", "end", "source_end", "prefix")}
    for name, content in files.items():
        storage.write_file(folder / name, content)
    config = {
        "format_version": FORMAT_VERSION,
        **head,
        "model": asdict(description.config),
        "search": asdict(description.search),
        "vocabulary": stated,
        "origin": description.origin,
    }
    write_json(folder / CONFIG, config)


def read_description(folder: Path) -> Description:
    """A translator's description."""
    description = read_any_description(folder)
    if isinstance(description, ParserDescription):
        raise TransduceError(
            f"{folder} is a parser, not a translator. Use it with: transduce parser parse"
        )
    return description


def read_any_description(folder: Path) -> AnyDescription:
    if not folder.is_dir():
        raise TransduceError(f"There is no model folder at {folder}.")
    if not (folder / CONFIG).is_file():
        raise TransduceError(f"{folder} is not a model folder: it has no {CONFIG}.")
    config = read_versioned(folder / CONFIG)
    with blamed_on(folder / CONFIG):
        parses = config.get("task") == "parsing"
        stated = dict(config["vocabulary"])
        names = [SYMBOLS] if parses else VOCABULARY_FILES
        files = {name: (folder / name).read_bytes() for name in names if (folder / name).is_file()}
        if stated.pop("fingerprint") != fingerprint(files):
            raise TransduceError(
                f"its fingerprint does not match the vocabulary ({', '.join(files) or 'missing'}). "
                "Restore the vocabulary that the model was trained with."
            )
        model = from_mapping(ModelConfig, config["model"])
        search, origin = from_mapping(SearchConfig, config["search"]), dict(config["origin"])
        if parses:
            return ParserDescription(model, json.loads(files[SYMBOLS]), search, origin)
        stated["prefix"] = tuple(stated["prefix"])
        languages = config["source_language"], config["target_language"]
        return Description(model, Vocabulary(*_sides(files), **stated), search, *languages, origin)


class StoredWeights(Mapping[str, NDArray[np.float32]]):
    """A folder's weights, checked against its config and read one at a time, as float32."""

    def __init__(self, folder: Path, config: ModelConfig) -> None:
        self.path = folder / WEIGHTS
        self.shapes = weight_shapes(config)
        self._file = open_tensors(self.path)
        stored = {name: self._file.get_slice(name) for name in self._file.keys()}  # noqa: SIM118
        self._int8 = {name for name, part in stored.items() if part.get_dtype() == "I8"}
        self._int8 &= {name for name, shape in self.shapes.items() if len(shape) == 2}
        wanted = self.shapes | {name + SCALES: self.shapes[name][:1] for name in self._int8}
        for name in sorted(wanted.keys() | stored.keys()):
            found = tuple(stored[name].get_shape()) if name in stored else "absent"
            if found != (expected := wanted.get(name, "absent")):
                raise TransduceError(
                    f"{self.path} disagrees with {CONFIG}: {name} is {found}, "
                    f"and should be {expected}."
                )
            if name not in self._int8 and (kind := stored[name].get_dtype()) not in ("F32", "F16"):
                raise TransduceError(f"{self.path}: {name} is stored as {kind}, not as floats.")

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        if name not in self.shapes:
            raise KeyError(name)
        values, scales = self.as_stored(name)
        return values if scales is None else values * scales[:, None]

    @property
    def is_int8(self) -> bool:
        return bool(self._int8)

    def as_stored(self, name: str) -> tuple[NDArray[Any], NDArray[np.float32] | None]:
        """Floats and None, or int8 and a scale for each row."""
        if name in self._int8:
            return self._file.get_tensor(name), self._floats(name + SCALES)
        return self._floats(name), None

    def quantized(self) -> Tensors:
        """The tensors of an int8 folder, rounded just as the native engine rounds on loading."""
        tensors: dict[str, NDArray[Any]] = {}
        for name in self:
            values, scales = self.as_stored(name)
            if scales is None and values.ndim == 2 and ".positions." not in name:
                peaks = np.abs(values).max(axis=1)
                factors = np.divide(127, peaks, out=np.zeros_like(peaks), where=peaks > 1e-30)
                values, scales = np.rint(values * factors[:, None]).astype(np.int8), peaks / 127
            tensors |= {name: values} if scales is None else {name: values, name + SCALES: scales}
        return tensors

    def _floats(self, name: str) -> NDArray[np.float32]:
        weight = self._file.get_tensor(name).astype(np.float32, copy=False)
        if not np.isfinite([weight.min(), weight.max()]).all():
            raise TransduceError(f"{self.path} is damaged: {name} holds NaN or infinity.")
        return weight

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)


def open_tensors(path: Path) -> Any:
    if not path.is_file():
        pickles = [p.name for p in path.parent.glob("*") if p.suffix in (".bin", ".pt", ".pkl")]
        note = f" {pickles[0]} is a pickle, which can run code and is not read." if pickles else ""
        raise TransduceError(f"{path} is missing.{note}")
    try:
        # A mapped file would count as memory in use, on top of the weights read from it.
        return safe_open(path, framework="numpy", backend="pread")
    except (SafetensorError, OSError) as error:
        with blamed_on(path), path.open("rb") as file:
            pickled = file.read(4).startswith(
                (b"PK\x03\x04", b"\x80\x02", b"\x80\x04", b"\x80\x05")
            )
        cause = "is a pickle, which can run code" if pickled else "is cut off or damaged"
        raise TransduceError(f"{path} {cause}: it is not valid safetensors ({error}).") from error


def average_models(folders: Sequence[Path]) -> tuple[AnyDescription, Weights]:
    """The mean of several checkpoints' weights (section 6.1), described as the last of them."""
    descriptions = [read_any_description(folder) for folder in folders]
    require_same_vocabulary(folders, descriptions)
    last = descriptions[-1]
    for folder, description in zip(folders, descriptions, strict=True):
        for name, value in asdict(description.config).items():
            if name != "dropout" and value != (other := getattr(last.config, name)):
                raise TransduceError(
                    f"Cannot average: {name} is {value} in {folder} and {other} in {folders[-1]}."
                )
    models = [StoredWeights(folder, last.config) for folder in folders]
    mean = {}
    for name, shape in weight_shapes(last.config).items():
        total = sum((model[name] for model in models), np.zeros(shape))
        mean[name] = (total / len(models)).astype(np.float32)
    return last, mean


def require_same_vocabulary(
    folders: Sequence[Path], descriptions: Sequence[AnyDescription]
) -> None:
    first = descriptions[0]
    for folder, other in zip(folders, descriptions, strict=True):
        if (
            other.fingerprint != first.fingerprint
            or other.config.vocabulary_size != first.config.vocabulary_size
        ):
            raise TransduceError(
                f"{folders[0]} and {folder} have different vocabularies (their fingerprints "
                "differ). Models can be combined only if they share one."
            )
        if len({d.vocabulary.prefix for d in (first, other) if isinstance(d, Description)}) > 1:
            raise TransduceError(f"{folders[0]} and {folder} translate into different languages.")


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    storage.write_file(path, (json.dumps(content, indent=2) + "\n").encode())


def read_versioned(path: Path) -> dict[str, Any]:
    """Read one of our JSON files, unless a later release wrote it."""
    with blamed_on(path):
        content = json.loads(path.read_bytes())
        version = content.get("format_version")
    if version is None and "model_type" in content:
        raise TransduceError(
            f"{path.parent} is a transformers checkpoint. Convert it with: transduce import"
        )
    if type(version) is not int or version < 1:
        raise TransduceError(f"{path} has no valid format_version: transduce did not write it.")
    if version > FORMAT_VERSION:
        raise TransduceError(
            f"{path} has format version {version}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade transduce."
        )
    return content


@contextmanager
def blamed_on(path: Path) -> Iterator[None]:
    """Turn whatever goes wrong in interpreting a stored file into an error that names it."""
    try:
        yield
    except TransduceError as error:
        raise TransduceError(f"{path}: {error}") from error
    except OSError as error:
        raise TransduceError(f"Cannot read {path}: {error.strerror or error}.") from error
    except KeyError as error:
        raise TransduceError(f"{path} is damaged: {error} is missing.") from error
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise TransduceError(f"{path} is damaged: {error}.") from error


def _sides(files: dict[str, bytes]) -> tuple[Subwords, Subwords]:
    def side(name: str) -> Subwords:
        order = files.get(f"{name}.pieces.json")
        return Subwords(files[f"{name}.spm"], json.loads(order) if order else None)

    if "joint.spm" in files:
        joint = side("joint")
        return joint, joint
    return side("source"), side("target")
