"""A driver that cannot build more than a few kernels at once."""

import struct

import numpy as np
import onnxruntime
import pytest

import edgekit
from edgekit import modelfile
from edgekit.conversion import EXAMPLE
from edgekit.devices import binaries, local_programs, open_device
from edgekit.modelfile import StoredPlan
from edgekit.plan import Program, split_binaries
from tests.devices.plans import assert_works, running_total
from tests.fake_driver import POCL, fake_driver
from tests.runner.library import Model
from tests.runner.samples import ADD, HOLLOW, RAMP, adding, file_of

IDLE = tuple((f"idle{index}", f"kernel void idle{index}(void) {{}}\n") for index in range(4))
FIVE_KERNELS = adding(programs=(Program("", (*IDLE[:3], ("add", ADD), IDLE[3])),))


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEKIT_CACHE", str(tmp_path / "cache"))


def test_the_library_builds_in_halves_and_starts_from_them_the_next_time(tmp_path, capfd):
    def builds_from_source(folder, **settings):
        driver = fake_driver(tmp_path / folder, noise=True, max_kernels=2, **settings)
        with Model(file_of(FIVE_KERNELS), opencl_library=driver, cache_folder=tmp_path / "binaries") as model:
            np.testing.assert_array_equal(model.predict(RAMP, None)[0], 2 * RAMP)
        return capfd.readouterr().out.count("clCreateProgramWithSource")

    assert builds_from_source("first") == len([5, 2, 3, 1, 2])
    assert builds_from_source("second") == 0
    assert builds_from_source("rejecting", fault="fail", at="clCreateProgramWithBinary") == len([2, 1, 2])


@pytest.mark.parametrize("parts", [[(5, 99)], [(0, 0), (5, 0)], [(2, 0), (2, 0)], [(2**64 - 1, 0), (6, 0)], []])
def test_a_split_binary_that_does_not_cover_its_program_is_passed_over(tmp_path, parts):
    binary = b"\x89EKSPLIT" + b"".join(struct.pack("<QQ", *part) for part in parts)
    assert split_binaries.parts_of(binary, 5) == [(5, b"")]
    file = file_of(StoredPlan(FIVE_KERNELS, HOLLOW.key, (binary,), HOLLOW.name))
    with Model(file, opencl_library=fake_driver(tmp_path)) as model:
        assert model.info.programs_compiled == 1
        np.testing.assert_array_equal(model.predict(RAMP, None)[0], 2 * RAMP)


def test_an_export_holds_the_parts_and_an_app_compiles_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("EDGEKIT_OPENCL_LIBRARY", str(fake_driver(tmp_path, real=POCL, max_kernels=3)))
    edgekit.export("example", tmp_path / "app.ekm", "native")
    stored = modelfile.read(tmp_path / "app.ekm").entries[0].plans[0]
    assert split_binaries.is_split(stored.binaries[0])
    image = np.load(EXAMPLE / "samples" / "7.npy")
    (expected,) = onnxruntime.InferenceSession(EXAMPLE / "digits.onnx").run(None, {"image": image})
    with Model(tmp_path / "app.ekm") as model:
        assert model.info.programs_compiled == 0
        np.testing.assert_allclose(model.predict(image)[0], expected, atol=1e-4)


def test_local_splits_too_and_shares_the_cache_with_the_runner(monkeypatch):
    plan, sources, real = running_total(), [], local_programs.cl.Program

    def refusing(context, source, *binary):
        sources.extend([] if binary else [source])
        too_large = not binary and source.count("kernel void") > 1
        return real(context, "#error too many kernels" if too_large else source, *binary)

    monkeypatch.setattr(local_programs.cl, "Program", refusing)
    for name, compiled in (("local", 1), ("local", 0), ("native", 0)):
        with open_device(name) as device, device.load(plan, keep=True) as session:
            assert_works(session)
            assert session.programs_compiled == compiled
    assert [source.count("kernel void") for source in sources] == [2, 1, 1]
    assert len(list(binaries.folder().iterdir())) == 1


def test_a_driver_that_compiles_only_when_a_kernel_is_created_gets_halves_too(tmp_path):
    driver = fake_driver(tmp_path, fault="fail", at="clCreateKernel", once=True)
    with Model(file_of(FIVE_KERNELS), opencl_library=driver) as model:
        np.testing.assert_array_equal(model.predict(RAMP, None)[0], 2 * RAMP)
