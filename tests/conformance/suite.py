"""Reads the description of a conformance suite. docs/conformance.md explains each field."""

import json
import re
import zlib
from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

FORMAT_VERSION = 1
SUITES = Path(__file__).resolve().parent / "suites"


@dataclass
class Exclusion:
    cases: str
    reason: str


@dataclass
class Run:
    """One program with its settings. Exactly one of `gtest`, `command` and `pytest` is given."""

    gtest: list[str] | None = None
    command: list[str] | None = None
    pytest: list[str] | None = None
    framework: str = ""
    label: str = ""
    flags: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    filter: str = "*"
    select: str = ""
    sample: int | None = None
    expect: str = ""
    skipped_if: str = ""
    seconds: float = 300

    def __post_init__(self):
        if sum(kind is not None for kind in (self.gtest, self.command, self.pytest)) != 1:
            raise ValueError("a run needs exactly one of gtest, command and pytest")

    def choose(self, listed):
        """The cases that match `select`: at most `sample` for each value that its groups capture."""
        groups = defaultdict(list)
        for name, parameters in listed.items():
            if match := re.search(self.select, name + parameters):
                groups[match.groups()].append(name)
        # Ordering by a hash spreads the sample over the parameters, and is the same on every machine.
        by_hash = (sorted(group, key=lambda name: zlib.crc32(name.encode())) for group in groups.values())
        chosen = {name for group in by_hash for name in group[: self.sample]}
        return [name for name in listed if name in chosen]


@dataclass
class Suite:
    name: str
    title: str
    runs: list[Run]
    packages: list[str] = field(default_factory=list)
    rocm: str | None = None
    exclusions: list[Exclusion] = field(default_factory=list)

    def excludes(self, name):
        return any(re.search(exclusion.cases, name) for exclusion in self.exclusions)


def load(path):
    """Raises ValueError, naming the file, if it is not a valid suite."""
    try:
        data = json.loads(path.read_text())
        if data.pop("version") != FORMAT_VERSION:
            raise ValueError(f"its version is not {FORMAT_VERSION}")
        if "like" in data:
            base = json.loads((SUITES / f"{data.pop('like')}.json").read_text())
            del base["version"]
            data = base | data | {"each_run": base.get("each_run", {}) | data.get("each_run", {})}
        shared = data.pop("each_run", {})
        runs = [Run(**(shared | run)) for run in data.pop("runs")]
        exclusions = [Exclusion(**exclusion) for exclusion in data.pop("exclusions", [])]
        for pattern in [text for run in runs for text in (run.select, run.expect, run.skipped_if)] + [
            e.cases for e in exclusions
        ]:
            re.compile(pattern)
        return Suite(name=path.stem, runs=runs, exclusions=exclusions, **data)
    except KeyError as error:
        raise ValueError(f"{path}: the field {error} is missing") from error
    except (OSError, TypeError, ValueError, re.error) as error:
        raise ValueError(f"{path}: {error}") from error
