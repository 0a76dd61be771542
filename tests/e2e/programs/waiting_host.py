"""A host that waits, or works, in the way that its argument names. It uses HIP and MPI through ctypes."""

import ctypes
import os
import socket
import subprocess
import sys
import threading
import time
from ctypes import byref, c_size_t, c_uint32, c_void_p
from pathlib import Path

WORK_SECONDS = 7  # Longer than a sleeping thread is waited for.
NOT_READY = 600
NON_BLOCKING = 1

hip = ctypes.CDLL("libamdhip64.so")
stream, flag = c_void_p(), c_void_p()
assert hip.hipStreamCreateWithFlags(byref(stream), NON_BLOCKING) == 0
assert hip.hipHostMalloc(byref(flag), c_size_t(4), 0) == 0
word = c_uint32.from_address(flag.value)
word.value = 0


def block_gpu():
    assert hip.hipStreamWaitValue32(stream, flag, 1, 0, 0xFFFFFFFF) == 0


def release_gpu():
    word.value = 1
    assert hip.hipStreamSynchronize(stream) == 0


def in_background(function):
    threading.Thread(target=function, daemon=True).start()


def timer_chain():
    threading.Timer(0.3, timer_chain).start()


def watchdog():
    while hip.hipStreamQuery(stream) == NOT_READY:
        time.sleep(0.1)


def for_a_while(step):
    end = time.monotonic() + WORK_SECONDS
    while time.monotonic() < end:
        step()


# These hang.


def heartbeats():
    in_background(lambda: time.sleep(3600))
    in_background(timer_chain)
    in_background(watchdog)
    subprocess.Popen(["sleep", "3600"])
    block_gpu()
    hip.hipStreamSynchronize(stream)


def queries_stream():
    block_gpu()
    while hip.hipStreamQuery(stream) == NOT_READY:
        pass


def queries_event_between_sleeps():
    event = c_void_p()
    block_gpu()
    assert hip.hipEventCreate(byref(event)) == hip.hipEventRecord(event, stream) == 0
    while hip.hipEventQuery(event) == NOT_READY:
        time.sleep(0.2)


def yields():
    block_gpu()
    while not word.value:
        os.sched_yield()


def naps():
    block_gpu()
    while not word.value:
        time.sleep(0.001)


def mpi_barrier():
    mpi = ctypes.CDLL("libmpi.so.40", ctypes.RTLD_GLOBAL)
    world = byref(ctypes.c_char.in_dll(mpi, "ompi_mpi_comm_world"))
    assert mpi.MPI_Init(None, None) == 0
    if os.environ["RANK"] == "0":
        mpi.MPI_Barrier(world)
    else:
        mpi.MPI_Probe(0, 0, world, None)


def connect_ranks():
    """Returns the connection, and on rank 0 its listener."""
    address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
    if os.environ["RANK"] == "0":
        listener = socket.create_server(address)
        return listener.accept()[0], listener
    while (connection := socket.socket()).connect_ex(address):
        time.sleep(0.05)
    return connection, None


def sockets():
    connection, listener = connect_ranks()
    listener.accept() if listener else connection.recv(1)


# These do not.


def computes_between_queries():
    block_gpu()
    for_a_while(lambda: hip.hipStreamQuery(stream) + sum(range(30_000)))
    release_gpu()


def sleeps_beside_a_watchdog():
    block_gpu()
    in_background(watchdog)
    time.sleep(WORK_SECONDS)
    release_gpu()


def runs_a_command():
    block_gpu()
    subprocess.run(["sleep", str(WORK_SECONDS)], check=True)
    release_gpu()


def loads_slowly():
    def load():
        with Path("/dev/zero").open("rb", buffering=0) as source:
            for_a_while(lambda: source.read(64 << 10) and time.sleep(0.05))
        word.value = 1

    block_gpu()
    in_background(load)
    assert hip.hipStreamSynchronize(stream) == 0


def serves():
    """Rank 0 waits for a client that is no rank, and then for its request. Rank 1 waits for rank 0."""
    connection, listener = connect_ranks()
    if listener:
        server = socket.create_server(("127.0.0.1", 0))
        pause = f"time.sleep({WORK_SECONDS})"
        client = (
            f"import socket, time; {pause}; c = socket.create_connection({server.getsockname()}); {pause}"
        )
        subprocess.Popen([sys.executable, "-c", client])
        server.accept()[0].recv(1)
    else:
        connection.recv(1)


globals()[sys.argv[1]]()
