"""Runs the benchmark, prints its figures as a Markdown table, and writes them as JSON."""

import argparse
import json
import os
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path

BUILD = Path(__file__).resolve().parent.parent / "build"
MORGANA = BUILD / "bin" / "morgana"
JSON_VERSION = 1
CORES = sorted(os.sched_getaffinity(0))
GB = 1e9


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


@dataclass
class Run:
    output: str
    started: float
    seconds: float
    largest_process_bytes: int


def run(flags: str, *command: str | Path, cores: int = len(CORES)) -> Run:
    """Runs a program under `morgana run FLAGS`, confined to some cores. Its failure ends the benchmark."""
    words = [str(MORGANA), "run", "--sdk", *flags.split(), "--", *map(str, command)]
    started = time.monotonic()
    with subprocess.Popen(
        words, stdout=subprocess.PIPE, text=True, preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores])
    ) as process:
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{output}bench: {shlex.join(words)} exited with {process.returncode}")
    return Run(output, started, time.monotonic() - started, usage.ru_maxrss * 1024)


def kernels(options: argparse.Namespace) -> Iterator[Figure]:
    for cores in options.cores:
        flags = f"--profile {options.profile} --threads {cores}"
        flags += f" --env OMP_NUM_THREADS={cores} --env OMP_WAIT_POLICY=passive"
        for line in run(
            flags, BUILD / "bench" / "kernels", *options.workloads, cores=cores
        ).output.splitlines():
            result = json.loads(line)
            times = {name: 1e3 * seconds for name, seconds in result["seconds"].items()}
            rate = result["work"] / result["seconds"]["morgana"] / 1e9
            yield Figure(
                result["name"], cores, times.pop("morgana"), "ms", times, rate, f"G{result['unit']}/s"
            )


def demo(_: argparse.Namespace) -> Iterator[Figure]:
    flags = "--profile mi350x --gpus-per-node 2 --nproc-per-node 2 --env DDP_STEPS=50"
    runs = [run(flags, BUILD / "examples" / "ddp_mlp") for _ in range(3)]
    yield Figure("demo, wall time", len(CORES), min(one.seconds for one in runs), "s")
    yield Figure(
        "demo, peak memory of a rank", len(CORES), max(one.largest_process_bytes for one in runs) / GB, "GB"
    )


def idle(_: argparse.Namespace) -> Iterator[Figure]:
    share = float(run("", BUILD / "bench" / "idle").output)
    yield Figure("idle process holding a GPU", len(CORES), 100 * share, "% of a core")


def first_all_reduce(options: argparse.Namespace) -> Iterator[Figure]:
    for ranks in options.ranks:
        result = run(
            f"--gpus-per-node {ranks} --nproc-per-node {ranks}", BUILD / "bench" / "first_all_reduce"
        )
        done = max(map(float, re.findall(r"all-reduce done at (\S+)", result.output)))
        name = f"first all-reduce on {ranks} ranks"
        yield Figure(f"{name}, time", len(CORES), done - result.started, "s")
        yield Figure(f"{name}, peak memory of a rank", len(CORES), result.largest_process_bytes / GB, "GB")


SECTIONS: dict[str, Callable[[argparse.Namespace], Iterator[Figure]]] = {
    "kernels": kernels,
    "demo": demo,
    "idle": idle,
    "first-all-reduce": first_all_reduce,
}


def three_digits(value: float) -> str:
    return f"{value:.0f}" if value >= 999.5 else f"{value:#.3g}".rstrip(".")


def cells(figure: Figure, baselines: list[str]) -> list[str]:
    row = [figure.name, str(figure.cores), f"{three_digits(figure.value)} {figure.unit}"]
    row.append("" if figure.rate is None else f"{three_digits(figure.rate)} {figure.rate_unit}")
    for value in map(figure.baselines.get, baselines):
        row += (
            ["", ""]
            if value is None
            else [f"{three_digits(value)} {figure.unit}", f"{figure.value / value:.1f}"]
        )
    return row


def markdown(figures: list[Figure]) -> str:
    baselines = list(dict.fromkeys(name for figure in figures for name in figure.baselines))
    header = ["", "cores", "morgana", "rate"] + [title for name in baselines for title in (name, "ratio")]
    rows = [header, *(cells(figure, baselines) for figure in figures)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in padded)


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    back_end = os.environ.get("MORGANA_SIMD", "the best")
    return f"{model[1] if model else 'an unknown CPU'}, {len(CORES)} cores, {back_end} SIMD back end"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="sections to run")
    parser.add_argument("--workloads", nargs="+", default=[], metavar="NAME", help="kernels to run")
    parser.add_argument(
        "--profile", choices=["mi350x", "strix-halo"], default="mi350x", help="the kernels' GPU"
    )
    counts = range(1, len(CORES) + 1)
    parser.add_argument(
        "--cores",
        nargs="+",
        type=int,
        choices=counts,
        metavar="N",
        default=sorted({1, len(CORES)}),
        help="core counts for the kernels",
    )
    parser.add_argument(
        "--ranks",
        nargs="+",
        type=int,
        default=[2, 4, 8, 16],
        metavar="N",
        help="rank counts for the first all-reduce",
    )
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json", metavar="FILE")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    figures: list[Figure] = []
    for name in options.only:
        print(f"bench: {name}", file=sys.stderr)
        figures += SECTIONS[name](options)
    machine = f"{describe_machine()}; kernels on {options.profile}"
    print(f"\n{machine}\n\n{markdown(figures)}\n")
    report = {"version": JSON_VERSION, "machine": machine, "figures": [asdict(figure) for figure in figures]}
    options.json.write_text(json.dumps(report, indent=2, ensure_ascii=False) + "\n")
    print(f"bench: wrote {options.json}", file=sys.stderr)


if __name__ == "__main__":
    main()
