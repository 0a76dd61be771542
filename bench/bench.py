"""Runs the benchmark, prints its figures as a Markdown table, and writes them as JSON."""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, replace
from pathlib import Path

import programs
import ranks
from figures import Figure, from_measurements, geometric_mean, markdown, worst
from running import BUILD, CORES, MORGANA, PROGRAMS, ROOT, empty_caches, execute, run

JSON_VERSION = 1
GB = 1e9

# By the start of their rows' names: the kernels of kernels/ordinary.h, and their likes among the others.
ORDINARY = ("SAXPY", "bias and ReLU", "RGB to grey", "3-D stencil", "5 × 5 convolution", "Sobel")  # noqa: RUF001
ELEMENTWISE_AND_FILTERS = (*ORDINARY, "vector add", "stencil")

# One of each kind: streams, scattered reads, rows, bytes, barriers, LDS and arithmetic.
CHECKED_WORKLOADS = ["vector-add", "gather", "stencil", "sobel", "reduction", "tiled-gemm", "softmax"]


def warm_up(options: argparse.Namespace, flags: str, *command: str | Path) -> None:
    """Keeps each workload running until the JIT has put it in the cache."""
    if options.warm_up:
        run(f"{flags} --env BENCH_SECONDS={options.warm_up}", *command)


def kernels(options: argparse.Namespace) -> Iterator[Figure]:
    command = [PROGRAMS / "kernels", *options.workloads]
    on_pocl = [str(MORGANA), "sdk", "exec", "--", str(PROGRAMS / "kernels_on_pocl"), *options.workloads]
    warm_up(options, "", *command)
    for cores in options.cores:
        pocl = execute(on_pocl, cores, ROOT / "bench" / "kernels")
        figures = list(from_measurements(cores, run("", *command, cores=cores).output, pocl.output))
        launches = [figure for figure in figures if "plain C" not in figure.baselines]
        ordinary = [figure for figure in figures if figure.name.startswith(ORDINARY)]
        computing = [figure for figure in figures if figure not in launches + ordinary]
        yield from computing
        if len(computing) > 1:
            yield geometric_mean(f"**geometric mean of the {len(computing)}**", computing)
        yield from ordinary
        alike = [figure for figure in figures if figure.name.startswith(ELEMENTWISE_AND_FILTERS)]
        if len(alike) > 1:
            yield geometric_mean(
                f"**mean of the {len(alike)} elementwise, stencil and filter kernels**", alike
            )
            yield worst("the worst of them", alike, "plain C")
        yield from launches


def checks(options: argparse.Namespace) -> Iterator[Figure]:
    command = [PROGRAMS / "kernels", *(options.workloads or CHECKED_WORKLOADS)]

    def measure(flags: str) -> Iterator[Figure]:
        warm_up(options, flags, *command)
        return from_measurements(1, run(f"{flags} --env BENCH_SECONDS=1", *command, cores=1).output)

    unchecked = list(measure(""))
    for flags in ("--check memory", "--check all"):
        pairs = [
            Figure(own.name, 1, own.value, "ms", {"unchecked": other.value})
            for own, other in zip(measure(flags), unchecked, strict=True)
        ]
        yield geometric_mean(f"`{flags}`, mean of {len(pairs)} kernels", pairs)
        yield worst(f"`{flags}`, the worst", pairs, "unchecked")


def radeons(options: argparse.Namespace) -> Iterator[Figure]:
    """gfx1250 is measured too if NEWER_ROCM_LIBRARIES names a runtime for it."""
    newer = os.environ.get("NEWER_ROCM_LIBRARIES")

    def measure(profile: str) -> list[Figure]:
        command = [PROGRAMS / "kernels", *options.workloads]
        flags = f"--profile {profile}" + f" --env LD_LIBRARY_PATH={newer}" * (profile == "gfx1250")
        warm_up(options, flags, *command)
        figures = from_measurements(1, run(flags, *command, cores=1).output)
        return [figure for figure in figures if "plain C" in figure.baselines]

    instinct = measure("mi350x")
    for profile in ("strix-halo", "r9700", *["gfx1250"] * bool(newer)):
        pairs = [
            Figure(own.name, 1, own.value, "ms", {"mi350x": other.value})
            for own, other in zip(measure(profile), instinct, strict=True)
        ]
        yield geometric_mean(f"{profile}: the kernels' geometric mean", pairs)
        yield worst(profile, pairs, "mi350x")


def matrix_products(options: argparse.Namespace) -> Iterator[Figure]:
    for profile in ("mi350x", "mi300x", "strix-halo"):
        warm_up(options, f"--profile {profile}", PROGRAMS / "matrix_products")
        for cores in options.cores:
            yield from from_measurements(
                cores, run(f"--profile {profile}", PROGRAMS / "matrix_products", cores=cores).output
            )


def triton(options: argparse.Namespace) -> Iterator[Figure]:
    python = execute([str(ROOT / "tools" / "get-framework"), "triton"], len(CORES)).output.strip()
    flags, command = "--env PYTHONPATH=examples/python", [python, "bench/triton_kernels.py"]
    if options.warm_up:
        run(flags, *command, "--runs", "100")
    for cores in options.cores:
        for result in map(json.loads, run(flags, *command, cores=cores).output.splitlines()):
            work, unit = (result["flops"], "GFLOP/s") if "flops" in result else (result["bytes"], "GB/s")
            yield Figure(
                result["name"], cores, 1e3 * result["seconds"], "ms", {}, work / result["seconds"] / 1e9, unit
            )


