"""Making an HMM with one family, whose settings and parameters stand on the estimator itself."""

from collections.abc import Callable, Mapping
from typing import TypeVar, cast

from numpy.typing import ArrayLike

from .._base import saveable
from ..emissions.base import Emission
from ..emissions.categorical import Categorical
from ..emissions.scales import Scales
from ..sequences.features import fitted_width
from .hmm import HMMEstimator
from .output import OutputColumns

Preset = TypeVar("Preset", bound=type[HMMEstimator])


def preset(family: type[Emission]) -> Callable[[Preset], Preset]:
    """Give a subclass ``emissions``, ``emissions_init`` and ``emissions_`` as properties.

    They gather its own attributes, such as ``reg_covar``, ``means_init`` and ``means_``.
    """
    is_symbolic = issubclass(family, Categorical)
    settings = [name for name in family().get_params() if name not in ("covariates", "lags")]
    encoder = ["symbols", "unknown_prob"] if is_symbolic else Scales._fields
    fitted = [name + "_" for name in (*family.parameters, *encoder)]
    everything = settings + fitted

    def gather(model: HMMEstimator, names: list[str]) -> Emission:
        emission, state = object.__new__(family), vars(model)
        emission.__dict__ = {name: state[name] for name in names if name in state}
        return emission

    def get_fitted(model: HMMEstimator) -> Emission:
        emission = gather(model, everything)
        if not hasattr(model, "symbols_" if is_symbolic else "n_features_in_"):
            raise AttributeError(
                f"This {type(model).__name__} is not fitted, so has no emissions_."
            )
        emission.n_columns_ = 1 if is_symbolic else cast(int, fitted_width(model))
        emission.n_states_ = model.n_states
        return emission

    def set_fitted(model: HMMEstimator, emission: Emission) -> None:
        vars(model).update(
            {name: value for name, value in vars(emission).items() if name in fitted}
        )

    def get_init(model: HMMEstimator) -> dict[str, ArrayLike]:
        inits = {name: getattr(model, name + "_init") for name in family.parameters}
        return {name: value for name, value in inits.items() if value is not None}

    def set_init(model: HMMEstimator, values: Mapping[str, ArrayLike]) -> None:
        vars(model).update({name + "_init": value for name, value in values.items()})

    def decorate(cls: Preset) -> Preset:
        members: dict[str, object] = {
            "emissions": property(lambda model: gather(model, settings), doc="The family."),
            "emissions_": property(get_fitted, set_fitted, doc="A copy of the fitted family."),
            "emissions_init": property(get_init, set_init, doc="The family's ``*_init``, by name."),
            "_rows": "symbols" if is_symbolic else "steps",
            "_is_symbolic": is_symbolic,
            "_columns": lambda model: None,
            "_covariates": lambda model: [],
            "_output_columns": lambda model: OutputColumns(),
        }
        for name, member in members.items():
            setattr(cls, name, member)
        return saveable(cls)

    return decorate
