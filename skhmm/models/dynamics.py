"""The methods that follow from a model's transition matrix alone."""

from .._checks import check_integer
from .._typing import Array, Arrays
from ..inference.markov import long_run, power


class DynamicsMixin:
    """For HMMs and first-order Markov chains."""

    def _chain_params(self) -> Arrays:
        """The checked ``startprob`` and ``transmat``."""
        raise NotImplementedError

    def stationary_distribution(self) -> Array:
        """Compute the long-run share of time that the chain spends in each state.

        Periodic chains have one too. Where a chain has several stationary distributions, this
        is the one that ``startprob_`` leads to. With ``model_end``, each row of ``transmat_``
        is first rescaled to sum to 1.

        Returns
        -------
        ndarray of shape (n_states,)
            A distribution that the transitions leave unchanged.
        """
        params = self._chain_params()
        return long_run(params["startprob"], params["transmat"])

    def transition_matrix(self, n_steps: int = 1) -> Array:
        """Compute the probability of each state ``n_steps`` after each other.

        With ``model_end``, each row of ``transmat_`` is first rescaled to sum to 1.

        Parameters
        ----------
        n_steps : int, default=1
            How far to look ahead; 0 gives the identity.

        Returns
        -------
        ndarray of shape (n_states, n_states)
            Row i is the distribution that follows from state i.
        """
        return power(self._chain_params()["transmat"], check_integer("n_steps", n_steps, low=0))
