"""Writes copies of dense.onnx into model/, each of which looks for its weight in another place."""

from pathlib import Path

import onnx

model = onnx.load("dense.onnx")
weight = model.graph.initializer[0]
data = b"odd" + weight.raw_data
for path in ("weights.bin", "model/weights.bin"):
    Path(path).write_bytes(data)
Path("model/short.bin").write_bytes(data[:-1])
Path("model/link.bin").symlink_to("../weights.bin")

weight.ClearField("raw_data")
weight.data_location = onnx.TensorProto.EXTERNAL
weight.external_data.add(key="offset", value="3")
location = weight.external_data.add(key="location")
places = {
    "beside": "weights.bin",
    "missing": "lost.bin",
    "above": "../weights.bin",
    "absolute": str(Path("weights.bin").resolve()),
    "linked": "link.bin",
    "short": "short.bin",
}
for name, place in places.items():
    location.value = place
    Path(f"model/{name}.onnx").write_bytes(model.SerializeToString())
