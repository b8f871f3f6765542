"""The ways in which a file stores constants."""

from dataclasses import replace

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from edgekit import reference
from edgekit.errors import ModelError
from tests.frontends.tflite.models import (
    Subgraph,
    Tensor,
    assert_agrees_with_litert,
    build,
    constant,
    floats,
    import_for,
    int8_weights,
    integers,
    like,
    operator,
    pack,
    save,
    weights,
)


def imported_output(path, feed):
    (output,) = reference.run(import_for(path, feed), feed).values()
    return output


def sparse(tensor, block):
    """Compressed rows of blocks, with the first blocks of each row and one whole row left out."""
    rows, columns = (size // extent for size, extent in zip(tensor.data.shape, block, strict=True))
    blocks = tensor.data.reshape(rows, block[0], columns, block[1]).transpose(0, 2, 1, 3)
    kept = np.triu(np.ones((rows, columns), bool))
    kept[1] = False
    segments, indices = schema.Int32VectorT([0, *kept.sum(1).cumsum()]), schema.Uint8VectorT(kept.nonzero()[1].tolist())
    blocked = [axis for axis, extent in enumerate(block) if extent > 1]
    levels = [schema.DimensionMetadataT(denseSize=size) for size in (rows, *(block[axis] for axis in blocked))]
    levels.insert(1, schema.DimensionMetadataT(1, 0, 1, segments, 3, indices))
    sparsity = schema.SparsityParametersT(list(range(len(levels))), blocked, levels)
    return replace(tensor, fields={"sparsity": sparsity, "content": blocks[kept].tobytes()})


@pytest.mark.parametrize("block", [(1, 1), (1, 4), (2, 2)])
@pytest.mark.parametrize("dense", [weights(6, 16), constant(floats(6, 16).data, "float16"), int8_weights(6, 16)])
def test_sparse_constants_expand_as_in_litert(tmp_path, dense, block):
    assert_agrees_with_litert(tmp_path, Subgraph([operator("DENSIFY", sparse(dense, block))]))


@pytest.mark.parametrize("dense", [weights(6, 16), int8_weights(6, 16)])
def test_a_layer_reads_sparse_weights_directly(tmp_path, dense):
    layer = operator("FULLY_CONNECTED", floats(2, 16), sparse(dense, (1, 4)), weights(6), keepNumDims=False)
    assert_agrees_with_litert(tmp_path, Subgraph([layer]))


def test_four_bit_weights_unpack_as_in_litert(tmp_path):
    wide = constant(integers(6, 8, dtype="int8", low=-8, high=7, scale=np.linspace(0.1, 0.2, 6)))
    nibbles = wide.data.ravel().view(np.uint8) & 15
    packed = replace(wide, type="int4", fields={"content": (nibbles[::2] | nibbles[1::2] << 4).tobytes()})
    layer = operator("FULLY_CONNECTED", floats(2, 8), packed, None, keepNumDims=False)
    assert_agrees_with_litert(tmp_path, Subgraph([layer]))


def test_dynamic_range_weights_stay_eight_bits_and_bring_a_notice(tmp_path):
    layer = operator("FULLY_CONNECTED", floats(2, 32), int8_weights(16, 32, axis=0), None, keepNumDims=False)
    graph = assert_agrees_with_litert(tmp_path, Subgraph([layer]))
    assert [value.dtype for value in graph.values if value.data is not None and value.size == 512] == [np.int8]
    assert "dynamic-range" in graph.notices[0]


def test_symmetric_weights_that_old_converters_typed_uint8_are_signed(tmp_path):
    x, signed = floats(2, 8), int8_weights(4, 8)
    main = Subgraph([operator("FULLY_CONNECTED", x, replace(signed, type="uint8"), None, keepNumDims=False)])
    expected = x.data @ (signed.data * signed.scale).T
    np.testing.assert_allclose(imported_output(save(tmp_path, main), main.feed), expected, atol=1e-5)


def test_an_integer_bias_takes_its_unit_from_the_input_and_the_weights(tmp_path):
    x, filters = integers(2, 8, dtype="int8", scale=0.05), int8_weights(4, 8)
    bias = constant([30000, -30000, 5, 0], scale=0.05 * 0.004 * 1.2)
    layer = operator("FULLY_CONNECTED", x, filters, bias, out=like(x, scale=0.06), keepNumDims=False)
    assert_agrees_with_litert(tmp_path, Subgraph([layer]), steps=1)


def test_weights_may_follow_the_flatbuffer(tmp_path):
    x, addend = floats(5), weights(5)
    main = Subgraph([operator("ADD", x, addend)])
    model = build(main)
    model.buffers[1] = schema.BufferT(offset=4096, size=addend.data.nbytes)
    path = tmp_path / "large.tflite"
    path.write_bytes(pack(model).ljust(4096, b"\0") + addend.data.tobytes())
    np.testing.assert_array_equal(imported_output(path, main.feed), x.data + addend.data)


def test_float64_is_computed_in_float32_and_keeps_its_type_at_the_boundary(tmp_path):
    x = Tensor("float64", np.array([-2.0, 0.0, 3.0]))
    assert_agrees_with_litert(tmp_path, Subgraph([operator("SIGN", x)]))


def test_a_constant_with_too_few_bytes_is_refused(tmp_path):
    main = Subgraph([operator("ADD", floats(5), replace(weights(5), fields={"content": bytes(8)}))])
    with pytest.raises(ModelError, match="has only 2 elements"):
        import_for(save(tmp_path, main), main.feed)
