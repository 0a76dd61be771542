"""Mistakes with tensors of the caching allocator. Tests find each line by its comment."""

import sys

import torch
import torch.distributed as dist


class ForeignMemory:
    """What a library's kernel would be given: an address and a length that nothing checks."""

    def __init__(self, address, count):
        self.__cuda_array_interface__ = {
            "data": (address, False),
            "shape": (count,),
            "typestr": "<f4",
            "version": 2,
        }


def view(address, count):
    return torch.as_tensor(ForeignMemory(address, count), device="cuda")


def memory():
    values = torch.ones(1024, device="cuda")  # overrun: allocation
    neighbour = torch.ones(1024, device="cuda")
    view(values.data_ptr(), 1025).add_(1)  # overrun: launch

    stale = view(neighbour.data_ptr(), 1024)
    del neighbour  # stale: release
    stale.mul_(2)  # stale: launch

    sums = torch.empty(1024, device="cuda")  # unwritten: allocation
    assert sums.data_ptr() == stale.data_ptr()
    sums += values  # unwritten: launch

    torch.empty(1024, device="cuda").cumsum(0)  # unwritten on one line

    weights = torch.ones(1025, device="cuda", requires_grad=True)
    (weights * 2).backward(view(values.data_ptr(), 1025))  # backward: launch
    torch.cuda.synchronize()


def fault():
    values = torch.ones(1024, device="cuda")
    view(values.data_ptr(), 1 << 30)[-1:].add_(1)  # fault: launch
    torch.cuda.synchronize()


def collectives():
    dist.init_process_group("nccl")
    torch.cuda.set_device(dist.get_rank())
    values = torch.ones(1000, device="cuda")
    if dist.get_rank() == 0:
        dist.all_reduce(values)  # first rank
    else:
        dist.all_reduce(values, dist.ReduceOp.MAX)  # second rank
    torch.cuda.synchronize()
    dist.destroy_process_group()


globals()[sys.argv[1]]()
