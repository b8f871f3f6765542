"""An attribute that edgekit does not know may change the result, so it is refused."""

import json

import numpy as np
import pytest

from edgekit.conversion import convert
from edgekit.errors import UnsupportedModelError
from tests.frontends.paddle.programs import (
    case,
    check_against_paddle,
    edited,
    normal,
    paddle,
    write_case,
    write_function,
)

BOOLEAN = 6


def with_flag(folder, suffix, name, value):
    paths, _ = write_case(case("relu", X=normal(2, 3)), folder)
    path = next(each for each in paths if each.suffix == suffix)
    if suffix == ".pdmodel":
        with edited(path) as operations:
            next(each for each in operations if each.type == "relu").attrs.add(name=name, type=BOOLEAN, b=value)
        return path
    document = json.loads(path.read_text())
    relu = next(each for each in document["program"]["regions"][0]["blocks"][0]["ops"] if each["#"] == "1.relu")
    relu["A"].append({"N": name, "AT": {"#": "0.a_bool", "D": value}})
    path.write_text(json.dumps(document))
    return path


@pytest.mark.parametrize("suffix", [".pdmodel", ".json"])
class TestInBothForms:
    @pytest.mark.parametrize("name", ["leaky", "momentum"], ids=["unknown", "harmless_on_another_operator"])
    def test_an_unknown_attribute_is_refused_by_node(self, tmp_path, suffix, name):
        with pytest.raises(UnsupportedModelError, match=f"relu .* its attribute '{name}' is not supported"):
            convert(with_flag(tmp_path, suffix, name, True))

    def test_a_fusion_is_refused_only_when_it_is_on(self, tmp_path, suffix):
        assert convert(with_flag(tmp_path, suffix, "fuse_residual_connection", False)).entry().graph.nodes
        with pytest.raises(UnsupportedModelError, match="'fuse_residual_connection' is supported only as False"):
            convert(with_flag(tmp_path, suffix, "fuse_residual_connection", True))

    def test_a_choice_of_kernel_is_ignored(self, tmp_path, suffix):
        assert convert(with_flag(tmp_path, suffix, "use_cudnn", True)).entry().graph.nodes


def test_float64_constants_fold_in_float64(tmp_path):
    def shifted(x):
        wide = paddle.full([1], 2**24 + 1, "float64") * paddle.full([1], 3, "int64").astype("float64")
        return x + (wide - paddle.full([1], 3 * 2**24, "float64")).astype("float32")

    x = normal(2)
    path, feed = write_function(shifted, [x], tmp_path)
    _, entry = check_against_paddle(path, feed)
    assert np.concatenate([each.data.ravel() for each in entry.graph.values if each.data is not None]).tolist() == [3]
