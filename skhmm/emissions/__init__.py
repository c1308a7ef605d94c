"""Emission families: the distributions from which the states of an HMM emit."""

from .base import Emission
from .bernoulli import Bernoulli
from .beta import Beta
from .categorical import Categorical
from .gamma import Gamma
from .gaussian import Gaussian
from .log_normal import LogNormal
from .mixture import GaussianMixture
from .multinomial import Multinomial
from .negative_binomial import NegativeBinomial
from .poisson import Poisson
from .regression import Regression
from .scipy_family import ScipyFamily
from .student_t import StudentT
from .von_mises import VonMises
from .zero_inflated import ZeroInflated

__all__ = [
    "Bernoulli",
    "Beta",
    "Categorical",
    "Emission",
    "Gamma",
    "Gaussian",
    "GaussianMixture",
    "LogNormal",
    "Multinomial",
    "NegativeBinomial",
    "Poisson",
    "Regression",
    "ScipyFamily",
    "StudentT",
    "VonMises",
    "ZeroInflated",
]
