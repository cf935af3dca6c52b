import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from attnlib import predict_cosines

N, WIDTH = 8, 64
ORTHOGONAL = np.sqrt(WIDTH) * np.eye(N, WIDTH)
TINY = 1e-4  # makes attention uniform
HEADS_ALONE = {"sigma": TINY, "mlp_width": 0, "centred": False}
UNIT_GAIN = HEADS_ALONE | {"sigma_out": 1 / (WIDTH * TINY)}


def test_uniform_heads_with_post_norm_follow_the_closed_form():
    growth = 2.0 ** np.arange(1, 7)
    cosines = predict_cosines(ORTHOGONAL, 6, norm="post", **UNIT_GAIN)
    assert_allclose(cosines, (growth - 1) / (growth + N - 1), rtol=1e-6)


def test_pre_norm_adds_to_a_stream_of_the_given_size():
    cosine = predict_cosines(0.5 * ORTHOGONAL, 1, **UNIT_GAIN)
    assert_allclose(cosine, (1 / N) / (0.25 + 1 / N), rtol=1e-6)


def test_a_causal_head_is_a_running_average():
    gram = np.eye(2) + np.array([[1, 0.5], [0.5, 0.5]])
    cosine = predict_cosines(ORTHOGONAL[:2], 1, causal=True, **UNIT_GAIN)
    assert_allclose(cosine, gram[0, 1] / np.sqrt(gram[0, 0] * gram[1, 1]), rtol=1e-6)


@pytest.mark.parametrize("gated", [False, True])
def test_relu_has_the_arc_cosine_kernel(gated):
    angle = 1.0
    pair = np.zeros((2, WIDTH))
    pair[:, :2] = [[1, 0], [np.cos(angle), np.sin(angle)]]
    # An MLP so wide that the heads and the skip connection do not count.
    options = {"sigma": 0.1, "sigma_out": 1e-5, "mlp_width": 1e18, "gated": gated}
    cosine = predict_cosines(pair, 1, activation="relu", centred=False, **options)
    kernel = (np.sin(angle) + (np.pi - angle) * np.cos(angle)) / np.pi
    assert_allclose(cosine, kernel * np.cos(angle) ** gated, rtol=1e-4)


def test_heads_add_in_proportion_to_their_total_width():
    cosine = predict_cosines(ORTHOGONAL, 1, head_dim=48, n_heads=4, **UNIT_GAIN)
    assert_allclose(cosine, (3 / N) / (1 + 3 / N), rtol=1e-6)


def test_a_norm_after_a_sublayer_gives_its_output_the_size_one():
    cosine = predict_cosines(2 * ORTHOGONAL, 1, norm="both", **UNIT_GAIN)
    assert_allclose(cosine, 1 / (4 + 1), rtol=1e-4)


def test_layer_norm_ignores_a_shift_of_all_features():
    options = {"sigma": 1e-3, "norm": "post", "rng": 0}
    shifted = predict_cosines(ORTHOGONAL + 5, 3, **options)
    assert_allclose(shifted, predict_cosines(ORTHOGONAL, 3, **options), atol=1e-6)
    assert predict_cosines(ORTHOGONAL + 5, 3, centred=False, **options).min() > 0.9


@pytest.mark.parametrize("n", [2, 8])
def test_few_tokens_scatter_no_more_than_is_stated(n):
    options = {"sigma": WIDTH**-0.5, "head_dim": 16, "norm": "post"}
    runs = [predict_cosines(ORTHOGONAL[:n], 3, rng=i, **options) for i in range(10)]
    assert np.std(runs, axis=0).max() < 0.002


def test_repeated_tokens_and_total_collapse_are_no_obstacle():
    options = {"sigma": 0.3, "mlp_width": 256, "norm": "post", "rng": 0}
    tokens = ORTHOGONAL[[0, 1] * 8]
    cosines = predict_cosines(tokens, 60, **options)
    assert_allclose(cosines[-1], 1, atol=1e-6)
    assert_array_equal(cosines, predict_cosines(tokens.tolist(), 60, **options))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"embeddings": ORTHOGONAL[None]}, "embeddings must be one sequence"),
        ({"embeddings": ORTHOGONAL[:1]}, "2 to 2,048 tokens"),
        ({"embeddings": np.ones((2049, 64))}, "2 to 2,048 tokens"),
        ({"embeddings": ORTHOGONAL * np.arange(N)[:, None]}, "row 0 has 0"),
        ({"embeddings": ORTHOGONAL * np.nan}, "embeddings must be finite"),
        ({"depth": 0}, "depth"),
        ({"sigma": -1}, "sigma"),
        ({"head_dim": 48}, "head_dim must divide the width, 64"),
        ({"activation": "tanh"}, "activation must be one of"),
        ({"gated": True, "mlp_width": 0}, "mlp_width"),
        ({"embeddings": np.arange(1, 129).reshape(2, 64)}, "as token ids do"),
        ({"embeddings": np.ones((2, 64))}, "row 0 of embeddings is constant"),
        ({"n_heads": 0}, "n_heads"),
        ({"norm": "parallel"}, "Parallel blocks are not modelled"),
        ({"dropout": 0.1}, "dropout"),
    ],
)
def test_bad_input_is_named(change, message):
    arguments = {"embeddings": ORTHOGONAL, "depth": 2, "sigma": 0.02} | change
    with pytest.raises((ValueError, TypeError), match=message):
        predict_cosines(**arguments)
