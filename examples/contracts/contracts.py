"""Checks what torch.distributed promises of collectives on GPUs. Verdicts go to DIRECTORY/rankN.csv."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional

COUNT = 1000
ROOT = 1
UNTOUCHED = -1


def on_gpu(values: list[int]) -> torch.Tensor:
    return torch.tensor(values, dtype=torch.int32, device="cuda")


def blank(count: int) -> torch.Tensor:
    return on_gpu([UNTOUCHED] * count)


def holds(result: torch.Tensor, expected: list[int]) -> bool:
    return bool(result.tolist() == expected)


def input_of(rank: int, first: int = 0, count: int = COUNT) -> list[int]:
    return [100_000 * rank + i for i in range(first, first + count)]


class Contracts:
    """Each contract returns whether it held on this rank."""

    def __init__(self) -> None:
        self.rank, self.ranks = dist.get_rank(), dist.get_world_size()
        self.peers = range(self.ranks)

    def sum_of_inputs(self, first: int = 0) -> list[int]:
        return [sum(terms) for terms in zip(*(input_of(peer, first) for peer in self.peers), strict=True)]

    def own_part(self, whole: torch.Tensor) -> torch.Tensor:
        return whole[self.rank * COUNT : (self.rank + 1) * COUNT]

    def all_reduce(self, in_place: bool) -> bool:
        source = result = on_gpu(input_of(self.rank))
        if in_place:
            dist.all_reduce(source)
        else:
            result = functional.all_reduce(source, "sum", dist.group.WORLD)
        return holds(result, self.sum_of_inputs()) and (in_place or holds(source, input_of(self.rank)))

    def all_gather(self, in_place: bool) -> bool:
        source, result = on_gpu(input_of(self.rank)), blank(self.ranks * COUNT)
        dist.all_gather_into_tensor(result, self.own_part(result).copy_(source) if in_place else source)
        return holds(result, [value for peer in self.peers for value in input_of(peer)])

    def reduce_scatter(self, in_place: bool) -> bool:
        source = on_gpu(input_of(self.rank, 0, self.ranks * COUNT))
        result = self.own_part(source) if in_place else blank(COUNT)
        dist.reduce_scatter_tensor(result, source)
        return holds(result, self.sum_of_inputs(self.rank * COUNT))

    def broadcast(self, in_place: bool) -> bool:
        source = result = on_gpu(input_of(self.rank))
        if in_place:
            dist.broadcast(source, ROOT)
        else:
            result = functional.broadcast(source, ROOT, dist.group.WORLD)
        return holds(result, input_of(ROOT)) and (in_place or holds(source, input_of(self.rank)))

    def reduce_writes_only_the_root(self) -> bool:
        values = on_gpu(input_of(self.rank))
        dist.reduce(values, ROOT)
        return holds(values, self.sum_of_inputs() if self.rank == ROOT else input_of(self.rank))

    def zero_elements(self) -> bool:
        values = blank(COUNT)
        dist.all_reduce(values[:0])
        return holds(values, [UNTOUCHED] * COUNT)

    def even_all_to_all(self) -> bool:
        result = blank(self.ranks * COUNT)
        dist.all_to_all_single(result, on_gpu(input_of(self.rank, 0, self.ranks * COUNT)))
        return holds(result, [value for peer in self.peers for value in input_of(peer, self.rank * COUNT)])

    def uneven_all_to_all(self) -> bool:
        counts = [[(sender + 2 * receiver) % 5 * 111 for receiver in self.peers] for sender in self.peers]
        outgoing, incoming = counts[self.rank], [counts[peer][self.rank] for peer in self.peers]
        result = blank(sum(incoming))
        dist.all_to_all_single(result, on_gpu(input_of(self.rank, 0, sum(outgoing))), incoming, outgoing)
        parts = [input_of(peer, sum(counts[peer][: self.rank]), incoming[peer]) for peer in self.peers]
        return holds(result, [value for part in parts for value in part])

    def send_receive_ring(self) -> bool:
        following, previous = (self.rank + 1) % self.ranks, (self.rank - 1) % self.ranks
        source, result = on_gpu(input_of(self.rank)), blank(COUNT)
        transfers = [dist.P2POp(dist.isend, source, following), dist.P2POp(dist.irecv, result, previous)]
        for work in dist.batch_isend_irecv(transfers):
            work.wait()
        return holds(result, input_of(previous))

    def invalid_root_is_refused(self) -> bool:
        try:
            dist.broadcast(blank(COUNT), self.ranks)
        except dist.DistBackendError as error:
            return "invalid argument" in str(error)
        return False

    def verdicts(self) -> Iterator[tuple[str, bool]]:
        for in_place, place in (False, "out of place"), (True, "in place"):
            yield f"all-reduce {place}", self.all_reduce(in_place)
            yield f"all-gather {place}", self.all_gather(in_place)
            yield f"reduce-scatter {place}", self.reduce_scatter(in_place)
            yield f"broadcast {place}", self.broadcast(in_place)
        yield "reduce writes only on the root", self.reduce_writes_only_the_root()
        yield "zero elements", self.zero_elements()
        yield "even all-to-all", self.even_all_to_all()
        yield "uneven all-to-all", self.uneven_all_to_all()
        yield "send and receive in a ring", self.send_receive_ring()
        yield "invalid root is refused", self.invalid_root_is_refused()
        yield "all-reduce after the refusal", self.all_reduce(in_place=False)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: torchrun --nproc-per-node N contracts.py DIRECTORY")
    torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("nccl")
    contracts = Contracts()
    with (Path(sys.argv[1]) / f"rank{contracts.rank}.csv").open("a") as csv:
        for contract, held in contracts.verdicts():
            print("python", contract, "pass" if held else "fail", sep=",", file=csv, flush=True)
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
