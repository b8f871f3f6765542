"""Checks a model on devices against its reference, and names the layer when they differ."""

from edgekit.verification.auto.calibration import Calibration, calibrate
from edgekit.verification.generation import generate_inputs
from edgekit.verification.report.results import Report, Result
from edgekit.verification.report.text import render, render_calibration
from edgekit.verification.workflow import verify

__all__ = ["Calibration", "Report", "Result", "calibrate", "generate_inputs", "render", "render_calibration", "verify"]
