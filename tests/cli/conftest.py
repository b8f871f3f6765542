import json
from dataclasses import dataclass

import onnx
import pytest

from edgekit import cli
from edgekit.conversion import EXAMPLE


@dataclass(frozen=True)
class Done:
    status: int
    out: str
    err: str

    @property
    def json(self):
        def refuse(constant):
            raise AssertionError(f"{constant} is not JSON")

        return json.loads(self.out, parse_constant=refuse)


@pytest.fixture
def edgekit(capsys, tmp_path, monkeypatch):
    """Runs a command in this process, in an empty folder. Text is split at spaces, and paths are not."""
    monkeypatch.chdir(tmp_path)

    def run(*parts, status=0):
        words = [word for part in parts for word in (part.split() if isinstance(part, str) else [str(part)])]
        done = Done(cli.run(words), *capsys.readouterr())
        assert done.status == status, done.out + done.err
        assert "Traceback" not in done.err or "-v" in words
        return done

    return run


@pytest.fixture
def digits():
    return EXAMPLE / "digits.onnx"


@pytest.fixture
def write_model(tmp_path):
    """Saves a graph in ONNX's text form."""

    def write(name, graph):
        onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), tmp_path / name)
        return tmp_path / name

    return write
