"""Hidden Markov fields: accuracy on noisy images, and the cost of a million sites."""

import numpy as np
from regions import regions
from scipy.ndimage import gaussian_filter
from sklearn.feature_extraction.image import grid_to_graph
from timing import once, time_and_memory

from skhmm import HiddenMarkovField

SHAPES = ("bands", "discs", "small discs", "unequal blobs 8", "blobs 12", "blobs 8", "blobs 4")
N_SEEDS = 5


def nearest_level(image):
    return image.round().clip(0, 2).ravel()


def measure(shape, noise, seed):
    """The share of right pixels for the field and two baselines, and the field's seconds."""
    rng = np.random.default_rng(seed)
    truth = regions(shape, rng)
    image = rng.normal(truth, noise).reshape(128, 128)
    field = HiddenMarkovField(3, connectivity=grid_to_graph(128, 128), random_state=seed)
    seconds, labels = once(lambda: field.fit_predict(image.reshape(-1, 1)))
    blurred = (nearest_level(gaussian_filter(image, width)) for width in np.arange(0.5, 5, 0.25))
    best_blur = max(np.mean(found == truth) for found in blurred)
    return np.mean(labels == truth), np.mean(nearest_level(image) == truth), best_blur, seconds


def main():
    print(f"{'regions':16} noise   field (worst)  pixel by pixel  best blur  seconds")
    for shape in SHAPES:
        for noise in (0.6, 1.0):
            results = np.array([measure(shape, noise, seed) for seed in range(N_SEEDS)])
            (field, alone, blur, _), seconds = results.mean(axis=0), np.median(results[:, 3])
            print(
                f"{shape:16} {noise:5} {field:7.1%} ({results[:, 0].min():.1%}) {alone:15.1%}"
                f" {blur:10.1%} {seconds:8.2f}"
            )
    setup = """
        import numpy as np
        from regions import regions
        from sklearn.feature_extraction.image import grid_to_graph
        from skhmm import HiddenMarkovField
        rng = np.random.default_rng(0)
        X = rng.normal(regions("blobs 12", rng, 1000))[:, np.newaxis]
        field = HiddenMarkovField(3, connectivity=grid_to_graph(1000, 1000), random_state=0)
    """
    seconds, added, peak = time_and_memory(setup, "field.fit(X)")
    print(f"A million sites: {seconds:.1f} s, {added:.0f} MB more, {peak:.0f} MB in all")
