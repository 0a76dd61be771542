"""Under torchrun, trains a transformer with DDP and with FSDP, and holds the losses against one
process's on the CPU. Rank 0 prints the name of each case that passed on all ranks."""

import os

import torch
import torch.distributed as dist
from torch.distributed.fsdp import FullyShardedDataParallel, MixedPrecision, fully_shard
from torch.nn.parallel import DistributedDataParallel
from torch.testing import assert_close
from torch_models import text, train, transformer

GPU = torch.device("cuda", int(os.environ["LOCAL_RANK"]))


def trains_as_on_cpu(model, tolerance=1e-4, dtype=None):
    batches = [text(rank) for rank in range(dist.get_world_size())]
    losses = train(model, batches[dist.get_rank()], GPU, dtype=dtype).float()
    dist.all_reduce(losses, dist.ReduceOp.AVG)
    expected = train(transformer(), map(torch.cat, zip(*batches, strict=True)), "cpu")
    assert_close(losses.cpu(), expected, rtol=tolerance, atol=0)


def ddp_with_bf16_autocast():
    trains_as_on_cpu(DistributedDataParallel(transformer().to(GPU)), 1e-2, torch.bfloat16)


def fsdp():
    trains_as_on_cpu(FullyShardedDataParallel(transformer(), device_id=GPU))


def fsdp_in_bf16():
    precision = MixedPrecision(torch.bfloat16, torch.bfloat16)
    trains_as_on_cpu(FullyShardedDataParallel(transformer(), device_id=GPU, mixed_precision=precision), 3e-2)


def fsdp2():
    model = transformer().to(GPU)
    for module in (*model[1:3], model):
        fully_shard(module)
    trains_as_on_cpu(model)


def all_reduce_in_a_graph():
    values, graph = torch.ones(1000, device=GPU), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        dist.all_reduce(values)
    graph.replay()
    graph.replay()
    assert values.tolist() == [dist.get_world_size() ** 2] * 1000


def group_of_the_last_rank():
    last = dist.get_world_size() - 1
    group, values = dist.new_group([last]), torch.ones(10, device=GPU)
    if dist.get_rank() == last:
        dist.all_reduce(values, group=group)
    assert values.tolist() == [1] * 10


torch.cuda.set_device(GPU)
dist.init_process_group("nccl", device_id=GPU)
for case in ddp_with_bf16_autocast, fsdp, fsdp_in_bf16, fsdp2, all_reduce_in_a_graph, group_of_the_last_rank:
    case()
    dist.barrier()
    if dist.get_rank() == 0:
        print(case.__name__, "ok", flush=True)
dist.destroy_process_group()
