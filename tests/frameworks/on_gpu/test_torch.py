"""PyTorch on two GPUs against the CPU. The tests named `library` or `sort` have no code for gfx950."""

import copy

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset
from torch_models import convolutional_net, images, integers, normal, text, train, transformer

GPU, OTHER_GPU = torch.device("cuda:0"), torch.device("cuda:1")
MIB = 1 << 20


def assert_near(actual, expected, tolerance=1e-4):
    assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_device=False)


def compare(function, *inputs, tolerance=1e-4):
    assert_near(function(*(values.to(GPU) for values in inputs)), function(*inputs), tolerance)


def test_copy_between_gpus():
    assert torch.cuda.device_count() == 2
    x = normal(1000)
    assert_close((x.to(GPU).to(OTHER_GPU) + 1).cpu(), x + 1)


def test_streams():
    x, side = normal(MIB).pin_memory(), torch.cuda.Stream()
    with torch.cuda.stream(side):
        doubled = 2 * x.to(GPU, non_blocking=True)
    torch.cuda.current_stream().wait_stream(side)
    assert_close((doubled + 1).cpu(), 2 * x + 1)


def test_the_cache_holds_memory_until_it_is_emptied():
    before = torch.cuda.mem_get_info()[0]
    torch.empty(1024 * MIB, dtype=torch.uint8, device=GPU)
    assert torch.cuda.mem_get_info()[0] <= before - 1024 * MIB
    torch.cuda.empty_cache()
    assert torch.cuda.mem_get_info()[0] > before - 512 * MIB


def test_running_out_of_memory_is_survived():
    with pytest.raises(torch.cuda.OutOfMemoryError):
        torch.empty(2 * torch.cuda.mem_get_info()[1], dtype=torch.uint8, device=GPU)
    assert torch.ones(10, device=GPU).sum().item() == 10


def test_elementwise():
    compare(lambda x: (functional.gelu(x) * x.exp(), x.T + x[:, 0]), normal(100, 333))


def test_reductions():
    compare(lambda x: (x.sum(0), x.var(1), x.argmax(), x.cumsum(1), x[x > 0]), normal(100, 333))


def test_sort():
    compare(lambda x: (x.sort().values, x.topk(5).values), normal(10_000))


def test_mode_and_embedding_bag_sort_too():
    compare(
        lambda x: x.mode().values, integers(3, 4, 11).float().sort().values.index_fill(1, torch.arange(6), 7)
    )

    def bag(weights, indices):
        weights = weights.clone().requires_grad_()
        sums = functional.embedding_bag(indices, weights)
        sums.sum().backward()
        return sums, weights.grad

    compare(bag, normal(10, 8), integers(10, 3, 4))


def test_normalization():
    compare(lambda x: (x.softmax(1), functional.layer_norm(x, [333])), normal(100, 333))


@pytest.mark.parametrize(
    ("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.float16, 1e-2), (torch.bfloat16, 5e-2)]
)
def test_matmul(dtype, tolerance):
    compare(torch.matmul, normal(96, 64).to(dtype), normal(64, 80).to(dtype), tolerance=tolerance)
    compare(torch.matmul, normal(3, 33, 17).to(dtype), normal(3, 17, 20).to(dtype), tolerance=tolerance)
    compare(torch.matmul, normal(33, 17).to(dtype), normal(17).to(dtype), tolerance=tolerance)


def test_attention():
    compare(functional.scaled_dot_product_attention, *normal(3, 1, 2, 64, 64).bfloat16(), tolerance=5e-2)


def test_fft_library():
    compare(lambda x: torch.view_as_real(torch.fft.rfft(x)), normal(4, 256))


def test_an_epoch_with_workers_forked_after_the_gpu_is_open():
    torch.manual_seed(1)
    on_cpu = nn.Sequential(nn.Linear(32, 64), nn.Tanh(), nn.Linear(64, 1))
    on_gpu = copy.deepcopy(on_cpu).to(GPU)
    data = TensorDataset(normal(256, 32), normal(256, 1))
    for model, device in (on_cpu, "cpu"), (on_gpu, GPU):
        optimizer = torch.optim.SGD(model.parameters(), 0.05, momentum=0.9)
        for x, y in DataLoader(data, 32, num_workers=2, pin_memory=True, multiprocessing_context="fork"):
            optimizer.zero_grad()
            functional.mse_loss(model(x.to(device)), y.to(device)).backward()
            optimizer.step()
    assert_near(on_gpu.state_dict(), on_cpu.state_dict())


@pytest.mark.parametrize(("dtype", "tolerance"), [(None, 1e-4), (torch.bfloat16, 1e-2)], ids=["fp32", "bf16"])
def test_a_transformer_trains_under_autocast(dtype, tolerance):
    losses = train(transformer().to(GPU), text(), GPU, dtype=dtype)
    assert_near(losses, train(transformer(), text(), "cpu"), tolerance)
    assert losses[-1] < 0.9 * losses[0]


def test_a_convolutional_net_trains_with_the_miopen_library():
    assert torch.backends.cudnn.is_available()
    assert_near(
        train(convolutional_net().to(GPU), images(), GPU), train(convolutional_net(), images(), "cpu"), 1e-3
    )


def test_a_training_step_is_replayed_from_a_graph():
    def step(weights, x):
        weights -= 0.01 * x.T @ (x @ weights).tanh()

    x, on_cpu, graph = normal(32, 16), normal(16, 16), torch.cuda.CUDAGraph()
    x_on_gpu, on_gpu = x.to(GPU), on_cpu.to(GPU)
    step(on_gpu.clone(), x_on_gpu)  # The BLAS must start outside a capture.
    with torch.cuda.graph(graph):
        step(on_gpu, x_on_gpu)
    for _ in range(3):
        graph.replay()
        step(on_cpu, x)
    assert_near(on_gpu, on_cpu)


def test_compile_with_the_triton_library():
    def function(x, y):
        return functional.layer_norm(functional.gelu(x) + y, [96]).softmax(1)

    from torch._inductor import metrics

    x, y = normal(40, 96), normal(96)
    assert_near(torch.compile(function)(x.to(GPU), y.to(GPU)), function(x, y))
    assert metrics.generated_kernel_count > 0


def test_distilgpt2_library():
    from transformers import AutoModelForCausalLM, AutoTokenizer

    name = "distilbert/distilgpt2"
    tokens = AutoTokenizer.from_pretrained(name)(
        "The quick brown fox jumps over the", return_tensors="pt"
    ).input_ids
    model = AutoModelForCausalLM.from_pretrained(name)

    def generate(device):
        sequence, logits = tokens.to(device), []
        for _ in range(4):
            with torch.no_grad():
                logits.append(model.to(device)(sequence).logits[:, -1])
            sequence = torch.cat([sequence, logits[-1].argmax(1, keepdim=True)], 1)
        return sequence.tolist(), torch.cat(logits)

    expected, expected_logits = generate("cpu")
    sequence, logits = generate(GPU)
    assert sequence == expected
    assert_near(logits, expected_logits)
