"""A conformance run for an OpenCL driver, and the test of every kernel. It needs no model."""

from edgekit.conformance.running import Failure, Result, run

__all__ = ["Failure", "Result", "run"]
