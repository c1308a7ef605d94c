"""Emissions whose mean depends on covariates and on earlier steps."""

from .family import Regression

__all__ = ["Regression"]
