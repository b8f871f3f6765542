"""Missing, mismatched and damaged files."""

import pickle
import subprocess
import sys

import pytest

from edgekit.conversion import convert
from edgekit.errors import ModelError
from tests.frontends.paddle.fuzzing import fuzz, seed_models
from tests.frontends.paddle.programs import normal, paddle, small_cnn, write_function


@pytest.fixture(params=[True, False], ids=["pdmodel", "json"])
def model(request, tmp_path):
    return write_function(small_cnn, [normal(1, 3, 9, 9)], tmp_path, legacy=request.param)[0]


def test_missing_weights_are_named(model):
    model.with_suffix(".pdiparams").rename(model.with_name("other.pdiparams"))
    with pytest.raises(ModelError, match=r"there is no model.pdiparams. If other.pdiparams belongs to it"):
        convert(model)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda data: data[:-3], "it is cut short"),
        (lambda data: b"", "it has 0 tensors where the program needs 10"),
        (lambda data: data + data, "it has more than the program's 10 tensors"),
        (lambda data: pickle.dumps({"weight": 1}), "a pickled training checkpoint"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "a Git LFS pointer"),
    ],
)
def test_damaged_weights_are_explained(model, change, message):
    weights = model.with_suffix(".pdiparams")
    weights.write_bytes(change(weights.read_bytes()))
    with pytest.raises(ModelError, match=message):
        convert(model)


def test_weights_of_another_model_are_refused_by_tensor(model, tmp_path):
    other, _ = write_function(lambda x: paddle.nn.Linear(2, 3)(x), [normal(1, 2)], tmp_path / "other")
    other.with_suffix(".pdiparams").replace(model.with_suffix(".pdiparams"))
    with pytest.raises(ModelError, match=r"'batch_norm2d_0.b_0' is float32 3 in it, not float32 8"):
        convert(model)


def test_weights_given_as_the_model_point_to_the_program(model):
    with pytest.raises(ModelError, match=r"the weights of a Paddle model. Give its .pdmodel or .json"):
        convert(model.with_suffix(".pdiparams"))


def test_cut_program_is_called_damaged(model):
    model.write_bytes(model.read_bytes()[:700])
    with pytest.raises(ModelError, match="damaged or cut short"):
        convert(model)


def test_hash_covers_the_weights(model):
    before, weights = convert(model).contents.source_hash, model.with_suffix(".pdiparams")
    weights.write_bytes(weights.read_bytes()[:-4] + bytes(4))
    assert convert(model).contents.source_hash != before


def test_model_converts_without_paddle_and_checking_names_the_extra(model):
    script = """if True:
        import sys
        sys.modules["paddle"] = None
        from edgekit.conversion import convert
        model = convert(sys.argv[1])
        print(model.outputs[0].shape, model.source.has_runtime)
        model.source.oracle(model.entry())"""
    result = subprocess.run([sys.executable, "-c", script, model], capture_output=True, text=True)
    assert result.stdout == "(1, 5) False\n"
    assert "pip install 'edgekit[paddle]'" in result.stderr


def test_mutated_models_convert_or_are_refused(tmp_path):
    models = seed_models(tmp_path, every=25)
    converted = [fuzz(models, seed, tmp_path / "mutant") for seed in range(400)]
    assert 40 < sum(converted) < 360  # the mutations reach the converters, and the refusals too
