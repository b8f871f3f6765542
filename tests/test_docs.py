"""Runs the `console` and `python` blocks of each page, in order, in one scratch folder and on `local`.

A command follows `$ `, and must exit with 0 unless its line ends in `# exits with N`.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from edgekit.devices.adb.server import Server
from edgekit.frontends.onnx.table import CONVERTERS

ROOT = Path(__file__).parents[1]
PAGES = [page for pattern in ("README.md", "docs/*.md") for page in sorted(ROOT.glob(pattern))]
BLOCK = re.compile(r"^```(console|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)", re.MULTILINE)
NEEDS_ADB = re.compile(r"(^|\s)adb\s|\s(-d|--device)[ =](?!local|native)|edgekit (devices|doctor)(?!.* (-d|--device) )")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@mock.patch.dict(CONVERTERS)  # one page adds an operator
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setattr(Server, "_connection", lambda _: pytest.fail("a python block may not use adb"))
    text, names = page.read_text(encoding="utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        if block[1] == "python":
            exec(compile("\n" * text.count("\n", 0, block.start(2)) + block[2], page, "exec"), names)
            continue
        for command in COMMAND.findall(block[2]):
            assert not NEEDS_ADB.search(command), f"this needs adb, so it belongs in an sh block: {command}"
            status = re.search(r"# exits with (\d+)$", command)
            done = subprocess.run(["bash", "-o", "pipefail", "-c", command], capture_output=True, text=True)
            assert done.returncode == (int(status[1]) if status else 0), f"$ {command}\n{done.stdout}{done.stderr}"


USES_EXPM1 = """
import edgekit, onnx
from edgekit.frontends.onnx.table import converts

converts("org.example.Expm1")(lambda graph, x: graph.unary("expm1", x))
header = '<ir_version: 10, opset_import: ["" : 20, "org.example" : 1]>'
onnx.save(onnx.parser.parse_model(header + "g (float[1] x) => (float[1] y) { y = org.example.Expm1(x) }"), "m.onnx")
model = edgekit.convert("m.onnx")
model.save("m.ekm")
assert edgekit.verify("m.ekm", "local").passed
with edgekit.deploy(model, "local") as predictor:
    print(predictor.predict([1e-9])["y"][0])
"""


@pytest.mark.skipif(not shutil.which("git"), reason="needs git, to apply a patch")
def test_the_patch_that_adds_a_function_works(tmp_path):
    for folder in ("edgekit", "cl_kernels"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    (patch,) = re.findall(r"```diff\n(.*?)```", (ROOT / "docs/extending.md").read_text(encoding="utf-8"), re.DOTALL)
    subprocess.run(["git", "apply", "--unidiff-zero"], input=patch, text=True, cwd=tmp_path, check=True)
    printed = subprocess.check_output([sys.executable, "-c", USES_EXPM1], cwd=tmp_path)
    assert float(printed) == pytest.approx(1e-9, rel=1e-6)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_of_a_page_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!\w+:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []
