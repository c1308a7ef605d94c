"""Standard errors: against published ones, their coverage, and their cost beside statsmodels'."""

from importlib.util import find_spec

import numpy as np
import real_data
from inference_cases import START, coverage, true_model
from published import PUBLISHED
from timing import best_time

from skhmm import GaussianHMMEstimator, HMMEstimator
from skhmm.emissions import Gaussian

N_SIMULATIONS, SHAPE = 300, (50, 20)


def published():
    print("Published fits: our log-likelihood less theirs, and the worst standard error")
    for name, case in PUBLISHED.items():
        log_likelihood, found, expected = case.compare()
        worst = f"{abs(found / expected - 1).max():.2%} off" if len(found) else ""
        print(f"  {name:32}{log_likelihood - case.log_likelihood:8.4f}  {worst}")


def covered():
    print(
        f"Coverage of 95% intervals in {N_SIMULATIONS} simulations: mean, least and most of a row"
    )
    models = {name: (true_model(name), {}) for name in ("diag", "full", "poisson", "parts")}
    regression = HMMEstimator.from_parameters(
        startprob=START,
        transition_covariates=["dose"],
        transition_intercept=[[0, -2], [-1.5, 0]],
        transition_coef=[[[0], [0.7]], [[-0.5], [0]]],
        transition_prior=0,
        emissions={"y": Gaussian(covariates=["dose"], lags=1)},
        y__intercept=[0, 3],
        y__coef=[[0.3, 1], [0.1, -0.5]],
        y__covariances=[1, 1.5],
    )
    doses = np.random.default_rng(0).normal(size=(*SHAPE, 1))
    models["covariates and a lag"] = regression, {"covariates": doses}
    for name, (model, settings) in models.items():
        shares = np.array(list(coverage(model, N_SIMULATIONS, SHAPE, **settings).values()))
        print(f"  {name:32}{shares.mean():.1%}  {shares.min():.1%}  {shares.max():.1%}", flush=True)


def cost(n_steps=5000):
    truth = GaussianHMMEstimator.from_parameters(
        transmat=[[0.95, 0.05], [0.1, 0.9]], means=[0, 3], covariances=[1, 2], stationary_start=True
    )
    X = truth.sample(1, n_steps, random_state=0)[0][0]
    model = truth.set_params(transition_prior=0, tol=1e-10).fit(X)
    ours, errors = best_time(lambda: model.standard_errors(X)), model.standard_errors(X)
    print(f"Standard errors of two normal states on {n_steps:,} steps: {1e3 * ours:.1f} ms")
    if find_spec("statsmodels"):
        from statsmodels.tsa.regime_switching.markov_regression import MarkovRegression

        peer = MarkovRegression(X[:, 0], 2, switching_variance=True)
        point = np.ravel([model.transmat_[:, 0], model.means_[:, 0], model.covariances_[:, 0]])
        theirs = best_time(lambda: peer.smooth(point, cov_type="approx").bse)
        found = np.ravel([errors[name][:, 0] for name in ("transmat_", "means_", "covariances_")])
        gap = abs(found / peer.smooth(point, cov_type="approx").bse - 1).max()
        print(f"  {theirs / ours:.0f} times as fast as statsmodels, within {gap:.3%} of its errors")


def main():
    if real_data.FOLDER.is_dir():
        published()
    covered()
    cost()
