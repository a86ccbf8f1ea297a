"""Compiles models whose text has all that means something in C, OpenCL, DOT, XML, JSON or a depfile."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
from onnx import helper

ODD = "\"'<a>&{}%s%n$(x)#;:|*?[é] @NAME@"  # a file's name may hold these
TEXT = ODD + "*/ \x01\n#error escaped\r#error escaped\n??/\\"


def output(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def check(model):
    """Clinker itself has Clang check the OpenCL."""
    folder = tempfile.mkdtemp(dir=".")
    output("clinker", "compile", model, "-o", folder)
    (header,), (source,) = (list(Path(folder).glob(pattern)) for pattern in ("*.h", "*.cpp"))
    strict = ["-fsyntax-only", "-Wall", "-Werror", "-trigraphs", "-I", sys.argv[1]]
    output("clang", "-std=c99", *strict, "-include", header, "-x", "c", os.devnull)
    output("clang++", "-std=c++20", *strict, source)
    assert json.loads(output("clinker", "explain", model, "--json"))["launches"] >= 1
    ElementTree.fromstring(output("clinker", "explain", model, "--graphml"))
    ElementTree.fromstring(output("dot", "-Tsvg", input=output("clinker", "explain", model, "--dot")))


def write_onnx(path):
    x, y = (letter + ODD + "*/ ??/\\" for letter in "xy")  # the importer refuses a line end in these
    w, size = TEXT + "w", TEXT + "N"
    given, result = ([helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [size, 2])] for name in (x, y))
    weight = onnx.numpy_helper.from_array(np.float32([1, 2]), w)
    node = helper.make_node("Add", [x, w], [y], TEXT, TEXT)
    onnx.save(helper.make_model(helper.make_graph([node], TEXT, given, result, [weight], TEXT), doc_string=TEXT), path)


def check_depfile(folder):
    """Ninja reads back the path of an imported file."""
    library = Path(folder, "library.clk").absolute()
    library.parent.mkdir()
    library.write_text("const one = 1")
    Path("user.clk").write_text('import "library.clk"\ngraph f(x: f32[2]) -> (y) { y = x + one }')
    command = 'clinker compile user.clk -I "$$FOLDER" --module $out --depfile d'
    Path("build.ninja").write_text(f"rule r\n command = {command}\n depfile = d\n deps = gcc\nbuild module: r\n")
    output("ninja", env=os.environ | {"FOLDER": folder})
    assert f"    {library}" in output("ninja", "-t", "deps").decode().splitlines()


library = Path(f"a{ODD}.clk")
library.write_text(f"""# {ODD} */ ??/
fn pick(x, i) {{  # \\
  assert(x.shape[0] > 1, {json.dumps(ODD + "*/ ??/", ensure_ascii=False)})
  return x[i] * 2  # {ODD} */ \x01 \\
}}""")
source = Path(ODD.replace('"', "") + ".clk")  # no #include can name a file with a quote
source.write_text(f"""import {json.dumps(str(library), ensure_ascii=False)}
graph f(x: f32[N], i: i32[2]) -> (y) {{ y = pick(x, i) + 1 }}""")
check(source)
write_onnx("names.onnx")
check("names.onnx")
output("clinker", "import", "names.onnx", "-o", "imported")
check("imported/names.clk")
check_depfile("a b#c$d:e%f(é)")
