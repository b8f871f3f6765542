import numpy as np
import pytest

from edgekit.compiler import generic_description
from edgekit.modelfile import Entry, StoredPlan
from edgekit.verification.source.weights import packed_fault
from tests.compiler.networks import Network, plan_of

FIRST, SECOND = np.random.default_rng(0).standard_normal((2, 12, 12), np.float32)


def network(*matrices):
    g = Network()
    x = g.input("x", "float32", (3, 12))
    for matrix in matrices:
        x = g.matmul(x, g.constant(matrix))
    return g.finish({"y": x})


def fault(exported, fresh, precision="fp32"):
    plan = plan_of(exported, "mali", precision)
    return packed_fault(Entry("", exported, (StoredPlan(plan),)), plan, fresh, generic_description("cpu"))


@pytest.mark.parametrize("precision", ["fp32", "fp16"])
@pytest.mark.parametrize("stored", [FIRST.T, FIRST.T.copy()], ids=["from the source", "from a converted file"])
def test_one_changed_weight_is_found_in_its_layer(stored, precision):
    changed = SECOND.copy()
    changed[5, 7] += 0.01
    assert fault(network(stored, SECOND), network(FIRST.T, SECOND), precision) is None
    assert fault(network(stored, SECOND), network(FIRST.T, changed), precision).layer == 1


def test_the_same_bytes_read_transposed_are_another_weight():
    assert fault(network(FIRST), network(FIRST.T)).layer == 0
