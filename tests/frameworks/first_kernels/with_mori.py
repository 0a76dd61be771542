"""Each of two ranks fills the other's symmetric memory, and waits in mori's barrier kernel."""

import ctypes
import os
import time
from pathlib import Path

from mori import shmem

RANK, SIZE = int(os.environ["RANK"]), 4096
DEVICE_TO_HOST = 2
hip = ctypes.CDLL("libamdhip64.so.7")
assert hip.hipSetDevice(RANK) == 0

identity = Path("id-" + os.environ["MORGANA_RUN_ID"])
if RANK == 0:
    Path("draft").write_bytes(shmem.shmem_get_unique_id())
    Path("draft").rename(identity)
while not identity.exists():
    time.sleep(0.01)
assert shmem.shmem_init_attr(shmem.MORI_SHMEM_INIT_WITH_UNIQUEID, RANK, 2, identity.read_bytes()) == 0
# mori clears its barrier's flags with hipMemset, which is asynchronous and could erase an early arrival.
assert hip.hipDeviceSynchronize() == 0
shmem.shmem_barrier_all()

mine = shmem.shmem_malloc(SIZE)
theirs = shmem.shmem_ptr_p2p(mine, RANK, 1 - RANK)
assert hip.hipMemset(ctypes.c_void_p(theirs), 10 + RANK, ctypes.c_size_t(SIZE)) == 0
shmem.shmem_barrier_on_stream(0)
result = ctypes.create_string_buffer(SIZE)
assert hip.hipMemcpy(result, ctypes.c_void_p(mine), ctypes.c_size_t(SIZE), DEVICE_TO_HOST) == 0
assert result.raw == bytes([11 - RANK]) * SIZE
shmem.shmem_barrier_all()
shmem.shmem_free(mine)
shmem.shmem_finalize()
