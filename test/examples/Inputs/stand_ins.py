"""Small networks with the interfaces of ResNet-18 and MiniLM, and what the examples must print with them."""

from pathlib import Path

import numpy as np
import onnx

random = np.random.default_rng(0)


def save(name, text, **weights):
    model = onnx.parser.parse_model('<ir_version: 9, opset_import: ["" : 17]>' + text)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(value, key) for key, value in weights.items())
    onnx.save(model, f"{name}.onnx")


def classifier():
    """The image is of one colour, apart from the edges that the crop drops."""
    w = random.standard_normal((3, 1000), np.float32)
    nodes = "pooled = GlobalAveragePool(image) flat = Flatten(pooled) logits = MatMul(flat, w)"
    save("resnet18", f"net (float[batch, 3, 224, 224] image) => (float[batch, 1000] logits) {{ {nodes} }}", w=w)
    Path("labels.txt").write_text("".join(f"class {number}\n" for number in range(1000)))
    image = np.zeros((300, 400, 3), np.uint8)
    image[7:-8, 57:-58] = colour = (250, 20, 140)
    Path("image.ppm").write_bytes(b"P6 400 300 255\n" + image.tobytes())
    scores = np.exp((np.divide(colour, 255) - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225) @ w)
    lines = [f"{100 * scores[number] / scores.sum():7.1f}%  class {number}\n" for number in np.argsort(-scores)[:5]]
    Path("classes.expected").write_text("image.ppm\n" + "".join(lines))


def encoder():
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "cafe", "play", "##ing", "##s", "!"]
    Path("vocab.txt").write_text("".join(f"{piece}\n" for piece in pieces))
    table = random.standard_normal((len(pieces), 16), np.float32)
    inputs = "int64[b, l] input_ids, int64[b, l] attention_mask, int64[b, l] token_type_ids"
    save("minilm", f"net ({inputs}) => (float[b, l, 16] states) {{ states = Gather(table, input_ids) }}", table=table)
    sentences = {"playing": [5, 6], "Cafés!": [4, 7, 8], "playx play plays cafe": [1, 5, 5, 7, 4]}
    sums = [table[[2, *tokens, 3]].sum(0) for tokens in sentences.values()]
    units = np.array([each / np.linalg.norm(each) for each in sums])
    lines = [f"{cosine:6.3f}  {text}\n" for cosine, text in zip(units @ units[0], sentences, strict=True)]
    Path("similarities.expected").write_text("".join(lines[1:]), encoding="utf-8")


classifier()
encoder()
