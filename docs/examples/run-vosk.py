"""Prints the words that Vosk finds in 16-bit mono WAV files, as a CTM file.

Usage: python3 run-vosk.py LIBVOSK MODEL WAV...
"""
import json
import sys
import wave
from ctypes import CDLL, c_char_p, c_float, c_void_p
from pathlib import Path
from typing import Iterator


def recognise(vosk: CDLL, model: c_void_p, path: str) -> Iterator[bytes]:
    """Yields a JSON result for each stretch of speech, as soon as Vosk finds its end."""
    with wave.open(path) as audio:
        if audio.getnchannels() != 1 or audio.getsampwidth() != 2:
            raise wave.Error("Vosk needs one channel of 16-bit samples")
        recogniser = c_void_p(vosk.vosk_recognizer_new(model, c_float(audio.getframerate())))
        if not recogniser:
            raise wave.Error("Vosk can't make a recogniser for it")
        vosk.vosk_recognizer_set_words(recogniser, 1)
        while samples := audio.readframes(4000):
            ended = vosk.vosk_recognizer_accept_waveform(recogniser, samples, len(samples))
            if ended < 0:
                raise wave.Error("Vosk refused the audio")
            if ended:
                yield vosk.vosk_recognizer_result(recogniser)
    yield vosk.vosk_recognizer_final_result(recogniser)
    vosk.vosk_recognizer_free(recogniser)


def main(library: str, folder: str, paths: list[str]) -> None:
    vosk = CDLL(library)
    vosk.vosk_model_new.restype = vosk.vosk_recognizer_new.restype = c_void_p
    vosk.vosk_recognizer_result.restype = vosk.vosk_recognizer_final_result.restype = c_char_p
    model = c_void_p(vosk.vosk_model_new(folder.encode()))
    if not model:
        sys.exit(f"{folder}: Vosk can't load this model")

    for path in paths:
        try:
            for result in recognise(vosk, model, path):
                for word in json.loads(result).get("result", []):
                    times = f"{word['start']:.2f} {word['end'] - word['start']:.2f}"
                    print(Path(path).stem, 1, times, word["word"], word["conf"])
        except (OSError, EOFError, wave.Error) as error:
            sys.exit(f"{path}: {error}")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
