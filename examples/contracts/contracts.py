"""Checks what RCCL's collectives promise from Python, and appends the verdicts to DIRECTORY/rankN.csv.

PyTorch only brings the ranks together, so a CPU build will do: HIP and RCCL are called through ctypes.
"""

import ctypes
import os
import sys
from collections.abc import Iterator, Sequence
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import torch.distributed as dist  # type: ignore[import-not-found, unused-ignore]

COUNT = 1000
ROOT = 1
UNTOUCHED = -1
ELEMENT_BYTES = 4
HIP_MEMCPY_DEFAULT = 4
NCCL_SUM, NCCL_INT32, NCCL_INVALID_ARGUMENT = 0, 2, 4

hip = ctypes.CDLL("libamdhip64.so")
rccl = ctypes.CDLL("librccl.so")


class UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 128),)


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(f"a HIP or RCCL call returned {status}")


class DeviceArray:
    """32-bit integers in GPU memory."""

    def __init__(self, values: Sequence[int]) -> None:
        self.staging = (ctypes.c_int32 * len(values))(*values)
        self.size = c_size_t(ctypes.sizeof(self.staging))
        self.pointer = c_void_p()
        check(hip.hipMalloc(byref(self.pointer), self.size))
        check(hip.hipMemcpy(self.pointer, self.staging, self.size, HIP_MEMCPY_DEFAULT))

    def __del__(self) -> None:
        check(hip.hipFree(self.pointer))

    def at(self, index: int) -> c_void_p:
        return c_void_p((self.pointer.value or 0) + index * ELEMENT_BYTES)

    def download(self) -> list[int]:
        check(hip.hipMemcpy(self.staging, self.pointer, self.size, HIP_MEMCPY_DEFAULT))
        return list(self.staging)


def blank(count: int) -> DeviceArray:
    return DeviceArray([UNTOUCHED] * count)


def input_of(rank: int, first: int = 0, count: int = COUNT) -> list[int]:
    return [100_000 * rank + i for i in range(first, first + count)]


def sizes(values: Sequence[int]) -> "ctypes.Array[c_size_t]":
    return (c_size_t * len(values))(*values)


