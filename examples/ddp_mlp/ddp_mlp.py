"""Trains a small MLP with PyTorch's DistributedDataParallel, one process for each GPU, over RCCL.

    morgana run --profile mi350x --gpus-per-node 2 -- torchrun --standalone --nproc_per_node=2 ddp_mlp.py

DDP_STEPS (50) is the number of optimizer steps. The model, the data and the checks are those of main.hip.
"""

import os
import sys
from itertools import pairwise

REMEDY = """install the `torch` wheel that is built for ROCm and for this GPU (MI350X is gfx950):
    pip install --index-url INDEX_URL "torch[device-gfx950]" numpy
  docs/pytorch.md says where to find INDEX_URL, and how `make demo-torch` builds PyTorch instead"""

try:
    import torch
    import torch.distributed as dist
    from torch.nn.parallel import DistributedDataParallel
except ModuleNotFoundError as error:
    sys.exit(f"ddp_mlp: {error}\n  {REMEDY}")

WIDTHS = (32, 64, 64, 1)
BATCH = 64
LEARNING_RATE = 1e-2


class Random:
    """A linear congruential generator, so that every version of PyTorch gives the same data."""

    def __init__(self, seed: int) -> None:
        self.state = seed

    def next(self) -> float:
        self.state = (self.state * 6364136223846793005 + 1442695040888963407) % 2**64
        return (self.state >> 40) / 2**23 - 1

    def uniform(self, *shape: int) -> torch.Tensor:
        """Values in [-1, 1)."""
        return torch.tensor([self.next() for _ in range(torch.Size(shape).numel())]).view(shape)


def make_model(random: Random) -> torch.nn.Module:
    layers = []
    for inputs, outputs in pairwise(WIDTHS):
        linear = torch.nn.Linear(inputs, outputs)
        with torch.no_grad():
            linear.weight.copy_(random.uniform(inputs, outputs).T / inputs**0.5)
            linear.bias.copy_(random.uniform(outputs) / inputs**0.5)
        layers += [linear, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


def make_batch(random: Random) -> tuple[torch.Tensor, torch.Tensor]:
    """The function to learn is the same on every rank, and not linear."""
    x = random.uniform(BATCH, WIDTHS[0])
    return x, (x[:, 0] * x[:, 1] + x[:, 2].abs() - 2 * x[:, 3]).unsqueeze(1)


def make_replica(device: torch.device) -> tuple[DistributedDataParallel, torch.Tensor, torch.Tensor]:
    """Each rank draws its own data and its own parameters. DDP's broadcast makes the replicas equal."""
    random = Random(dist.get_rank() + 1)
    model = DistributedDataParallel(make_model(random).to(device))
    inputs, targets = make_batch(random)
    return model, inputs.to(device), targets.to(device)


def gather(values: torch.Tensor) -> list[torch.Tensor]:
    of_each_rank = [torch.empty_like(values) for _ in range(dist.get_world_size())]
    dist.all_gather(of_each_rank, values)
    return of_each_rank


def problems(model: torch.nn.Module, first_and_last_loss: torch.Tensor) -> list[str]:
    losses = gather(first_and_last_loss)
    parameters = gather(torch.cat([parameter.detach().flatten() for parameter in model.parameters()]))
    found = []
    for rank, (first, last) in enumerate(losses):
        if not last < first:
            found.append(f"the loss of rank {rank} did not fall")
        if not torch.equal(parameters[rank], parameters[0]):
            found.append(f"the parameters of rank {rank} differ from rank 0's")
    return found


def train(
    model: DistributedDataParallel, inputs: torch.Tensor, targets: torch.Tensor, steps: int
) -> list[str]:
    """Prints this rank's losses, and returns what is wrong on any rank."""

    def loss() -> torch.Tensor:
        return torch.nn.functional.mse_loss(model(inputs), targets)

    optimizer = torch.optim.Adam(model.parameters(), LEARNING_RATE)
    with torch.no_grad():
        first = loss()
    for _ in range(steps):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()
    with torch.no_grad():
        last = loss()
    say(
        f"rank {dist.get_rank()} of {dist.get_world_size()}: "
        f"first loss {first.item():.6e}, last loss {last.item():.6e} after {steps} steps"
    )
    return problems(model, torch.stack([first, last]))


def say(line: str) -> None:
    """In one write, because torchrun's ranks share their output."""
    print(f"{line}\n", end="", flush=True)


def conclude(found: list[str]) -> None:
    rank = dist.get_rank()
    dist.destroy_process_group()
    if rank == 0 and found:
        sys.exit("\n".join(f"ddp_mlp: {problem}" for problem in found))
    if rank == 0:
        say("ddp_mlp_ok")


def steps_from_environment() -> int:
    text = os.environ.get("DDP_STEPS", "50")
    if not text.isdecimal() or int(text) < 1:
        sys.exit(f"ddp_mlp: DDP_STEPS is '{text}', not a positive number")
    return int(text)


def select_gpu() -> torch.device:
    if not torch.version.hip:
        sys.exit(f"ddp_mlp: PyTorch {torch.__version__} is not built for ROCm\n  {REMEDY}")
    if not torch.cuda.is_available():
        sys.exit(
            "ddp_mlp: PyTorch finds no GPU\n  start it with `morgana run`; if you did, try `morgana doctor`"
        )
    if "LOCAL_RANK" not in os.environ:
        sys.exit("ddp_mlp: LOCAL_RANK is not set\n  start it with torchrun, or with `morgana run`")
    # A scheduler may show each rank all GPUs of its node, or only its own.
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    torch.cuda.set_device(device)
    return device


def main() -> None:
    steps, device = steps_from_environment(), select_gpu()
    dist.init_process_group("nccl", device_id=device)
    conclude(train(*make_replica(device), steps))


if __name__ == "__main__":
    main()
