"""Trains with 2-way tensor and 2-way pipeline parallelism, and data parallelism over the rest of the ranks.
The losses are held against those of one process on the CPU. The last rank prints them."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.pipelining import PipelineStage, ScheduleGPipe
from torch.distributed.tensor import DTensor
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.nn.functional import mse_loss
from torch.testing import assert_close

STAGES, SHARDS, MICROBATCHES = 2, 2, 2
WIDTH, ROWS, STEPS, RATE = 16, 8, 3, 0.2
REPLICAS = int(os.environ["WORLD_SIZE"]) // (STAGES * SHARDS)
GPU = torch.device("cuda", int(os.environ["LOCAL_RANK"]))


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)

    def forward(self, x):
        return x + self.down(self.up(x).relu())


def make_problem():
    torch.manual_seed(0)
    inputs = torch.randn(REPLICAS, ROWS, WIDTH)
    return nn.Sequential(*(Block() for _ in range(STAGES))), inputs, inputs.flip(-1).abs()


def local(tensor):
    return tensor.to_local() if isinstance(tensor, DTensor) else tensor


@torch.no_grad()
def descend(model, rate):
    for parameter in model.parameters():
        local(parameter).sub_(local(parameter.grad), alpha=rate)
    model.zero_grad()


def train_alone():
    model, inputs, targets = make_problem()
    for _ in range(STEPS):
        loss = mse_loss(model(inputs), targets)
        loss.backward()
        descend(model, RATE)
        yield loss.item()


def train_together(mesh):
    """Only the last stage has losses."""
    model, inputs, targets = make_problem()
    index, replica = mesh.get_local_rank("pipeline"), mesh.get_local_rank("data")
    plan = {"up": ColwiseParallel(), "down": RowwiseParallel()}
    block = parallelize_module(model[index].to(GPU), mesh["tensor"], plan)
    stage = PipelineStage(block, index, STAGES, GPU, group=mesh.get_group("pipeline"))
    # Sums, since versions of PyTorch differ in whether they average over microbatches.
    options = {"scale_grads": False} if torch.__version__ >= (2, 7) else {}
    schedule = ScheduleGPipe(stage, MICROBATCHES, loss_fn=mse_loss, **options)
    for _ in range(STEPS):
        losses = []
        if index == 0:
            schedule.step(inputs[replica].to(GPU))
        else:
            schedule.step(target=targets[replica].to(GPU), losses=losses)
        for parameter in block.parameters():
            dist.all_reduce(local(parameter.grad), group=mesh.get_group("data"))
        descend(block, RATE / (MICROBATCHES * REPLICAS))
        if losses:
            total = sum(losses).detach()
            dist.all_reduce(total, group=mesh.get_group("data"))
            yield total.item() / (MICROBATCHES * REPLICAS)


torch.cuda.set_device(GPU)
dist.init_process_group("nccl")
names = ("data", "pipeline", "tensor")
losses = list(train_together(init_device_mesh(GPU.type, (REPLICAS, STAGES, SHARDS), mesh_dim_names=names)))
if losses:
    expected = list(train_alone())
    assert_close(losses, expected, rtol=1e-4, atol=0)
    if dist.get_rank() == dist.get_world_size() - 1:
        print(f"losses {losses} match {expected}")
dist.destroy_process_group()
