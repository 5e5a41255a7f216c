import numpy as np
from hypothesis import strategies as st


@st.composite
def stacks(draw, largest=(4, 9, 11)):
    """A small uint8 stack with runs in it, and a mask that is None, empty, sparse or dense."""
    shape = tuple(draw(st.integers(1, size)) for size in largest)
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    palette = rng.integers(0, 256, draw(st.sampled_from([1, 2, 3, 40])), dtype=np.uint8)
    share = draw(st.sampled_from([None, 0.0, 0.3, 0.9]))
    return rng.choice(palette, shape), None if share is None else rng.random(shape) < share
