"""The most that a model may ask for. They keep a hostile or mistaken model from exhausting the host."""

MAX_RANK = 8
MAX_NODES = 200_000
MAX_UNROLLED_STEPS = 4096
MAX_TENSOR_ELEMENTS = 2**30  # kernels index with 32-bit integers, and packing pads the channels
MAX_FOLDED_BYTES = 2**30  # all that constant folding may allocate for one graph
