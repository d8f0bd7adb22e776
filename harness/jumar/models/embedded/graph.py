"""Build an 8-bit onnxruntime graph from a Llama-style checkpoint, with numpy and onnx alone."""

import json
from pathlib import Path
from typing import Any, BinaryIO

import ml_dtypes  # noqa: F401  Teaches numpy the checkpoint's bfloat16.
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper
from safetensors import safe_open

BLOCK = 32
MICROSOFT = "com.microsoft"


def build_graph(checkpoint: Path, folder: Path) -> None:
    """Write `model.onnx` and `weights.bin` into `folder`.

    Inputs: `tokens`, `length` (cached plus new), `last` (`length` - 1), `keep` (minus the number of
    final positions to return logits for) and a `past.N` cache per key and value, updated in place.
    """
    config = json.loads((checkpoint / "config.json").read_text())
    with safe_open(checkpoint / "model.safetensors", "np") as source, (folder / "weights.bin").open("wb") as sink:
        graph = _Builder(config, source, sink).model()
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), folder / "model.onnx")


class _Builder:
    def __init__(self, config: dict[str, Any], source: Any, sink: BinaryIO) -> None:
        self.config, self.source, self.sink = config, source, sink
        self.head_size = config["hidden_size"] // config["num_attention_heads"]
        self.nodes: list[onnx.NodeProto] = []
        self.tensors: list[TensorProto] = []

    def model(self) -> onnx.GraphProto:
        layers = self.config["num_hidden_layers"]
        table = self.constant(self.source.get_tensor("model.embed_tokens.weight"))
        hidden = self.node("Cast", self.node("Gather", table, "tokens"), to=TensorProto.FLOAT)
        rotary = self.rotary()
        for layer in range(layers):
            hidden = self.node("Add", hidden, self.attention(hidden, layer, rotary))
            hidden = self.node("Add", hidden, self.feed_forward(hidden, f"model.layers.{layer}"))
        end, axis = (self.node("Constant", value_ints=[value]) for value in (2**31, 1))
        hidden = self.norm(self.node("Slice", hidden, "keep", end, axis), "model.norm")
        self.nodes.append(helper.make_node("Identity", [self.linear(hidden, "model.embed_tokens")], ["logits"]))

        declare = helper.make_tensor_value_info
        cache = [1, self.config["num_key_value_heads"], "capacity", self.head_size]
        inputs = [
            declare("tokens", TensorProto.INT64, [1, "new"]),
            declare("length", TensorProto.INT32, []),
            declare("last", TensorProto.INT32, [1]),
            declare("keep", TensorProto.INT64, [1]),
            *(declare(f"past.{n}", TensorProto.FLOAT, cache) for n in range(2 * layers)),
        ]
        outputs = [
            declare("logits", TensorProto.FLOAT, [1, "kept", self.config["vocab_size"]]),
            *(declare(f"present.{n}", TensorProto.FLOAT, cache) for n in range(2 * layers)),
        ]
        return helper.make_graph(self.nodes, "embedded", inputs, outputs, self.tensors)

    def attention(self, hidden: str, layer: int, rotary: list[str]) -> str:
        name, key, value = f"model.layers.{layer}", 2 * layer, 2 * layer + 1
        normed = self.norm(hidden, f"{name}.input_layernorm")
        packed = self.linear(normed, *(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        self.nodes.append(
            helper.make_node(
                "GroupQueryAttention",
                [packed, "", "", f"past.{key}", f"past.{value}", "last", "length", *rotary],
                [f"attended.{layer}", f"present.{key}", f"present.{value}"],
                domain=MICROSOFT,
                num_heads=self.config["num_attention_heads"],
                kv_num_heads=self.config["num_key_value_heads"],
                do_rotary=1,
            )
        )
        return self.linear(f"attended.{layer}", f"{name}.self_attn.o_proj")

    def feed_forward(self, hidden: str, name: str) -> str:
        normed = self.norm(hidden, f"{name}.post_attention_layernorm")
        gate = self.linear(normed, f"{name}.mlp.gate_proj")
        gate = self.node("Mul", gate, self.node("Sigmoid", gate))
        return self.linear(self.node("Mul", gate, self.linear(normed, f"{name}.mlp.up_proj")), f"{name}.mlp.down_proj")

    def rotary(self) -> list[str]:
        speeds = self.config["rope_theta"] ** -(np.arange(0, self.head_size, 2) / self.head_size)
        angles = np.outer(np.arange(self.config["max_position_embeddings"]), speeds)
        return [self.constant(wave(angles).astype(np.float32)) for wave in (np.cos, np.sin)]

    def norm(self, hidden: str, name: str) -> str:
        scale = self.constant(self.weight(name))
        return self.node("SimplifiedLayerNormalization", hidden, scale, epsilon=self.config["rms_norm_eps"])

    def linear(self, hidden: str, *names: str) -> str:
        weight = np.concatenate([self.weight(name) for name in names])
        rows, columns = weight.shape
        blocks = weight.reshape(rows, -1, BLOCK)
        scales = np.maximum(np.abs(blocks).max(axis=2, keepdims=True) / 127, np.float32(1e-12))
        stored = self.constant((np.rint(blocks / scales) + 128).astype(np.uint8)), self.constant(scales[..., 0])
        layout = {"K": columns, "N": rows, "bits": 8, "block_size": BLOCK, "accuracy_level": 4}
        return self.node("MatMulNBits", hidden, *stored, domain=MICROSOFT, **layout)

    def weight(self, name: str) -> NDArray[np.float32]:
        return np.asarray(self.source.get_tensor(f"{name}.weight"), dtype=np.float32)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"value.{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, array: NDArray[Any]) -> str:
        """Stream a tensor to the weights file, so that the whole model is never in memory."""
        tensor = TensorProto(
            name=f"weight.{len(self.tensors)}",
            data_type=helper.np_dtype_to_tensor_dtype(array.dtype),
            dims=array.shape,
            data_location=TensorProto.EXTERNAL,
        )
        for key, value in (("location", "weights.bin"), ("offset", self.sink.tell()), ("length", array.nbytes)):
            tensor.external_data.add(key=key, value=str(value))
        self.sink.write(array.tobytes())
        self.tensors.append(tensor)
        return tensor.name
