"""Images of three regions, numbered 0, 1 and 2."""

import numpy as np
from scipy.ndimage import gaussian_filter


def regions(shape, rng, size=128):
    """Return each pixel's region, row by row. The number in "blobs 8" is their smoothness."""
    y, x = np.mgrid[:size, :size].reshape(2, -1) / size
    if shape == "bands":
        return (3 * x + 0.25 * np.sin(9 * y + 6 * rng.random())).astype(int).clip(0, 2)
    if shape in ("discs", "small discs"):
        first, second = (0.22, 0.25) if shape == "discs" else (0.15, 0.08)
        return 1 * (np.hypot(x - 0.3, y - 0.3) < first) + 2 * (np.hypot(x - 0.7, y - 0.7) < second)
    heights = gaussian_filter(rng.normal(size=(size, size)), int(shape.split()[-1])).ravel()
    shares = [0.7, 0.93] if shape.startswith("unequal") else [1 / 3, 2 / 3]
    return np.digitize(heights, np.quantile(heights, shares))
