"""ONNX's backend interface (`onnx.backend.base.Backend`). Each model runs by way of a written ORT file."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, defs, helper, numpy_helper
from onnx.backend.base import Backend, BackendRep, namedtupledict

from ortlet import InferenceSession, SessionOptions
from ortlet.errors import InvalidArgument, Unsupported
from ortlet_full.converter.pipeline import convert, convert_to_bytes
from ortlet_full.onnx_io import Source

__all__ = ["is_compatible", "prepare", "run_model", "run_node", "supports_device"]


class PreparedModel(BackendRep):
    def __init__(self, session: InferenceSession) -> None:
        self.session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes inputs in the model's order, by name, or one alone. Outputs can be indexed by position or by name."""
        if not isinstance(inputs, Mapping):
            names = [entry.name for entry in self.session.get_inputs()]
            values = inputs if isinstance(inputs, list | tuple) else [inputs]
            if len(values) != len(names):
                raise InvalidArgument(f"{len(values)} inputs are given, but the model takes {names}")
            inputs = dict(zip(names, values))
        results = self.session.run(None, {name: _plain(value) for name, value in inputs.items()})
        return namedtupledict("Outputs", [entry.name for entry in self.session.get_outputs()])(*results)


class OrtletBackend(Backend):
    """Keyword arguments that `convert` knows go to it. ONNX's test runner passes others, such as its tolerances."""

    @classmethod
    def supports_device(cls, device: str | None) -> bool:
        return (device or "CPU").partition(":")[0].upper() == "CPU"

    @classmethod
    def is_compatible(cls, model: ModelProto, device: str | None = "CPU", **kwargs: Any) -> bool:
        try:
            convert_to_bytes(model, **_conversion_options(kwargs))
        except Unsupported:
            return False
        return cls.supports_device(device)

    @classmethod
    def prepare(cls, model: Source | InferenceSession, device: str | None = "CPU", **kwargs: Any) -> PreparedModel:
        if not cls.supports_device(device):
            raise Unsupported(f"ortlet runs on the CPU only, not on {device!r}")
        if isinstance(model, InferenceSession):
            return PreparedModel(model)
        options = SessionOptions()
        options.add_session_config_entry("session.use_memory_mapped_ort_model", "0")  # the file is about to go
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.ort")
            convert(model, path, **_conversion_options(kwargs))
            return PreparedModel(InferenceSession(path, options))

    @classmethod
    def run_node(
        cls, node: NodeProto, inputs: Any, device: str = "CPU", outputs_info: Any = None, **kwargs: Any
    ) -> tuple[Any, ...]:
        """The node is read at `opset_version`, or else at the newest opset. The types of its outputs are inferred."""
        names = [name for name in node.input if name]
        feeds = dict(inputs) if isinstance(inputs, Mapping) else dict(zip(names, inputs))
        arrays = {name: np.asarray(_plain(value)) for name, value in feeds.items()}
        graph = helper.make_graph(
            [node],
            node.op_type,
            [
                helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape)
                for name, array in arrays.items()
            ],
            [helper.make_empty_tensor_value_info(name) for name in node.output if name],
        )
        is_known = defs.has(node.op_type, node.domain)
        newest = defs.get_schema(node.op_type, domain=node.domain).since_version if is_known else 1
        opset = helper.make_opsetid(node.domain, kwargs.get("opset_version", newest))
        return cls.run_model(helper.make_model(graph, opset_imports=[opset]), arrays, device, **kwargs)


def _conversion_options(given: Mapping[str, Any]) -> dict[str, Any]:
    return {name: given[name] for name in ("style", "level", "disabled_optimizers", "input_shapes") if name in given}


def _plain(value: Any) -> Any:
    """ONNX's test cases give some inputs as messages."""
    if isinstance(value, TensorProto):
        return numpy_helper.to_array(value)
    return [_plain(element) for element in value] if isinstance(value, list) else value


is_compatible = OrtletBackend.is_compatible
prepare = OrtletBackend.prepare
run_model = OrtletBackend.run_model
run_node = OrtletBackend.run_node
supports_device = OrtletBackend.supports_device
