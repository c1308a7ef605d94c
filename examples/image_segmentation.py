"""Split a noisy image into regions, with a hidden Markov field.

The file is an image, grey or coloured, such as a PNG or a JPEG. Transparent pixels are left out.
With no file, the image is simulated, and the field is compared with labelling each pixel alone.
"""

import argparse

import numpy as np
from _files import explained
from sklearn.feature_extraction.image import grid_to_graph

from skhmm import HiddenMarkovField


def simulate():
    """A disc and a wavy band on a background, with levels of 2, 1 and 0 under noise of 1."""
    y, x = np.mgrid[:128, :128] / 128
    truth = np.where(np.hypot(x - 0.35, y - 0.4) < 0.25, 2, y > 0.6 + 0.1 * np.sin(9 * x))
    return np.random.default_rng(0).normal(truth, 1.0), truth


def read_image(path):
    """Return the (height, width, channels) values, and which pixels are not transparent."""
    from PIL import Image, ImageOps

    with Image.open(path) as file:
        image = ImageOps.exif_transpose(file)
    rgba = np.asarray(image.convert("RGBA"))
    if len(image.getbands()) == 1 and image.mode != "P":  # RGBA would cut 16 bits down to 8
        return np.atleast_3d(image).astype(float), rgba[..., 3] > 0
    is_grey = (rgba[..., :3] == rgba[..., :1]).all()
    return rgba[..., : 1 if is_grey else 3], rgba[..., 3] > 0


def save_labels(path, labels, mask, n_states):
    from PIL import Image

    picture = np.zeros((*mask.shape, 2), np.uint8)  # grey, and opacity
    picture[mask] = np.column_stack([labels * 255 // max(n_states - 1, 1), 0 * labels + 255])
    Image.fromarray(picture).save(path, "PNG")


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("file", nargs="?")
parser.add_argument("--states", type=int, default=3, help="the kinds of region (default: 3)")
parser.add_argument("--output", help="a PNG file to write, with a shade of grey for each state")
args = parser.parse_args()

with explained(args.file or "The simulated image"):
    if args.file:
        image, mask = read_image(args.file)
    else:
        noisy, truth = simulate()
        image, mask = np.atleast_3d(noisy), np.ones(noisy.shape, bool)
    graph = grid_to_graph(*mask.shape, mask=mask)
    field = HiddenMarkovField(args.states, connectivity=graph, random_state=0)
    labels = field.fit_predict(image[mask])

print(f"{len(labels):,} pixels; coupling {field.coupling_:.2f}")
for state, mean in enumerate(field.emissions_.means_):
    print(f"  state {state}: {np.mean(labels == state):.1%} of the pixels, mean {mean.round(2)}")
if not args.file and args.states == 3:
    print(f"Right by the field: {np.mean(labels == truth[mask]):.1%}")
    print(f"Right pixel by pixel: {np.mean(noisy.round().clip(0, 2) == truth):.1%}")
if args.output:
    with explained(args.output):
        save_labels(args.output, labels, mask, args.states)
