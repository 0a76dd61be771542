"""Small models, and their training, for the tests that hold PyTorch on GPUs against PyTorch on the CPU."""

import torch
from torch import nn
from torch.nn import functional

VOCABULARY = 50


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


def integers(limit, *shape, seed=0):
    return torch.randint(limit, shape, generator=torch.Generator().manual_seed(seed))


def transformer():
    torch.manual_seed(1)
    layers = [nn.TransformerEncoderLayer(32, 4, 64, 0, "gelu", batch_first=True) for _ in range(2)]
    return nn.Sequential(nn.Embedding(VOCABULARY, 32), *layers, nn.Linear(32, VOCABULARY))


def text(seed=0):
    """Tokens, each with the one that the model should answer."""
    tokens = integers(VOCABULARY, 4, 16, seed=seed)
    return tokens, (tokens * 7 + 3) % VOCABULARY


def convolutional_net():
    torch.manual_seed(1)
    features = (
        nn.Conv2d(3, 8, 3, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 8, 3),
    )
    return nn.Sequential(*features, nn.Tanh(), nn.AvgPool2d(2), nn.Flatten(), nn.Linear(32, 10))


def images():
    return normal(8, 3, 14, 14), integers(10, 8)


def train(model, batch, device, steps=5, dtype=None):
    """Returns the loss at each step. `dtype` is that of autocast."""
    inputs, targets = (part.to(device) for part in batch)
    optimizer, losses = torch.optim.SGD(model.parameters(), 0.1, momentum=0.9), []
    for _ in range(steps):
        optimizer.zero_grad()
        with torch.autocast(inputs.device.type, dtype, enabled=dtype is not None):
            loss = functional.cross_entropy(model(inputs).flatten(0, -2), targets.flatten())
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)
