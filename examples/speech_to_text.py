"""Learn words from WAV files and their transcripts, then turn other WAV files into text.

The folder holds the recordings. Beside each one to learn from, as 1.wav, is a text file of the
words said in it, as 1.txt. Every fifth of those is held out to measure the errors, and the
recordings without a text file are transcribed. With no folder, the speech is synthesised.
The features need kaldi-native-fbank: pip install -e ".[speech]".
"""

import argparse
import re
import struct
import tempfile
from pathlib import Path

import numpy as np
from _files import explained, read_lines
from scipy import signal
from scipy.io import wavfile

from skhmm import HMMTranscriber

RATE, STEP = 16_000, 0.01  # samples a second, and seconds from one frame to the next
FORMANTS = {"a": (750, 1200), "e": (500, 1900), "i": (300, 2300), "o": (450, 800), "u": (300, 700)}


def synthesise(folder):
    """Write strings of words that are made of vowels, at changing pitch and speed, with pauses."""
    rng = np.random.default_rng(0)

    def say(vowel, pitch):
        sound = 1.0 * (np.arange(rng.integers(RATE // 20, RATE // 8)) % (RATE // pitch) == 0)
        for formant in FORMANTS[vowel]:
            sound = signal.lfilter(*signal.iirpeak(formant, 8, fs=RATE), sound)
        return sound / sound.std()

    for number in range(52):
        words = rng.choice(["ai", "ia", "oui", "eau", "aio", "ue"], rng.integers(2, 6))
        pitch, parts = rng.integers(90, 220), [np.zeros(RATE // 10)]
        for word in words:
            parts += [*(say(vowel, pitch) for vowel in word), np.zeros(rng.choice([0, RATE // 5]))]
        sound = rng.normal(np.concatenate([*parts, parts[0]]), 0.05)
        wavfile.write(folder / f"{number:02}.wav", RATE, (2000 * sound).astype(np.int16))
        if number < 50:
            (folder / f"{number:02}.txt").write_text(" ".join(words))


def features(path):
    """Return 13 mel-frequency cepstral coefficients for each frame of a WAV file."""
    with explained(path):
        import kaldi_native_fbank as kaldi

        try:
            rate, sound = wavfile.read(path)
        except struct.error:
            raise ValueError("the file ends within its header.") from None
        if len(sound) < rate / 10:
            raise ValueError("the recording is shorter than a tenth of a second.")
        # The loudest channel: in a mean, two microphones may cancel each other.
        sound = max(sound.reshape(len(sound), -1).T.astype(float), key=np.std)
        sound = signal.resample_poly(sound - sound.mean(), RATE, rate)
        # One level for every file, whatever its format. Faint noise makes all silences alike.
        sound = np.random.default_rng(0).normal(10_000 * sound / (abs(sound).max() or 1), 50)
        options = kaldi.MfccOptions()
        options.frame_opts.dither = 0
        options.mel_opts.high_freq = 3600  # Hz; a file at 8 kHz has nothing higher
        mfcc = kaldi.OnlineMfcc(options)
        mfcc.accept_waveform(RATE, sound.tolist())
        return np.array([mfcc.get_frame(i) for i in range(mfcc.num_frames_ready)])


def transcript(path):
    """Return the words of a text file, without case or punctuation."""
    with explained(path):
        return re.findall(r"[^\s.,;:!?\"“”]+", " ".join(read_lines(path)).lower().replace("’", "'"))


def main(folder):
    files = sorted(path for path in folder.iterdir() if not path.name.startswith("."))
    paths = [path for path in files if path.suffix.lower() == ".wav"]
    texts = {path.stem: path for path in files if path.suffix.lower() == ".txt"}
    train = [path for path in paths if path.stem in texts]
    new, test = [path for path in paths if path not in train], train[4::5]
    if not test:
        raise ValueError(f"expected 5 or more WAV files with a .txt beside them; got {len(train)}.")
    del train[4::5]
    X, y = list(map(features, train)), [transcript(texts[path.stem]) for path in train]
    try:
        transcriber = HMMTranscriber(random_state=0).fit(X, y)
    except ValueError as error:
        named = re.sub(r"Recording (\d+)", lambda match: train[int(match[1])].name, str(error))
        raise ValueError(named) from None

    print(f"{len(transcriber.words_)} words, learned from {len(train)} recordings.")
    print(f"Where they lie in {train[0].name}:")
    for start, stop, word in transcriber.align(X[:1], y[:1])[0]:
        print(f"  {start * STEP:5.2f} to {stop * STEP:5.2f} s  {word}")
    said = [transcript(texts[path.stem]) for path in test]
    score = transcriber.score(list(map(features, test)), said)
    print(f"Held-out word errors: {1 - score:.1%} in {len(test)} recordings")
    for path in new:
        print(f"{path.name}:", *transcriber.predict([features(path)])[0])


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", nargs="?")
args = parser.parse_args()

with explained(args.folder), tempfile.TemporaryDirectory() as scratch:
    if not args.folder:
        synthesise(Path(scratch))
    main(Path(args.folder or scratch))
