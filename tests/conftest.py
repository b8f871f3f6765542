"""Fixtures for every test."""

import os
import signal

import pytest

# Some tests press Ctrl-C, which a shell has its background jobs ignore.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Keeps tests out of the user's cache, and away from any adb server unless they name a device."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EDGEKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("EDGEKIT_DEVICE", os.environ.get("EDGEKIT_TEST_DEVICE", "local"))
        yield


@pytest.fixture(scope="session")
def local_device(isolated_environment):
    """This computer's OpenCL device. EDGEKIT_TEST_DEVICE picks another, such as `local:1`."""
    from edgekit.devices import open_device

    with open_device(os.environ["EDGEKIT_DEVICE"]) as device:
        yield device


@pytest.fixture(scope="session")
def fetch_model():
    from tests.models import fetch_or_skip

    return fetch_or_skip
