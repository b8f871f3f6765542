from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from PIL import Image

from edgekit.conversion import EXAMPLE

SEVEN = np.load(EXAMPLE / "samples/7.npy")
RUNNING_SUM = "g (float[1] x, float[1] sum) => (float[1] total) { total = Add(x, sum) }"


def test_the_top_classes_are_printed_with_labels(edgekit):
    lines = edgekit("predict example -i example/7.npy --top 2").out.splitlines()
    assert len(lines) == 4 and lines[0].startswith("logits: float32 1x10")
    assert lines[2].split()[::2] == ["7", "seven"]


@pytest.mark.parametrize("name", ["out.npz", "out.npy"])
def test_saved_outputs_are_those_of_onnx_runtime(edgekit, digits, name):
    edgekit("predict example -i image=example/7.npy -o", name)
    saved = np.load(name)
    (expected,) = onnxruntime.InferenceSession(digits).run(None, {"image": SEVEN})
    np.testing.assert_allclose(saved["logits"] if name == "out.npz" else saved, expected, atol=1e-4)


def test_a_folder_is_streamed_into_a_folder_or_one_archive(edgekit):
    document = edgekit("predict example -i example -o results --json").json
    assert [each["outputs"][0]["top"][0][0]["index"] for each in document["predictions"]] == list(range(10))
    assert [np.load(f"results/{digit}.npz")["logits"].argmax() for digit in range(10)] == list(range(10))
    edgekit("predict example -i example/3.npy example/4.npy -o both.npz")
    assert {name: array.argmax() for name, array in np.load("both.npz").items()} == {"3/logits": 3, "4/logits": 4}


@pytest.mark.parametrize("output", ["results", "results.npz"])
def test_a_bad_file_in_a_folder_is_named_and_leaves_no_output(edgekit, output):
    Path("in").mkdir()
    for name, array in {"a": SEVEN, "b": SEVEN.astype(np.uint8), "c": SEVEN}.items():
        np.save(f"in/{name}.npy", array)
    assert "b.npy: input 'image' is uint8" in edgekit("predict example -i in -o", output, status=2).err
    assert [path.name for path in Path().iterdir()] == ["in"]


def test_a_picture_gets_the_preprocessing_that_is_printed(edgekit, digits):
    picture = Image.fromarray(np.uint8(SEVEN[0, 0] * 255)).resize((32, 20))
    picture.save("seven.png")
    done = edgekit("predict example -i seven.png -o out.npy")
    pixels = np.float32(picture.resize((8, 8), Image.Resampling.BICUBIC))[None, None] / 255
    (expected,) = onnxruntime.InferenceSession(digits).run(None, {"image": pixels})
    np.testing.assert_allclose(np.load("out.npy"), expected, atol=1e-4)
    assert done.err == "preprocessing: image: resized to 8x8 (bicubic), grey, pixel / 255, float32 NCHW\n"


def test_image_input_gives_on_the_device_what_preprocessing_gives_on_the_host(edgekit):
    Image.fromarray(np.uint8(SEVEN[0, 0] * 255)).save("seven.png")
    assert "uint8" in edgekit("convert example --image-input --mean 0.1 --std 0.9 -o pixels.ekm").out
    edgekit("predict pixels.ekm -i seven.png -o device.npz")
    edgekit("predict example -i seven.png --mean 25.5 --std 229.5 -o host.npz")
    edgekit("compare device.npz host.npz --atol 1e-4")
    assert "normalises pictures itself" in edgekit("predict pixels.ekm -i seven.png --mean 1", status=2).err


def test_state_is_carried_through_a_folder_in_the_order_of_its_numbers(edgekit, write_model):
    Path("chunks").mkdir()
    for number in (1, 2, 10):
        np.save(f"chunks/chunk{number}.npy", np.float32([number]))
    np.save("start.npy", np.float32([100]))
    model = write_model("sum.onnx", RUNNING_SUM)
    document = edgekit("predict", model, "--state total=sum -i chunks -i sum=start.npy --json").json
    assert [each["outputs"][0]["values"] for each in document["predictions"]] == [[101], [103], [113]]


def test_open_dimensions_come_from_the_inputs_and_nan_is_null_in_json(edgekit, write_model):
    model = write_model("root.onnx", "g (float[length] x) => (float[length] y) { y = Sqrt(x) }")
    np.save("x.npy", [4.0, -1.0, 9.0])
    (summary,) = edgekit("predict", model, "-i x.npy --json").json["predictions"][0]["outputs"]
    assert (summary["values"], summary["not_finite"], summary["max"]) == ([2, None, 3], 1, 3)


def test_top_classes_are_not_sought_in_a_map_beside_the_scores(edgekit, write_model):
    graph = (
        "g (float[4, 3] x) => (float[4, 3] map, float[1, 3] scores) { map = Neg(x) scores = ReduceMax<axes=[0]>(x) }"
    )
    np.save("x.npy", np.arange(12.0).reshape(4, 3))
    document = edgekit("predict", write_model("two.onnx", graph), "-i x.npy --top 1 --json").json
    tops = [each.get("top") for each in document["predictions"][0]["outputs"]]
    assert tops == [None, [[{"index": 2, "label": None, "score": 11}]]]


def test_labels_of_another_model_are_refused(edgekit):
    Path("labels.txt").write_text("cat\ndog\n")
    error = edgekit("predict example -i example/7.npy --labels labels.txt", status=2).err
    assert "labels.txt has 2 lines, but 'logits' has 10 classes" in error


@pytest.mark.parametrize("device", ["local", "native"])
def test_an_index_outside_its_table_names_the_file_and_the_node(edgekit, write_model, device):
    model = write_model("m.onnx", "g (int64[2] ids) => (float[2] y) <float[3] t = {1, 2, 3}> { y = Gather(t, ids) }")
    Path("ids").mkdir()
    for name, last in (("a", 2), ("b", 5000), ("c", 0)):
        np.save(f"ids/{name}.npy", np.array([0, last]))
    done = edgekit("predict", model, "-i ids -o y.npz -d", device, status=2)
    assert "b.npy: node 'y': index 5000 is outside a table of size 3" in done.err
    assert not Path("y.npz").exists()


def test_an_overflow_of_half_is_reported_for_the_input_that_causes_it(edgekit, write_model):
    model = write_model("m.onnx", "g (float[2,2] x) => (float[2,2] y) { a = MatMul(x, x)  y = MatMul(a, x) }")
    Path("x").mkdir()
    for name, size in (("a", 1), ("b", 3000), ("c", 1)):
        np.save(f"x/{name}.npy", np.full((2, 2), size, np.float32))
    done = edgekit("predict", model, "-i x --precision fp16 --json")
    assert [len(each["warnings"]) for each in done.json["predictions"]] == [0, 1, 0]
    assert "b.npy: output 'y' holds infinity" in done.err and "65504" in done.err