def copies(options: argparse.Namespace) -> Iterator[Figure]:
    warm_up(options, "", PROGRAMS / "copies")
    yield from from_measurements(1, run("", PROGRAMS / "copies", cores=1).output)


def all_reduce(options: argparse.Namespace) -> Iterator[Figure]:
    for count in (2, 8):
        for _ in range(2 if options.warm_up else 1):
            output = run(f"--nproc-per-node {count}", PROGRAMS / "all_reduce").output
        yield from from_measurements(len(CORES), output)


def between_nodes(options: argparse.Namespace) -> Iterator[Figure]:
    # The two take turns, so that a busy spell of the machine slows both.
    outputs: dict[int, list[str]] = {0: [], 1: []}
    for _ in range(3 if options.warm_up else 1):
        for nics, kept in outputs.items():
            kept.append(run(f"--num-nodes 2 --nics-per-node {nics}", PROGRAMS / "all_reduce").output)
    figures = {
        nics: [figure for output in kept for figure in from_measurements(len(CORES), output)]
        for nics, kept in outputs.items()
    }
    for name in dict.fromkeys(figure.name for figure in figures[0]):
        sockets, nic = (
            min((one for one in figures[nics] if one.name == name), key=lambda one: one.value)
            for nics in (0, 1)
        )
        yield replace(nic, name=name.replace("ranks", "nodes, by NIC"), baselines={"sockets": sockets.value})


def demo(_: argparse.Namespace) -> Iterator[Figure]:
    flags = "--profile mi350x --gpus-per-node 2 --nproc-per-node 2 --env DDP_STEPS=50"
    example = BUILD / "examples" / "ddp_mlp"
    with empty_caches() as start:
        words = [*start, *flags.split()]
        cold = execute([*words, "--", str(example)], len(CORES))
        runs = {
            engine: [execute([*words, "--engine", engine, "--", str(example)], len(CORES)) for _ in range(5)]
            for engine in ("auto", "interp")
        }
    best = {engine: min(one.seconds for one in runs[engine]) for engine in runs}
    yield Figure("demo, cold", len(CORES), cold.seconds, "s")
    yield Figure("demo, warm", len(CORES), best["auto"], "s", {"with the JIT off": best["interp"]})
    largest = max(one.largest_process_bytes for one in runs["auto"])
    yield Figure("demo, peak memory of a rank", len(CORES), largest / GB, "GB")


SECTIONS: dict[str, Callable[[argparse.Namespace], Iterator[Figure]]] = {
    "jax": programs.jax,
    "torch": programs.torch,
    "llama": programs.llama,
    "kernels": kernels,
    "checks": checks,
    "radeons": radeons,
    "matrix-products": matrix_products,
    "triton": triton,
    "copies": copies,
    "all-reduce": all_reduce,
    "between-nodes": between_nodes,
    "demo": demo,
    "idle": ranks.idle,
    "first-all-reduce": ranks.first_all_reduce,
    "cluster": ranks.cluster,
}


def describe_machine() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    back_end = json.loads(
        subprocess.run([MORGANA, "doctor", "--json"], stdout=subprocess.PIPE, check=False).stdout
    )["simd"]
    return f"{model[1] if model else 'an unknown CPU'}, {len(CORES)} cores, {back_end} back end"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="sections to run")
    parser.add_argument("--workloads", nargs="+", default=[], metavar="NAME", help="kernels to run")
    parser.add_argument(
        "--cores",
        nargs="+",
        type=int,
        choices=range(1, len(CORES) + 1),
        metavar="N",
        default=sorted({1, len(CORES)}),
        help="core counts for kernels and matrix products",
    )
    parser.add_argument(
        "--ranks",
        nargs="+",
        type=int,
        default=[2, 4, 8, 16],
        metavar="N",
        help="rank counts for the first all-reduce",
    )
    parser.add_argument(
        "--warm-up",
        type=float,
        default=4,
        metavar="SECONDS",
        help="for each workload; 0 if the JIT's cache is warm",
    )
    parser.add_argument("--json", type=Path, default=BUILD / "bench.json", metavar="FILE")
    return parser.parse_args()


def publish(figures: list[Figure], options: argparse.Namespace) -> None:
    machine = describe_machine()
    print(f"\n{machine}\n\n{markdown(figures)}\n")
    report = {"version": JSON_VERSION, "machine": machine, "figures": [asdict(figure) for figure in figures]}
    options.json.write_text(json.dumps(report, indent=2, ensure_ascii=False) + "\n")
    print(f"bench: wrote {options.json}", file=sys.stderr)


def main() -> None:
    options = parse_options()
    figures: list[Figure] = []
    try:
        for name in options.only:
            print(f"bench: {name}", file=sys.stderr)
            for figure in SECTIONS[name](options):
                figures.append(figure)
    finally:  # A section that fails does not cost the figures before it.
        if figures:
            publish(figures, options)


if __name__ == "__main__":
    main()
