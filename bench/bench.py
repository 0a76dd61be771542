"""Runs the benchmark, prints its figures as a Markdown table, and writes them as JSON."""

import argparse
import json
import math
import os
import re
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from figures import Figure, from_measurements, geometric_mean, markdown

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
PROGRAMS = BUILD / "bench"
MORGANA = BUILD / "bin" / "morgana"
MOST_GPUS_IN_A_NODE = 8  # As in a real one. HIP's memory in each rank grows with the GPUs that it sees.
JSON_VERSION = 1
CORES = sorted(os.sched_getaffinity(0))
GB = 1e9
THREAD_COUNTS = ("MORGANA_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "POCL_CPU_MAX_CU_COUNT")
TIME_LIMIT = 900


@dataclass
class Run:
    output: str
    errors: str
    started: float
    seconds: float
    largest_process_bytes: int


def execute(words: list[str], cores: int, directory: Path = ROOT) -> Run:
    """Confined to some cores, with as many threads. Its failure ends the benchmark."""
    threads = dict.fromkeys(THREAD_COUNTS, str(cores)) | {"OMP_WAIT_POLICY": "passive"}
    started = time.monotonic()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            words,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
            cwd=directory,
            env=os.environ | threads,
            preexec_fn=lambda: os.sched_setaffinity(0, CORES[:cores]),
        ) as process,
    ):
        assert process.stdout
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        errors.seek(0)
        messages = errors.read()
        if process.returncode != 0:
            sys.exit(f"{output}{messages}bench: {shlex.join(words)} exited with {process.returncode}")
    return Run(output, messages, started, time.monotonic() - started, usage.ru_maxrss * 1024)


def run(flags: str, *command: str | Path, cores: int = len(CORES)) -> Run:
    words = [MORGANA, "run", "--sdk", "--timeout", TIME_LIMIT, *shlex.split(flags), "--", *command]
    return execute([str(word) for word in words], cores)


@contextmanager
def empty_caches() -> Iterator[list[str]]:
    """The start of a `morgana run` that begins with no fat binaries unpacked and no code compiled."""
    # The daemon fills the cache of fat binaries, so the variable has to be morgana's own.
    sdk = json.loads(execute([str(MORGANA), "sdk", "status", "--json"], 1).output)["directory"]
    with tempfile.TemporaryDirectory() as cache:
        variables = [f"XDG_CACHE_HOME={cache}", f"MORGANA_SDK={sdk}"]
        yield ["env", *variables, str(MORGANA), "run", "--sdk", "--timeout", str(TIME_LIMIT)]


def warm_up(options: argparse.Namespace, flags: str, *command: str | Path) -> None:
    """Keeps each workload running until the JIT has put it in the cache."""
    if options.warm_up:
        run(f"{flags} --env BENCH_SECONDS={options.warm_up}", *command)


def steps_of(training: Run, field: str) -> list[float]:
    return [json.loads(line)[field] for line in training.output.splitlines()]


def compiled_share(result: Run) -> float:
    """Each kernel's share of compiled instructions under --stats, weighted by its time."""
    rows = re.findall(r"^morgana: +\d+ +\d+ +([\d.]+) +(\d+)%", result.errors, re.MULTILINE)
    return sum(float(ms) * int(share) for ms, share in rows) / sum(float(ms) for ms, _ in rows)


def jax(_: argparse.Namespace) -> Iterator[Figure]:
    cores, name, baseline = len(CORES), "JAX transformer", "JAX on the CPU"
    python = execute([str(ROOT / "tools" / "get-framework"), "jax"], cores).output.strip()
    command = ["--", python, "bench/jax_transformer.py"]
    on_cpu = execute([str(MORGANA), "sdk", "exec", "--", "env", "JAX_PLATFORMS=cpu", *command[1:]], cores)
    flags = "--profile mi300x --gpus-per-node 1 --stats --env JAX_PLATFORMS=rocm"
    flags += " --env XLA_PYTHON_CLIENT_PREALLOCATE=false --env XLA_FLAGS=--xla_gpu_autotune_level=0"
    with empty_caches() as start:
        cold, second, third, warm = (execute([*start, *flags.split(), *command], cores) for _ in range(4))
    for result in (cold, second, third, warm):
        # The GPU multiplies in XF32, and training magnifies the difference.
        for loss, expected in zip(steps_of(result, "loss"), steps_of(on_cpu, "loss"), strict=True):
            if not math.isclose(loss, expected, rel_tol=0.01):
                sys.exit(f"bench: {name} has a loss of {loss}, and should have {expected}")

    for state, result in (("cold", cold), ("warm", warm)):
        for field, what in (("seconds", "a step"), ("cpu_seconds", "CPU time of a step")):
            # In the first, XLA compiles the program.
            own, other = (1e3 * statistics.median(steps_of(one, field)[1:]) for one in (result, on_cpu))
            yield Figure(f"{name}, {what}, {state}", cores, own, "ms", {baseline: other})
    yield Figure(f"{name}, whole run, cold", cores, cold.seconds, "s", {"warm": warm.seconds})
    yield Figure(f"{name}, whole run, warm", cores, warm.seconds, "s", {baseline: on_cpu.seconds})
    yield Figure(f"{name}, compiled in its third run", cores, compiled_share(third), "%")


