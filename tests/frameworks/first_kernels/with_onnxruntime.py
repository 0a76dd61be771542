"""ONNX Runtime runs a dense layer with its ROCm provider alone."""

import numpy as np
import onnxruntime
from onnx import parser

MODEL = """
<ir_version: 9, opset_import: ["": 17]>
layer (float[16, 32] x, float[32, 8] w) => (float[16, 8] y) {
    product = MatMul(x, w)
    y = Relu(product)
}
"""

options = onnxruntime.SessionOptions()
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
model = parser.parse_model(MODEL).SerializeToString()
session = onnxruntime.InferenceSession(model, options, ["ROCMExecutionProvider"])
assert session.get_providers()[0] == "ROCMExecutionProvider"
random = np.random.default_rng(0)
x, w = (random.integers(-9, 9, shape).astype(np.float32) for shape in [(16, 32), (32, 8)])
np.testing.assert_array_equal(session.run(None, {"x": x, "w": w})[0], np.maximum(x @ w, 0))
