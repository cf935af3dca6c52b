"""Spectra and sampling errors of softmax attention.

The names below are public, as are those that `attnlib.plots` and
`attnlib.explorers` list in ``__all__``. Every other module is private.
"""

from attnlib.attention import attend, attention_matrix
from attnlib.claims import ClaimError, check, check_above, check_below, check_rejects
from attnlib.depth import predict_cosines
from attnlib.heads.budget import TokenBudget, compare_budgets, token_budget
from attnlib.heads.files import load_heads, save_heads
from attnlib.heads.head import Head
from attnlib.heads.rotation import RotationResult, rotation_test
from attnlib.heads.survey import survey
from attnlib.models.capture import capture_heads
from attnlib.models.limit import limit_keys
from attnlib.spectrum.bulk import BulkLaw
from attnlib.spectrum.causal import causal_edge
from attnlib.spectrum.finite_size import outlier_probability, regime
from attnlib.spectrum.marchenko_pastur import MarchenkoPastur
from attnlib.spectrum.normalizer import Decomposition, decompose
from attnlib.spectrum.sampling import sample_attention
from attnlib.spectrum.silverstein import bulk_edge, silverstein_map
from attnlib.spectrum.strong_directions import limit_singular_values
from attnlib.spectrum.svd import singular_values
from attnlib.spectrum.tracy_widom import tracy_widom
from attnlib.tokens.errors import l2_error, sample_l2_error
from attnlib.tokens.gaussian_head import GaussianHead
from attnlib.tokens.one_dimension import attend_1d
from attnlib.tokens.rates import guaranteed_exponent, sharp_exponent

__version__ = "0.4.0"

__all__ = [
    "BulkLaw",
    "ClaimError",
    "Decomposition",
    "GaussianHead",
    "Head",
    "MarchenkoPastur",
    "RotationResult",
    "TokenBudget",
    "attend",
    "attend_1d",
    "attention_matrix",
    "bulk_edge",
    "capture_heads",
    "causal_edge",
    "check",
    "check_above",
    "check_below",
    "check_rejects",
    "compare_budgets",
    "decompose",
    "guaranteed_exponent",
    "l2_error",
    "limit_keys",
    "limit_singular_values",
    "load_heads",
    "outlier_probability",
    "predict_cosines",
    "regime",
    "rotation_test",
    "sample_attention",
    "sample_l2_error",
    "save_heads",
    "sharp_exponent",
    "silverstein_map",
    "singular_values",
    "survey",
    "token_budget",
    "tracy_widom",
]
