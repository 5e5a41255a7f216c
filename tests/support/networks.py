"""ONNX networks small enough to work out by hand, and a stand-in for the CUDA provider."""

from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np

from ovgpu.backend.onnx import runtime
from tests.support.needs import missing
from tests.support.strict_array import StrictArray


def need_networks():
    if not all(map(find_spec, ("onnx", "onnxruntime", "torch"))):
        missing("the `unet-train` extra is not installed")


def graph(*steps, shape=("planes", 1, 32, 32), dtype="FLOAT", outputs=1):
    """A chain of steps, each an operator with optional constant and attributes."""
    import onnx
    from onnx import helper, numpy_helper

    nodes, weights = [], []
    for k, (operator, *rest) in enumerate(steps):
        attributes = rest.pop() if rest and isinstance(rest[-1], dict) else {}
        weights += [numpy_helper.from_array(np.float32(value), f"w{k}") for value in rest]
        inputs = [f"x{k}", *[f"w{k}"] * len(rest)]
        nodes.append(helper.make_node(operator, inputs, [f"x{k + 1}"], **attributes))
    kind = getattr(onnx.TensorProto, dtype)
    first = [helper.make_tensor_value_info("x0", kind, shape)]
    last = [helper.make_tensor_value_info(n.output[0], kind, None) for n in nodes[-outputs:]]
    domains = [helper.make_opsetid(domain, 17) for domain in {n.domain for n in nodes}]
    chain = helper.make_graph(nodes, "chain", first, last, weights)
    return helper.make_model(chain, opset_imports=domains, ir_version=8)


def darker_than(level, *before, **keywords):
    """Calls lesion whatever is darker than this grey value."""
    steps = ("Sub", level / 255), ("Mul", -100), ("Sigmoid",)
    return graph(*before, *steps, **keywords).SerializeToString()


def install_cuda_provider(monkeypatch, gpu):
    """Let ONNX Runtime's real I/O binding work on the stand-in's memory, as if that were a GPU's.

    Gives a list that fills with the shapes that are bound.
    """
    ort, bound = runtime(), []

    class Session(ort.InferenceSession):
        def __init__(self, content, options, *, providers, **keywords):
            super().__init__(content, options, providers=["CPUExecutionProvider"], **keywords)
            self.get_providers = lambda: [name for name, _ in providers]

    def on_host(bind):
        def bind_on_host(self, name, device, number, dtype, shape, pointer):
            assert device == "cuda"
            bound.append(shape)
            bind(self, name, "cpu", number, dtype, shape, pointer)

        return bind_on_host

    def memory(array):
        assert array.host.flags.c_contiguous
        return SimpleNamespace(ptr=array.host.ctypes.data)

    monkeypatch.setattr(ort, "InferenceSession", Session)
    monkeypatch.setattr(ort, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(ort, "preload_dlls", lambda: None)
    for name in ("bind_input", "bind_output"):
        monkeypatch.setattr(ort.IOBinding, name, on_host(getattr(ort.IOBinding, name)))
    monkeypatch.setattr(StrictArray, "data", property(memory), raising=False)
    monkeypatch.setattr(gpu.xp.cuda.runtime, "getDevice", lambda: 0, raising=False)
    return bound
