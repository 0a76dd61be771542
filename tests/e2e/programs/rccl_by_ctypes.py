"""Two ranks that call RCCL through ctypes, as vLLM does, and disagree. Arguments: the library, then steps."""

import ctypes
import os
import sys
import time
from ctypes import byref, c_int, c_size_t, c_void_p
from pathlib import Path

IN_PROGRESS = 7
FLOAT32 = 7
SUM, MAX = 0, 2

rank = int(os.environ["RANK"])
rccl = ctypes.CDLL(sys.argv[1])
data = c_void_p()


class UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_byte * 128),)


def complete(result, communicator):
    state = c_int(result)
    while state.value in (0, IN_PROGRESS):
        assert rccl.ncclCommGetAsyncError(communicator, byref(state)) == 0
        if state.value == 0:
            return
    sys.exit(f"RCCL returned {state.value}")


def share_id(make):
    share_id.count = getattr(share_id, "count", 0) + 1
    path, unique_id = Path(f"id{share_id.count}"), UniqueId()
    if rank == 0:
        assert make(byref(unique_id)) == 0
        path.with_suffix(".new").write_bytes(unique_id)
        path.with_suffix(".new").rename(path)
    while not path.exists():
        time.sleep(0.01)
    return UniqueId.from_buffer_copy(path.read_bytes())


def join(unique_id, size):
    made = c_void_p()
    complete(rccl.ncclCommInitRank(byref(made), size, unique_id, rank), made)
    return made


def reduce_differently(communicator, count):
    reduction = MAX if rank else SUM
    result = rccl.ncclAllReduce(data, data, c_size_t(count), FLOAT32, reduction, communicator, None)
    complete(result, communicator)


def split(in_group):
    slot = c_void_p()
    if in_group:
        assert rccl.ncclGroupStart() == 0
    result = rccl.ncclCommSplit(world, 0, rank, byref(slot), None)
    complete(rccl.ncclGroupEnd() if in_group else result, world)
    child, slot.value = c_void_p(slot.value), 1  # As if the variable had gone out of scope.
    return child


def all_reduce():
    reduce_differently(world, 1)


def splits():
    reduce_differently(split(in_group=False), 2)
    reduce_differently(split(in_group=True), 3)


def all_to_all():
    function = rccl.ncclAllToAll if rank else rccl.ncclAlltoAll
    assert function(data, data, c_size_t(4 + rank), FLOAT32, world, None) == 0
    sent, received = (c_size_t * 2)(1, 1), (c_size_t * 2)(1 + rank, 1)
    assert rccl.ncclAlltoAllv(data, sent, sent, data, received, sent, FLOAT32, world, None) == 0


def grow():
    alone, grown = join(UniqueId(), 1) if rank == 0 else None, c_void_p()
    unique_id = share_id(lambda pointer: rccl.ncclCommGetUniqueId(alone, pointer))
    assert (
        rccl.ncclCommGrow(alone, 2, byref(unique_id) if rank else None, rank or -1, byref(grown), None) == 0
    )
    reduce_differently(grown, 6)


def graphs():
    """Rank 0 makes its calls by launching graphs, and rank 1 makes them directly."""
    hip = ctypes.CDLL("libamdhip64.so")

    def made_by(function, *arguments):
        handle = c_void_p()
        assert function(byref(handle), *arguments) == 0
        return handle

    def capture(count):
        graph = c_void_p()
        assert hip.hipStreamBeginCapture(stream, 0) == 0
        assert rccl.ncclAllReduce(data, data, c_size_t(count), FLOAT32, SUM, world, stream) == 0
        assert hip.hipStreamEndCapture(stream, byref(graph)) == 0
        return graph

    def launch(graph):
        executable = made_by(hip.hipGraphInstantiate, graph, None, None, c_size_t(0))
        assert hip.hipGraphDestroy(graph) == hip.hipGraphLaunch(executable, stream) == 0
        return executable

    if rank == 1:
        for count in (7, 8, 9, 10):
            reduce_differently(world, count)
        return
    stream = made_by(hip.hipStreamCreate)
    assert hip.hipGraphDestroy(capture(1000)) == 0
    launch(made_by(hip.hipGraphCreate, 0))  # It may have the address of the one that was destroyed.
    executable = launch(made_by(hip.hipGraphClone, capture(7)))
    assert hip.hipGraphExecUpdate(executable, capture(8), byref(c_void_p()), byref(c_int())) == 0
    assert hip.hipGraphLaunch(executable, stream) == 0
    parent = made_by(hip.hipGraphCreate, 0)
    for count in (9, 10):
        made_by(hip.hipGraphAddChildGraphNode, parent, None, c_size_t(0), capture(count))
    launch(parent)
    assert hip.hipStreamSynchronize(stream) == 0


if hasattr(rccl, "mock_count_calls"):
    os.open("/dev/kfd", os.O_RDWR)  # This connects the process to its monitor.
    synchronize = rccl.mock_count_calls
else:
    hip = ctypes.CDLL("libamdhip64.so")
    assert hip.hipSetDevice(rank) == hip.hipMalloc(byref(data), c_size_t(4096)) == 0
    synchronize = hip.hipDeviceSynchronize
world = join(share_id(rccl.ncclGetUniqueId), 2)
for step in sys.argv[2:]:
    globals()[step]()
print(synchronize())
