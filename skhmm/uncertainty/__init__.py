"""How far a fit can be trusted: standard errors, the summary table and residuals."""
