def test_bias_and_activation_follow_their_layer_directly(net):
    y = net.reshape(net.matmul(net.x(6, 4), net.weights(4, 5)), (2, 3, 5))
    y = net.reshape(net.unary("tanh", net.add(y, net.weights(1, 1, 5))), (6, 5))
    assert net.optimized(y) == "MatMul add tanh"


def test_an_operand_that_needs_the_new_axes_stays_below_the_reshape(net):
    y = net.reshape(net.matmul(net.x(6, 4), net.weights(4, 5)), (2, 3, 5))
    assert net.optimized(net.add(y, net.weights(3, 1))) == "MatMul Reshape add"
