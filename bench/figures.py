"""The benchmark's figures, and their table."""

import json
import statistics
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace


@dataclass
class Figure:
    """One row of the table. `baselines` holds the same quantity for other implementations."""

    name: str
    cores: int
    value: float
    unit: str
    baselines: dict[str, float] = field(default_factory=dict)
    rate: float | None = None
    rate_unit: str | None = None


def from_measurements(cores: int, *outputs: str) -> Iterator[Figure]:
    """Joins by name the lines of JSON that programs print through measurement.h."""
    results = [
        json.loads(line[line.index("{") :]) for text in outputs for line in text.splitlines() if "{" in line
    ]
    for result in results:
        if "morgana" in result["seconds"]:
            parts = [other["seconds"] for other in results[::-1] if other["name"] == result["name"]]
            times = {name: 1e3 * seconds for part in parts for name, seconds in part.items()}
            rate, prefix = result["work"] / result["seconds"]["morgana"] / 1e3, 0
            while rate >= 1e3 and prefix < 2:
                rate, prefix = rate / 1e3, prefix + 1
            space = " " * result["unit"].islower()
            unit = f"{'kMG'[prefix]}{space}{result['unit']}/s"
            yield Figure(result["name"], cores, times.pop("morgana"), "ms", times, rate, unit)


def geometric_mean(name: str, figures: list[Figure]) -> Figure:
    """Of the figures, and of each baseline that all of them have."""
    shared = [
        baseline for baseline in figures[0].baselines if all(baseline in one.baselines for one in figures)
    ]
    means = {
        baseline: statistics.geometric_mean(one.baselines[baseline] for one in figures) for baseline in shared
    }
    return Figure(
        name, figures[0].cores, statistics.geometric_mean(one.value for one in figures), "ms", means
    )


def worst(name: str, figures: list[Figure], baseline: str) -> Figure:
    figure = max(figures, key=lambda one: one.value / one.baselines[baseline])
    return replace(figure, name=f"{name}: {figure.name}")


def three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 999.5 else f"{value:#.3g}".rstrip(".")


def cells(figure: Figure) -> list[str]:
    ratios = (
        f"**{figure.value / value:.2f}**× {name} ({three_digits(value)})"  # noqa: RUF001
        for name, value in figure.baselines.items()
    )
    rate = "" if figure.rate is None else f"{three_digits(figure.rate)} {figure.rate_unit}"
    return [
        figure.name,
        str(figure.cores),
        f"{three_digits(figure.value)} {figure.unit}",
        rate,
        ", ".join(ratios),
    ]


def markdown(figures: Iterable[Figure]) -> str:
    rows = [["", "cores", "morgana", "rate", "against"], *map(cells, figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:-1]), "---"])
    padded = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:-1], widths[1:]), row[-1]] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)
