"""PyTorch on two GPUs against PyTorch on the CPU. With unittest, it needs nothing else installed."""

import copy
import unittest

import torch
from torch import nn
from torch.nn import functional
from torch.testing import assert_close
from torch.utils.data import DataLoader, TensorDataset

GPU, OTHER_GPU = torch.device("cuda:0"), torch.device("cuda:1")
MIB = 1 << 20


def normal(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(sum(shape)))


class Devices(unittest.TestCase):
    def test_count(self):
        self.assertEqual(torch.cuda.device_count(), 2)

    def test_copy_between_gpus(self):
        x = normal(1000)
        assert_close((x.to(GPU).to(OTHER_GPU) + 1).cpu(), x + 1)

    def test_streams(self):
        x, side = normal(MIB).pin_memory(), torch.cuda.Stream()
        with torch.cuda.stream(side):
            doubled = 2 * x.to(GPU, non_blocking=True)
        torch.cuda.current_stream().wait_stream(side)
        assert_close((doubled + 1).cpu(), 2 * x + 1)

    def test_graph(self):
        counter, graph = torch.zeros(100, device=GPU).add_(1), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            counter.add_(1)
        graph.replay()
        graph.replay()
        self.assertEqual(counter.tolist(), [3] * 100)


class Memory(unittest.TestCase):
    def test_the_cache_holds_memory_until_it_is_emptied(self):
        before = torch.cuda.mem_get_info()[0]
        torch.empty(1024 * MIB, dtype=torch.uint8, device=GPU)
        self.assertLessEqual(torch.cuda.mem_get_info()[0], before - 1024 * MIB)
        torch.cuda.empty_cache()
        self.assertGreater(torch.cuda.mem_get_info()[0], before - 512 * MIB)

    def test_running_out_is_survived(self):
        with self.assertRaises(torch.cuda.OutOfMemoryError):
            torch.empty(2 * torch.cuda.mem_get_info()[1], dtype=torch.uint8, device=GPU)
        self.assertEqual(torch.ones(10, device=GPU).sum().item(), 10)


class Operators(unittest.TestCase):
    def compare(self, function, *inputs, tolerance=1e-4):
        result = function(*(values.to(GPU) for values in inputs))
        assert_close(result, function(*inputs), rtol=tolerance, atol=tolerance, check_device=False)

    def test_elementwise(self):
        self.compare(lambda x: (functional.gelu(x) * x.exp(), x.T + x[:, 0]), normal(100, 333))

    def test_reductions(self):
        self.compare(lambda x: (x.sum(0), x.var(1), x.argmax(), x.cumsum(1)), normal(100, 333))

    def test_sort_and_index(self):
        self.compare(lambda x: (x.sort().values, x.topk(5).values, x[x > 0]), normal(10_000))

    def test_normalization(self):
        self.compare(lambda x: (x.softmax(1), functional.layer_norm(x, [333])), normal(100, 333))

    def test_matmul(self):
        for dtype, tolerance in (torch.float32, 1e-4), (torch.float16, 1e-2), (torch.bfloat16, 5e-2):
            with self.subTest(dtype):
                self.compare(
                    torch.matmul, normal(96, 64).to(dtype), normal(64, 80).to(dtype), tolerance=tolerance
                )

    def test_convolution(self):
        self.compare(functional.conv2d, normal(2, 3, 16, 16), normal(4, 3, 3, 3))

    def test_attention(self):
        qkv = normal(3, 1, 2, 64, 64).bfloat16()
        self.compare(functional.scaled_dot_product_attention, *qkv, tolerance=5e-2)

    def test_fft(self):
        self.compare(torch.fft.rfft, normal(4, 256))


class Training(unittest.TestCase):
    def test_an_epoch_with_workers_forked_after_the_gpu_is_open(self):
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
        assert_close(on_gpu.state_dict(), on_cpu.state_dict(), rtol=1e-4, atol=1e-4, check_device=False)


if __name__ == "__main__":
    unittest.main()
