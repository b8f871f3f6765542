import pytest

from edgekit.conversion import convert
from edgekit.devices.local import LocalDevice
from tests.verification.networks import RESIDUAL, RESIDUAL_WEIGHTS, write


@pytest.fixture(autouse=True)
def no_kept_binaries(monkeypatch):
    """Asking PoCL for a program's binary takes longer than building it."""
    load = LocalDevice.load
    monkeypatch.setattr(LocalDevice, "load", lambda device, plan, keep=False: load(device, plan))


@pytest.fixture(scope="session")
def residual(tmp_path_factory):
    return convert(write(tmp_path_factory.mktemp("residual") / "residual.onnx", RESIDUAL, **RESIDUAL_WEIGHTS))
