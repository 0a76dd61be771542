"""ddp_mlp.py for a PyTorch without ROCm: the model is on the CPU, and RCCL averages its gradients."""

import ctypes
import os
from ctypes import byref, c_size_t, c_void_p

import ddp_mlp
import hip
import torch
import torch.distributed as dist
from torch.utils.data import DataLoader

NCCL_FLOAT32, NCCL_AVG = 7, 4

rccl = ctypes.CDLL("librccl.so")


class UniqueId(ctypes.Structure):
    _fields_ = (("bytes", ctypes.c_ubyte * 128),)


def join_communicator():
    unique_id, communicator = UniqueId(), c_void_p()
    if dist.get_rank() == 0:
        assert rccl.ncclGetUniqueId(byref(unique_id)) == 0
    dist.broadcast(torch.frombuffer(unique_id, dtype=torch.uint8), 0)
    assert rccl.ncclCommInitRank(byref(communicator), dist.get_world_size(), unique_id, dist.get_rank()) == 0
    return communicator


def average_with_rccl(communicator, bucket):
    """It takes the place of DDP's own all-reduce, so gloo never sees a gradient."""
    gradients = hip.upload(bucket.buffer().numpy())
    pointer, count = gradients.pointer, c_size_t(gradients.size)
    assert rccl.ncclAllReduce(pointer, pointer, count, NCCL_FLOAT32, NCCL_AVG, communicator, None) == 0
    future = torch.futures.Future()
    future.set_result(torch.from_numpy(gradients.download()))
    return future


def through_workers(samples):
    """The workers are forked from a process that has the GPU and a communicator open."""
    return torch.cat(list(DataLoader(samples, 16, num_workers=2, multiprocessing_context="fork")))


hip.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("gloo")
communicator = join_communicator()
model, inputs, targets = ddp_mlp.make_replica(torch.device("cpu"))
model.register_comm_hook(communicator, average_with_rccl)
problems = ddp_mlp.train(model, through_workers(inputs), targets, ddp_mlp.steps_from_environment())
assert rccl.ncclCommDestroy(communicator) == 0
ddp_mlp.conclude(problems)
