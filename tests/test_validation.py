import numpy as np
import pytest

from attnlib import attend, attention_matrix, bulk_edge, sample_l2_error

EYE = np.eye(2)


class Unreadable:
    def __array__(self, *args, **kwargs):
        raise RuntimeError("it requires gradients")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: bulk_edge(20.000001, 1), ValueError, "and 20; got 20.000001$"),
        (lambda: sample_l2_error(10, True), TypeError, "tau must be a number, not a"),
        (lambda: attend(Unreadable(), EYE, EYE), TypeError, "q cannot be read.*grad"),
        (
            lambda: attend([np.ma.masked_array([1, 9], [0, 1])], EYE, EYE),
            TypeError,
            "q is a masked array",
        ),
        (
            lambda: attention_matrix([EYE, EYE], EYE, mask=[[[1, 1]], [[0, 0]]]),
            ValueError,
            r"query row 0 of batch item \[1\]",
        ),
        (
            lambda: attention_matrix(*np.float32([EYE, EYE]), mask=[-1e300, -1e300]),
            ValueError,
            "entries of mask",
        ),
    ],
)
def test_the_message_shows_the_fault(call, error, message):
    with pytest.raises(error, match=message):
        call()
