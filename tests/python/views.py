"""Hypothesis strategies for sliced and permuted views."""

from typing import NamedTuple

from hypothesis import strategies as st

DTYPES = st.sampled_from(["uint8", "int16", "float16", "float32", "int64", "complex128"])


class View(NamedTuple):
    """How to cut a view out of a larger array."""

    base: tuple
    key: tuple
    axes: tuple

    def of(self, array):
        array = array[(*self.key, ...)]
        return (array.permute if hasattr(array, "permute") else array.transpose)(self.axes)


@st.composite
def views(draw, shape, *, reverses, steps=None):
    """A view of the shape. `steps` gives, by axis, the only steps to use, and keeps the order."""
    order = range(len(shape))
    if steps is None and draw(st.booleans()):
        order = draw(st.permutations(order))
    base, key = [], []
    for axis in order:
        choices = (steps or {}).get(axis, [1, 1, 2, 3, -1, -2])
        step = draw(st.sampled_from([s for s in choices if reverses or s > 0]))
        start, margin = draw(st.sampled_from([(0, 0), (0, 0), (1, 0), (2, 3)]))
        stop = start + shape[axis] * abs(step)
        base.append(stop + margin)
        backwards = slice(stop - 1, start - 1 if start else None, step)
        key.append(slice(start, stop, step) if step > 0 or stop == start else backwards)
    key = [slice(k.start, k.stop) if k.start == k.stop else k for k in key]
    return View(tuple(base), tuple(key), tuple(list(order).index(a) for a in range(len(shape))))
