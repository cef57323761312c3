"""Writes resnet18.onnx, with its class names, and cat.jpg into the current folder.

The weights are timm's (Apache 2.0), which are not published as ONNX, so the network is spelled out here to spare you
PyTorch. The photo is scikit-image's (CC0). It needs: pip install huggingface-hub safetensors scikit-image
"""

import json
from pathlib import Path

import onnx
from huggingface_hub import hf_hub_download
from onnx import helper, numpy_helper
from PIL import Image
from safetensors.numpy import load_file
from skimage import data

weights = load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors"))
imagenet = json.loads(Path(hf_hub_download("microsoft/resnet-50", "config.json")).read_bytes())["id2label"]
nodes = []


def node(op, *inputs, output=None, **attributes):
    output = output or f"{op}_{len(nodes)}"
    nodes.append(helper.make_node(op, inputs, [output], **attributes))
    return output


def convolution(x, name, norm, stride=1):
    padding = weights[f"{name}.weight"].shape[-1] // 2
    x = node("Conv", x, f"{name}.weight", strides=[stride] * 2, pads=[padding] * 4)
    statistics = [f"{norm}.{part}" for part in ("weight", "bias", "running_mean", "running_var")]
    return node("BatchNormalization", x, *statistics)


def block(x, name, stride):
    y = node("Relu", convolution(x, f"{name}.conv1", f"{name}.bn1", stride))
    y = convolution(y, f"{name}.conv2", f"{name}.bn2")
    if stride > 1:
        x = convolution(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
    return node("Relu", node("Add", y, x))


x = node("Relu", convolution("image", "conv1", "bn1", stride=2))
x = node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
for stage, stride in enumerate([1, 2, 2, 2], start=1):
    x = block(block(x, f"layer{stage}.0", stride), f"layer{stage}.1", 1)
x = node("Flatten", node("GlobalAveragePool", x))
node("Softmax", node("Gemm", x, "fc.weight", "fc.bias", transB=1), output="probabilities")

graph = helper.make_graph(
    nodes,
    "resnet18",
    [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])],
    [helper.make_tensor_value_info("probabilities", onnx.TensorProto.FLOAT, ["batch", 1000])],
    [numpy_helper.from_array(array, name) for name, array in weights.items() if array.ndim],
)
model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
helper.set_model_props(model, {"id2label": json.dumps(imagenet)})
onnx.save(model, "resnet18.onnx")
Image.fromarray(data.chelsea()).save("cat.jpg", quality=95)
