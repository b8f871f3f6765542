"""Writes the files that every later version must read, into tests/modelfile/golden/NAME.

    python -m scripts.write_golden [NAME]

Run it for a release that adds to the schema or to the IR. NAME defaults to the version.
It never replaces a folder.
"""

import json
import os
import re
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

from edgekit import __version__, modelfile, reference
from edgekit.conversion import convert
from edgekit.deployment import export, tuning_store
from edgekit.ir import Array
from edgekit.plan import Schedule
from runner.build import ROOT
from tests.frontends.tflite.signatures import save_signatures, turns
from tests.modelfile.every_operator import INPUTS, every_operator
from tests.runner.samples import HOLLOW, adding, file_of, for_hollow

# The weights have 288 bytes, just more than an exported graph keeps.
NETWORK = """<ir_version: 9, opset_import: ["": 17]>
net (float[1,3,6,6] x, float[1,8] total, float gain) => (float[1,8] sum) {
  c = Conv<pads=[0,1,0,1]>(x, w, b)
  a = Relu(c)
  p = GlobalAveragePool(a)
  f = Flatten(p)
  g = Mul(f, gain)
  sum = Add(g, total)
}"""


def write_arrays(path: Path, arrays: Mapping[str, Array]) -> None:
    """Flat, one on a line. Six digits, which tests compare to five."""

    def line(name: str, array: Array) -> str:
        values = [float(f"{each:.6g}") if isinstance(each, float) else each for each in array.ravel().tolist()]
        return f"{json.dumps(name)}: {json.dumps(values)}"

    path.write_text("{" + ",\n ".join(line(*item) for item in arrays.items()) + "}\n")


def write_schema(folder: Path) -> None:
    bare = re.sub(r"//.*", "", (ROOT / "edgekit" / "modelfile" / "model.fbs").read_text())
    (folder / "model.fbs").write_text(" ".join(bare.split()).replace("} ", "}\n") + "\n")


def write_operators(folder: Path) -> None:
    graph = every_operator()
    modelfile.write(folder / "operators.ekm", modelfile.ModelFile((modelfile.Entry("", graph),)))
    write_arrays(folder / "operators.json", {**INPUTS, **reference.run(graph, INPUTS)})


def write_network(folder: Path) -> None:
    random = np.random.default_rng(0)
    w, b, x = (random.normal(size=shape).round(2).astype(np.float32) for shape in ((8, 3, 1, 3), (8,), (1, 3, 6, 6)))
    source, gain = onnx.parser.parse_model(NETWORK), np.array(2, np.float32)
    source.graph.initializer.extend([onnx.numpy_helper.from_array(w, "w"), onnx.numpy_helper.from_array(b, "b")])
    onnx.save(source, folder / "net.onnx")
    feeds = {"x": x, "total": np.zeros((1, 8), np.float32), "gain": gain}
    (first_sum,) = onnxruntime.InferenceSession(folder / "net.onnx").run(None, feeds)
    write_arrays(folder / "net.json", {"x": x, "sum": first_sum})
    model = convert(folder / "net.onnx", constants={"gain": gain}, state={"sum": "total"})
    model.save(folder / "converted.ekm")
    export(model, folder / "exported.ekm", targets=["adreno"])


def write_signatures(folder: Path) -> None:
    """Three signatures that share a variable, and LiteRT's results as they take turns."""
    kinds = ("add", "read", "write")
    with tempfile.TemporaryDirectory() as scratch:
        source = save_signatures(Path(scratch), *kinds)
        export(convert(source), folder / "signatures.ekm")
        steps = [{"entry": kind, "x": feed["x"].tolist(), "y": y.tolist()} for kind, feed, y in turns(source, kinds, 2)]
    (folder / "signatures.json").write_text("[" + ",\n ".join(map(json.dumps, steps)) + "]\n")


def write_tuning(folder: Path) -> None:
    schedules = {"a task": Schedule("direct", (4, 2), (8, 4, 1), "image"), "another": Schedule("split")}
    tuning_store.record(HOLLOW, schedules)
    tuning_store.export_file(folder / "tuning.json")


def main() -> None:
    name = sys.argv[1] if sys.argv[1:] else __version__
    folder = ROOT / "tests" / "modelfile" / "golden" / name
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as cache:
        os.environ["EDGEKIT_CACHE"] = cache  # so that nobody's own tuning gets into the files
        for write in (write_schema, write_operators, write_network, write_signatures, write_tuning):
            write(folder)
    (folder / "binaries.ekm").write_bytes(file_of(adding(), for_hollow(adding())))


if __name__ == "__main__":
    main()
