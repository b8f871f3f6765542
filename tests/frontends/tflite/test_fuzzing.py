"""Damaged files."""

from tests.frontends.tflite.fuzzing import fuzz, seed_models


def test_mutated_models_convert_or_are_refused(tmp_path):
    models = seed_models(tmp_path, every=10)
    converted = [fuzz(models, seed, tmp_path / "mutant") for seed in range(300)]
    assert 30 < sum(converted) < 270  # the mutations reach the converters, and the refusals too
