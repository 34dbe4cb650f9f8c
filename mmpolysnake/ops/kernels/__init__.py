"""The innermost loops: one module per op and device. A differentiable op's has a ``forward`` and a ``backward``."""

# What the distance kernels make of the signed distance d.
DISTANCE = 0
SIGMOID = 1  # sigmoid(d / tau)
SIGMOID_OF_SQUARE = 2  # sigmoid(d * |d| / tau)

# Coverage past this is an overlap and has no gradient; the slack absorbs rounding in full pixels.
FULL_COVERAGE = 1.0001
