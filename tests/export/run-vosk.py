"""Prints a CTM file of the words that Vosk finds in 16-bit WAV files.

Usage: run-vosk.py LIBVOSK MODEL WAV...
"""
import json
import sys
import wave
from ctypes import CDLL, c_char_p, c_float, c_void_p
from pathlib import Path

vosk = CDLL(sys.argv[1])
vosk.vosk_model_new.restype = vosk.vosk_recognizer_new.restype = c_void_p
vosk.vosk_recognizer_result.restype = vosk.vosk_recognizer_final_result.restype = c_char_p
model = c_void_p(vosk.vosk_model_new(sys.argv[2].encode()))
if not model:
    sys.exit("Vosk can't load the model")

for path in sys.argv[3:]:
    with wave.open(path) as audio:
        recogniser = c_void_p(vosk.vosk_recognizer_new(model, c_float(audio.getframerate())))
        vosk.vosk_recognizer_set_words(recogniser, 1)
        results = []
        while samples := audio.readframes(4000):
            if vosk.vosk_recognizer_accept_waveform(recogniser, samples, len(samples)):
                results.append(vosk.vosk_recognizer_result(recogniser))
    results.append(vosk.vosk_recognizer_final_result(recogniser))
    vosk.vosk_recognizer_free(recogniser)
    for result in results:
        for word in json.loads(result).get("result", []):
            start, end = word["start"], word["end"]
            print(Path(path).stem, 1, f"{start:.2f} {end - start:.2f}", word["word"], word["conf"])
