def test_residual_joins_the_product_that_is_reshaped_for_it(net):
    y = net.reshape(net.add(net.matmul(net.x(6, 4), net.weights(4, 5)), net.weights(5)), (2, 3, 5))
    assert net.optimized(net.subtract(net.x(2, 3, 5), y)) == "MatMul add Reshape subtract Reshape"


def test_activation_joins_the_convolution_whose_pixels_become_tokens(net):
    tokens = net.transpose(net.reshape(net.conv(net.x(1, 3, 4, 5), 6), (1, 6, 20)), (0, 2, 1))
    y = net.matmul(net.multiply(net.unary("gelu", tokens), 3), net.weights(6, 2))
    assert net.optimized(y) == "Conv gelu multiply Reshape Transpose MatMul"


def test_arithmetic_stays_below_a_view_that_others_read(net):
    y = net.reshape(net.matmul(net.x(6, 4), net.weights(4, 5)), (2, 3, 5))
    assert net.optimized(net.add(y, net.x(2, 3, 5)), y) == "MatMul Reshape add"
