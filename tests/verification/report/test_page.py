import html
import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from edgekit.errors import DeviceError
from edgekit.numerics import compare
from edgekit.verification.report.page import heat_map, histogram
from edgekit.verification.report.results import Fault, LayerResult, OutputResult, Report, Result
from edgekit.verification.tolerance import FLOAT

NAME = """<script>document.title = "ran"</script>'"><img src=x onerror=alert(1)> [bold]{{ 7 * 7 }}"""

PROBE = """<iframe src="report.html"></iframe><pre></pre><script>
onload = () => {
  const page = frames[0].document, all = selector => [...page.querySelectorAll(selector)];
  document.querySelector("pre").textContent = JSON.stringify({
    title: page.title, scripts: all("script").length, verdicts: all("h2 .verdict").map(x => x.textContent),
    nodes: all("tr.bad .nodes").map(x => x.textContent), images: all("img").map(x => x.naturalWidth),
    dots: all(".chart circle").map(x => x.getBoundingClientRect().top), bars: all(".histogram rect").length,
    fetched: frames[0].performance.getEntriesByType("resource").length,
  });
};
</script>"""


def output(shape, errors):
    expected = np.ones(shape, np.float32)
    actual = expected.copy()
    actual.flat[: len(errors)] += np.float32(errors)
    return OutputResult(NAME, False, 0.5, compare(actual, expected), actual, expected)


@pytest.fixture
def report():
    errors = [(1e-7, None), (0.5, "kernel"), (0.0, None)]
    layers = tuple(
        LayerResult(i, (NAME,), "conv", "float32 1x4", 1, x, np.inf, kind) for i, (x, kind) in enumerate(errors)
    )
    failed = Result(
        NAME, "main", "onnxruntime", "fp32", 0, tolerance=FLOAT, outputs=(output((1, 2, 16, 24), [0.5]),),
        layers=layers, fault=Fault("kernel", NAME, (NAME,), 1, "conv"),
    )  # fmt: skip
    lost = Result("phone", "main", "onnxruntime", "fp32", 0, error=DeviceError(NAME))
    return Report(NAME, (failed, lost), (NAME,))


def test_a_browser_draws_the_report_and_keeps_names_as_text(report, tmp_path):
    browser = shutil.which("chromium")
    if not browser:
        assert not os.environ.get("CI"), "CI must install chromium"
        pytest.skip("needs chromium")
    report.save_html(tmp_path / "report.html")
    (tmp_path / "probe.html").write_text(PROBE)
    flags = ["--headless", "--no-sandbox", "--disable-gpu", "--allow-file-access-from-files", "--dump-dom"]
    offline = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command = [browser, *flags, *offline, f"--user-data-dir={tmp_path / 'profile'}", (tmp_path / "probe.html").as_uri()]
    dumped = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    seen = json.loads(html.unescape(re.search("<pre>(.*?)</pre>", dumped)[1]))
    assert (seen["title"], seen["nodes"], seen["scripts"], seen["fetched"]) == (f"FAIL: {NAME}", [NAME], 0, 0)
    assert (seen["verdicts"], seen["images"], seen["bars"]) == (["FAIL", "ERROR"], [24], 12)
    small, large, none = seen["dots"]
    assert large < small < none


def test_names_stay_text_in_a_terminal_and_json_stays_strict(report):
    assert NAME in str(report)
    assert "\x1b" not in str(Report("\x1b[2J", report.results))
    assert (
        json.loads(json.dumps(report.to_json(), allow_nan=False))["results"][0]["layers"][0]["cumulative_error"] is None
    )


def test_the_histogram_counts_every_element_once():
    counts = {label: count for label, count in histogram(output((10,), [0.5, 0.2, 3e-4, np.nan, 1e6])) if count}
    assert counts == {"0": 5, "1e-4": 1, "1e-1": 2, "1e0": 1, "NaN": 1}


@pytest.mark.parametrize(("shape", "is_image"), [((1, 32, 20, 3), True), ((1, 1, 9, 700), True), ((1, 1000), False)])
def test_only_image_like_outputs_get_a_heat_map(shape, is_image):
    assert (heat_map(output(shape, [1.0])) is not None) == is_image
