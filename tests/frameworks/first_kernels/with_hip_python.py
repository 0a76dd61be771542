"""hip-python compiles a kernel with hiprtc and launches it."""

import numpy as np
from hip import hip, hiprtc

SOURCE = b'extern "C" __global__ void square(float *x) { x[threadIdx.x] *= x[threadIdx.x]; }'


def check(result):
    status, *values = result
    assert int(status) == 0, status
    return values[0] if values else None


properties = check(hip.hipGetDeviceProperties(0))
program = check(hiprtc.hiprtcCreateProgram(SOURCE, b"square", 0, [], []))
check(hiprtc.hiprtcCompileProgram(program, 1, [f"--offload-arch={properties.gcnArchName}".encode()]))
code = bytearray(check(hiprtc.hiprtcGetCodeSize(program)))
check(hiprtc.hiprtcGetCode(program, code))
square = check(hip.hipModuleGetFunction(check(hip.hipModuleLoadData(code)), b"square"))

x = np.arange(256, dtype=np.float32)
on_gpu, result = check(hip.hipMalloc(x.nbytes)), np.empty_like(x)
check(hip.hipMemcpy(on_gpu, x, x.nbytes, hip.hipMemcpyKind.hipMemcpyHostToDevice))
check(hip.hipModuleLaunchKernel(square, 1, 1, 1, x.size, 1, 1, 0, None, None, (on_gpu,)))
check(hip.hipMemcpy(result, on_gpu, x.nbytes, hip.hipMemcpyKind.hipMemcpyDeviceToHost))
np.testing.assert_array_equal(result, x * x)
