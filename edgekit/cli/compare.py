"""`edgekit compare`."""

from typing import Any

from edgekit.api.compare import CompareReport, compare
from edgekit.cli.printing import show, verdict


def run(**options: Any) -> CompareReport:
    report = compare(**options)
    for output in report.outputs:
        if (found := output.comparison) is None:
            show(verdict(False, f"{output.name or 'the unnamed array'}: {output.problem}"))
        elif found.passed:
            within = f"rtol {found.rtol:g}, atol {found.atol:g}"
            show(verdict(True, f"{output.name}: largest error {found.max_abs_error:.3g} ({within})"))
        else:
            show(verdict(False, output.name))
            show(str(found), indent=2)
    return report
