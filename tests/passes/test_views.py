from edgekit.passes import merge_views, reshape_trivial_transposes
from tests.passes.harness import kinds


def test_views_of_one_kind_merge(net):
    x = net.x(2, 3, 8)
    outputs = (
        net.reshape(net.reshape(x, (6, 8)), (48,)),
        net.transpose(net.transpose(x, (1, 2, 0)), (2, 0, 1)),
        net.slice(net.slice(x, {2: slice(None, None, -1)}), {2: slice(1, None, 3)}),
    )
    assert kinds(net.check(merge_views, *outputs)) == "Reshape Slice"


def test_transpositions_cancel_across_a_reshape(net):
    flat = net.reshape(net.transpose(net.x(2, 3, 4, 5), (0, 2, 3, 1)), (2, 20, 3))
    assert kinds(net.check(merge_views, net.transpose(flat, (0, 2, 1)))) == "Reshape"


def test_moving_only_axes_of_one_is_a_reshape(net):
    x = net.x(2, 1, 3)
    after = net.check(reshape_trivial_transposes, net.transpose(x, (1, 0, 2)), net.transpose(x, (2, 1, 0)))
    assert kinds(after) == "Reshape Transpose"
