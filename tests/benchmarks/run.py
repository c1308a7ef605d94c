"""Run the benchmarks: all of them, or those named, as in ``make bench ONLY="peers scale"``."""

import sys
import warnings
from pathlib import Path

sys.path.append(str(Path(__file__).parents[1]))

if __name__ == "__main__":
    import accuracy
    import compare
    import errors
    import families
    import features
    import fields
    import profiles
    import recognition
    import regression
    import selection
    import single
    import starts
    import tagging
    import transcription
    import transitions
    import width

    sections = {
        "hmmlearn": compare.hmmlearn,
        "peers": compare.peers,
        "odd-sizes": compare.odd_sizes,
        "multiply-adds": compare.multiply_adds,
        "single": single.main,
        "families": families.main,
        "regression": regression.main,
        "errors": errors.main,
        "fits": features.fits,
        "starts": starts.main,
        "transitions": transitions.main,
        "start-up": features.start_up,
        "scale": features.scale,
        "tagger": tagging.main,
        "transcription": transcription.main,
        "fields": fields.main,
        "toolbox": features.toolbox,
        "selector": selection.main,
        "accuracy": accuracy.main,
        "recognition": recognition.main,
        "profiles": profiles.main,
        "width": width.main,
    }
    warnings.simplefilter("ignore")
    for name in sys.argv[1:] or sections:
        print(f"\n== {name}", flush=True)
        sections[name]()