class Contracts:
    """Each contract returns whether it held on this rank."""

    def __init__(self) -> None:
        self.rank, self.ranks = dist.get_rank(), dist.get_world_size()
        self.peers = range(self.ranks)
        self.count = c_size_t(COUNT)
        self.communicator = c_void_p()

        check(hip.hipSetDevice(int(os.environ["LOCAL_RANK"])))
        unique_id = UniqueId()
        if self.rank == 0:
            check(rccl.ncclGetUniqueId(byref(unique_id)))
        shared = [bytes(unique_id)]
        dist.broadcast_object_list(shared)
        unique_id = UniqueId.from_buffer_copy(shared[0])
        check(rccl.ncclCommInitRank(byref(self.communicator), self.ranks, unique_id, self.rank))

    def call(self, name: str, *arguments: object) -> None:
        """Queues a collective on the null stream."""
        check(rccl[name](*arguments, self.communicator, None))

    def sum_of_inputs(self, first: int = 0) -> list[int]:
        return [sum(terms) for terms in zip(*(input_of(peer, first) for peer in self.peers), strict=True)]

    def all_reduce(self, in_place: bool) -> bool:
        source = DeviceArray(input_of(self.rank))
        result = source if in_place else blank(COUNT)
        self.call("ncclAllReduce", source.pointer, result.pointer, self.count, NCCL_INT32, NCCL_SUM)
        return result.download() == self.sum_of_inputs()

    def all_gather(self, in_place: bool) -> bool:
        own, offset = input_of(self.rank), self.rank * COUNT
        initial = [UNTOUCHED] * self.ranks * COUNT
        if in_place:
            initial[offset : offset + COUNT] = own
        separate, result = DeviceArray(own), DeviceArray(initial)
        source = result.at(offset) if in_place else separate.pointer
        self.call("ncclAllGather", source, result.pointer, self.count, NCCL_INT32)
        return result.download() == [value for peer in self.peers for value in input_of(peer)]

    def reduce_scatter(self, in_place: bool) -> bool:
        source = DeviceArray(input_of(self.rank, 0, self.ranks * COUNT))
        result, offset = (source, self.rank * COUNT) if in_place else (blank(COUNT), 0)
        self.call("ncclReduceScatter", source.pointer, result.at(offset), self.count, NCCL_INT32, NCCL_SUM)
        return result.download()[offset : offset + COUNT] == self.sum_of_inputs(self.rank * COUNT)

    def broadcast(self, in_place: bool) -> bool:
        source = DeviceArray(input_of(self.rank))
        result = source if in_place else blank(COUNT)
        self.call("ncclBroadcast", source.pointer, result.pointer, self.count, NCCL_INT32, ROOT)
        return result.download() == input_of(ROOT)

    def reduce_with_null_off_root(self) -> bool:
        source, result = DeviceArray(input_of(self.rank)), blank(COUNT)
        pointer = result.pointer if self.rank == ROOT else None
        self.call("ncclReduce", source.pointer, pointer, self.count, NCCL_INT32, NCCL_SUM, ROOT)
        summed = self.rank != ROOT or result.download() == self.sum_of_inputs()
        return summed and source.download() == input_of(self.rank)

    def zero_elements(self) -> bool:
        source, result = DeviceArray(input_of(self.rank)), blank(COUNT)
        self.call("ncclAllReduce", source.pointer, result.pointer, c_size_t(0), NCCL_INT32, NCCL_SUM)
        return result.download() == [UNTOUCHED] * COUNT

    def even_all_to_all(self) -> bool:
        source, result = DeviceArray(input_of(self.rank, 0, self.ranks * COUNT)), blank(self.ranks * COUNT)
        self.call("ncclAllToAll", source.pointer, result.pointer, self.count, NCCL_INT32)
        return result.download() == [
            value for peer in self.peers for value in input_of(peer, self.rank * COUNT)
        ]

    def uneven_all_to_all(self) -> bool:
        counts = [[(sender + 2 * receiver) % 5 * 111 for receiver in self.peers] for sender in self.peers]
        incoming = [counts[peer][self.rank] for peer in self.peers]
        source, result = DeviceArray(input_of(self.rank, 0, self.ranks * COUNT)), blank(sum(incoming))
        sends = source.pointer, sizes(counts[self.rank]), sizes([peer * COUNT for peer in self.peers])
        receives = result.pointer, sizes(incoming), sizes([sum(incoming[:peer]) for peer in self.peers])
        self.call("ncclAllToAllv", *sends, *receives, NCCL_INT32)
        parts = [input_of(peer, self.rank * COUNT, incoming[peer]) for peer in self.peers]
        return result.download() == [value for part in parts for value in part]

    def send_receive_ring(self) -> bool:
        following, previous = (self.rank + 1) % self.ranks, (self.rank - 1) % self.ranks
        source, result = DeviceArray(input_of(self.rank)), blank(COUNT)
        check(rccl.ncclGroupStart())
        self.call("ncclSend", source.pointer, self.count, NCCL_INT32, following)
        self.call("ncclRecv", result.pointer, self.count, NCCL_INT32, previous)
        check(rccl.ncclGroupEnd())
        return result.download() == input_of(previous)

    def invalid_root_is_refused(self) -> bool:
        buffer = blank(COUNT)
        arguments = buffer.pointer, buffer.pointer, self.count, NCCL_INT32, self.ranks
        status: int = rccl.ncclBroadcast(*arguments, self.communicator, None)
        return status == NCCL_INVALID_ARGUMENT

    def verdicts(self) -> Iterator[tuple[str, bool]]:
        for in_place, place in (False, "out of place"), (True, "in place"):
            yield f"all-reduce {place}", self.all_reduce(in_place)
            yield f"all-gather {place}", self.all_gather(in_place)
            yield f"reduce-scatter {place}", self.reduce_scatter(in_place)
            yield f"broadcast {place}", self.broadcast(in_place)
        yield "reduce with a null buffer off the root", self.reduce_with_null_off_root()
        yield "zero elements", self.zero_elements()
        yield "even all-to-all", self.even_all_to_all()
        yield "uneven all-to-all", self.uneven_all_to_all()
        yield "send and receive in a ring", self.send_receive_ring()
        yield "invalid root is refused", self.invalid_root_is_refused()
        yield "all-reduce after the refusal", self.all_reduce(in_place=False)


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: torchrun --nproc-per-node N contracts.py DIRECTORY")
    dist.init_process_group("gloo")
    contracts = Contracts()
    with (Path(sys.argv[1]) / f"rank{contracts.rank}.csv").open("a") as csv:
        for contract, held in contracts.verdicts():
            print("python", contract, "pass" if held else "fail", sep=",", file=csv, flush=True)
    check(rccl.ncclCommDestroy(contracts.communicator))
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
