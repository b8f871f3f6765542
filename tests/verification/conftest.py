import pytest

from edgekit.conversion import convert
from tests.verification.networks import RESIDUAL, RESIDUAL_WEIGHTS, write


@pytest.fixture(scope="session")
def residual(tmp_path_factory):
    return convert(write(tmp_path_factory.mktemp("residual") / "residual.onnx", RESIDUAL, **RESIDUAL_WEIGHTS))
