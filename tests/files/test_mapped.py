import mmap

import numpy as np
import onnx
import psutil
import pytest

from edgekit.conversion import convert
from edgekit.deployment import deploy
from edgekit.files import mapped
from edgekit.frontends.weight_pool import WeightPool
from tests.deployment.networks import parse

SIZE = 2**25


def mapped_bytes():
    return psutil.Process().memory_info().shared


def test_released_pages_leave_the_process_and_come_back_unchanged():
    spill = mapped.SpillFile(0)
    odd, ones = spill.add(np.arange(5, dtype=np.uint8)), spill.add(np.ones(SIZE, np.uint8))
    del spill
    assert ones.ctypes.data % 64 == 0 and ones.sum() == SIZE
    before = mapped_bytes()
    mapped.release_pages(ones.view(np.float32).reshape(64, -1).T)
    assert before - mapped_bytes() > 0.9 * SIZE
    assert ones.sum() == SIZE and odd.tolist() == [0, 1, 2, 3, 4]


def test_memory_that_no_file_backs_is_left_alone():
    private = mmap.mmap(-1, mmap.PAGESIZE, flags=mmap.MAP_PRIVATE)
    private[:] = b"x" * mmap.PAGESIZE
    for contents in (memoryview(private).toreadonly(), b"x", np.ones(3), None):
        mapped.release_pages(contents)
    assert private[:] == b"x" * mmap.PAGESIZE


@pytest.mark.parametrize("has_room", [True, False])
def test_a_large_models_weights_are_mapped_and_outlive_its_source(tmp_path, monkeypatch, local_device, has_room):
    monkeypatch.setattr(f"{WeightPool.__module__}.MOST_UNMAPPED_BYTES", 0)
    monkeypatch.setattr(mapped, "SPILL_FILE_BYTES", 300_000)
    random = np.random.default_rng(0)
    x, a, b = (random.standard_normal(shape, np.float32) for shape in ((1, 256), (256, 256), (256, 256)))
    source = parse("net (float[1, 256] x) => (float[1, 256] y) { n = Neg(b) h = MatMul(x, a) y = MatMul(h, n) }")
    source.graph.initializer.extend([onnx.numpy_helper.from_array(a, "a"), onnx.numpy_helper.from_array(b, "b")])
    onnx.save(source, path := tmp_path / "net.onnx")
    with monkeypatch.context() as patch:
        patch.setattr("tempfile.tempdir", str(tmp_path if has_room else tmp_path / "missing"))
        model = convert(path)
    path.write_bytes(bytes(path.stat().st_size))
    weights = [value.data for value in model.entry().graph.values if value.data is not None and value.size > 256]
    assert [is_mapped(each) for each in weights] == [has_room] * 2
    with deploy(model, local_device) as deployed:
        np.testing.assert_allclose(deployed.predict(x)["y"], x @ a @ -b, atol=1e-2)


def is_mapped(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return array is not None