def kernels(options: argparse.Namespace) -> Iterator[Figure]:
    command = [PROGRAMS / "kernels", *options.workloads]
    on_pocl = [str(MORGANA), "sdk", "exec", "--", str(PROGRAMS / "kernels_on_pocl"), *options.workloads]
    warm_up(options, "", *command)
    for cores in options.cores:
        pocl = execute(on_pocl, cores, ROOT / "bench" / "kernels")
        figures = list(from_measurements(cores, run("", *command, cores=cores).output, pocl.output))
        launches = [figure for figure in figures if "plain C" not in figure.baselines]
        computing = [figure for figure in figures if figure not in launches]
        yield from computing
        if len(computing) > 1:
            yield geometric_mean(f"**geometric mean of the {len(computing)}**", computing)
        yield from launches


def strix_halo(options: argparse.Namespace) -> Iterator[Figure]:
    command = [PROGRAMS / "kernels", *options.workloads]
    results = []
    for flags in ("--profile strix-halo", "--profile mi350x"):
        warm_up(options, flags, *command)
        figures = from_measurements(1, run(flags, *command, cores=1).output)
        results.append([figure for figure in figures if "plain C" in figure.baselines])
    pairs = [
        Figure(f"strix-halo: {own.name}", 1, own.value, "ms", {"mi350x": other.value})
        for own, other in zip(*results, strict=True)
    ]
    yield geometric_mean("strix-halo: the kernels' geometric mean", pairs)
    yield max(pairs, key=lambda figure: figure.value / figure.baselines["mi350x"])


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
    for ranks in (2, 8):
        for _ in range(2 if options.warm_up else 1):
            output = run(f"--nproc-per-node {ranks}", PROGRAMS / "all_reduce").output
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


def idle(_: argparse.Namespace) -> Iterator[Figure]:
    share = float(run("", PROGRAMS / "idle").output)
    yield Figure("idle process holding a GPU", len(CORES), 100 * share, "% of a core")


def first_all_reduce(options: argparse.Namespace) -> Iterator[Figure]:
    for ranks in options.ranks:
        node_sizes = [size for size in range(1, MOST_GPUS_IN_A_NODE + 1) if ranks % size == 0]
        fewest_nodes = ranks // node_sizes[-1]
        smallest_shared_node = min((size for size in node_sizes if size > 1), default=1)
        for nodes in sorted({fewest_nodes, ranks // smallest_shared_node}):
            result = run(
                f"--num-nodes {nodes} --nproc-per-node {ranks // nodes}", PROGRAMS / "first_all_reduce"
            )
            done = max(map(float, re.findall(r"all-reduce done at (\S+)", result.output)))
            name = f"first all-reduce on {ranks} ranks" + f" of {nodes} nodes" * (nodes > 1)
            yield Figure(f"{name}, time", len(CORES), done - result.started, "s")
            if nodes == fewest_nodes:
                largest = result.largest_process_bytes / GB
                yield Figure(f"{name}, peak memory of a rank", len(CORES), largest, "GB")


SECTIONS: dict[str, Callable[[argparse.Namespace], Iterator[Figure]]] = {
    "jax": jax,
    "kernels": kernels,
    "strix-halo": strix_halo,
    "matrix-products": matrix_products,
    "triton": triton,
    "copies": copies,
    "all-reduce": all_reduce,
    "between-nodes": between_nodes,
    "demo": demo,
    "idle": idle,
    "first-all-reduce": first_all_reduce,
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
