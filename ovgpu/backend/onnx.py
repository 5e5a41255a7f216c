"""Run an ONNX network on either device's arrays. The only importer of ONNX Runtime."""

import os
import warnings
from functools import cached_property
from typing import Any

import numpy as np

from ovgpu import budget
from ovgpu.backend.arrays import GPU, Array, backend_of, to_host
from ovgpu.errors import OvgpuError

_CPU, _CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
_FATAL = 4


def runtime() -> Any:
    """The ``onnxruntime`` module."""
    # Unless told before it loads, it reports on each network to Microsoft.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    try:
        import onnxruntime
    except ImportError:
        raise OvgpuError(
            "a network needs ONNX Runtime. In ovgpu's checkout: pip install '.[unet]', "
            "or '.[unet-gpu]' beside the `cuda13` extra"
        ) from None
    onnxruntime.disable_telemetry_events()
    return onnxruntime


class Network:
    """A graph from one float32 stack of planes to another. Its bytes are not trusted."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._on_cpu = self._open(_CPU, {})
        inputs, outputs = self._on_cpu.get_inputs(), self._on_cpu.get_outputs()
        if [value.type for value in (*inputs, *outputs)] != ["tensor(float)"] * 2 or not inputs:
            raise OvgpuError("the network must have one float32 input and one float32 output")
        self._input, self._output = inputs[0].name, outputs[0].name
        self.shape = tuple(n if isinstance(n, int) else None for n in inputs[0].shape)
        """Of the input; None where any size will do."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self._content,)  # Each worker opens a session of its own.

    def __call__(self, planes: Array) -> Array:
        """The outputs for a stack of inputs, on the stack's own device."""
        backend = backend_of(planes)
        if backend.is_gpu and self._on_gpu:
            return self._run_on_gpu(planes)
        # A plane at a time stays in the cache, and cannot depend on its neighbours.
        parts = [self._run_on_cpu(plane[None]) for plane in to_host(planes)]
        if any(part.shape != parts[0].shape or part.shape[:1] != (1,) for part in parts):
            raise OvgpuError("the network must give one output of a fixed size for each plane")
        return backend.xp.asarray(np.concatenate(parts))

    def _run_on_cpu(self, plane: Array) -> Array:
        return _guarded(self._on_cpu.run, None, {self._input: plane})[0]

    def _run_on_gpu(self, planes: Array) -> Array:
        xp = GPU.xp
        # cuDNN chooses its arithmetic by the batch's size, so every batch is padded to one size.
        size = self.shape[0] or max(budget.NETWORK_BATCH_VALUES // planes[0].size, 1)
        count = -(-len(planes) // size) * size
        inputs = xp.zeros((count, *planes.shape[1:]), xp.float32)
        inputs[: len(planes)] = planes
        outputs = xp.empty((count, *self.output_shape), xp.float32)
        # ONNX Runtime has a stream of its own, which it drains before a run returns.
        xp.cuda.runtime.deviceSynchronize()
        binding = self._on_gpu.io_binding()
        for start in range(0, count, size):
            for bind, name, stack in (
                (binding.bind_input, self._input, inputs),
                (binding.bind_output, self._output, outputs),
            ):
                part = stack[start : start + size]
                bind(
                    name, "cuda", xp.cuda.runtime.getDevice(), np.float32, part.shape, part.data.ptr
                )
            _guarded(self._on_gpu.run_with_iobinding, binding)
        return outputs[: len(planes)]

    @cached_property
    def output_shape(self) -> tuple[int, ...]:
        """For one plane, as found by a run: exporters often leave it open."""
        return self(np.zeros((1, *(n or 1 for n in self.shape[1:])), np.float32)).shape[1:]

    @cached_property
    def _on_gpu(self) -> Any:
        """None if ONNX Runtime cannot use the GPU."""
        if _CUDA in runtime().get_available_providers():
            runtime().preload_dlls()
            options = {
                "device_id": GPU.xp.cuda.runtime.getDevice(),
                # TF32 and timed searches would make masks differ between devices and runs.
                "use_tf32": 0,
                "cudnn_conv_algo_search": "HEURISTIC",
            }
            session = self._open(_CUDA, options)
            if _CUDA in session.get_providers():
                return session
        warnings.warn(
            "ONNX Runtime cannot use the GPU, so the network runs on the CPU. With CUDA 13, in "
            "the checkout: pip uninstall onnxruntime onnxruntime-gpu; pip install '.[unet-gpu]'",
            stacklevel=1,
        )
        return None

    def _open(self, provider: str, provider_options: dict[str, Any]) -> Any:
        options = runtime().SessionOptions()
        options.intra_op_num_threads = 1  # There is a worker for every core.
        options.log_severity_level = _FATAL
        options.add_session_config_entry("session.load_model_format", "ONNX")
        # A graph may name files that hold its weights. This folder can hold none.
        options.add_session_config_entry(
            "session.model_external_initializers_file_folder_path", os.devnull
        )
        return _guarded(
            runtime().InferenceSession,
            self._content,
            options,
            providers=[(provider, provider_options)],
            enable_fallback=False,
            read_config_from_model=False,
        )


def _guarded(function: Any, *arguments: Any, **keywords: Any) -> Any:
    try:
        return function(*arguments, **keywords)
    except MemoryError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no base class.
        cause = " ".join(str(error).split()).split(" : ", 3)[-1][:300]
        if "Failed to allocate" in str(error):
            raise MemoryError(cause) from None
        if "external data" in cause.lower():
            cause = "its weights lie in another file; export it with external_data=False"
        raise OvgpuError(f"ONNX Runtime cannot run the network ({cause})") from None
