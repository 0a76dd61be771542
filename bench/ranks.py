"""Time and memory by the number of ranks."""

import argparse
import re
import sys
from collections.abc import Iterator

from figures import Figure
from running import BUILD, CORES, PROGRAMS, run

MOST_GPUS_IN_A_NODE = 8  # As in a real one.
MB = 1e6
IDLE_RANKS = 16
MLP_STEPS = 10


def shape(nodes: int, ranks: int) -> tuple[str, str]:
    """The flags of a run, and its name."""
    flags = f"--num-nodes {nodes} --nproc-per-node {ranks // nodes}"
    return flags, f"{ranks} ranks" + f" of {nodes} nodes" * (nodes > 1)


def first_all_reduce_on(nodes: int, ranks: int, baselines: dict[str, float]) -> list[Figure]:
    """Its time, then its CPU time, and then its memory."""
    flags, where = shape(nodes, ranks)
    result = run(flags, PROGRAMS / "first_all_reduce")
    reports = re.findall(r"all-reduce done at (\S+), with a PSS of (\d+) bytes", result.output)
    done, sizes = max(float(at) for at, _ in reports), [int(size) for _, size in reports]
    name, cores = f"first all-reduce on {where}", len(CORES)
    return [
        Figure(f"{name}, time", cores, done - result.started, "s", baselines),
        Figure(f"{name}, CPU time of the run", cores, result.cpu_seconds, "s"),
        Figure(f"{name}, largest PSS of a rank", cores, max(sizes) / MB, "MB"),
        Figure(f"{name}, PSS of all ranks", cores, sum(sizes) / MB, "MB"),
    ]


def first_all_reduce(options: argparse.Namespace) -> Iterator[Figure]:
    if options.warm_up:
        run("--nproc-per-node 2", PROGRAMS / "first_all_reduce")
    baselines: dict[str, float] = {}
    for ranks in options.ranks:
        node_sizes = [size for size in range(1, MOST_GPUS_IN_A_NODE + 1) if ranks % size == 0]
        fewest_nodes = ranks // node_sizes[-1]
        figures = first_all_reduce_on(fewest_nodes, ranks, baselines)
        baselines = baselines or {f"{ranks} ranks": figures[0].value}
        yield from figures
        most_nodes = ranks // min((size for size in node_sizes if size > 1), default=1)
        if most_nodes != fewest_nodes:
            yield first_all_reduce_on(most_nodes, ranks, {})[0]


def idle(_: argparse.Namespace) -> Iterator[Figure]:
    share = float(run("", PROGRAMS / "idle").output)
    yield Figure("idle process holding a GPU", len(CORES), 100 * share, "% of a core")
    output = run(f"--nproc-per-node {IDLE_RANKS} --gpus-per-node 1", PROGRAMS / "idle").output
    shares = sum(float(line.split()[-1]) for line in output.splitlines())
    yield Figure(f"{IDLE_RANKS} idle ranks together", len(CORES), 100 * shares, "% of a core")


def cluster(_: argparse.Namespace) -> Iterator[Figure]:
    yield from first_all_reduce_on(64, 128, {})
    flags, where = shape(8, 64)
    result = run(f"{flags} --env DDP_STEPS={MLP_STEPS}", BUILD / "examples" / "ddp_mlp")
    if "ddp_mlp_ok" not in result.output:
        sys.exit(f"{result.output}bench: the MLP example has not trained on {where}")
    name = f"{MLP_STEPS} steps of the MLP example on {where}"
    yield Figure(f"{name}, time", len(CORES), result.seconds, "s")
    yield Figure(f"{name}, CPU time of the run", len(CORES), result.cpu_seconds, "s")
