"""Prints the start, length, text and confidence of each word that Vosk finds in a WAV file.

Usage: python3 run-vosk.py LIBVOSK MODEL WAV
"""
import json
import sys
import wave
from ctypes import CDLL, c_char_p, c_float, c_int, c_void_p
from typing import Any

CHUNK = 4000  # samples, as if they came from a microphone


def load_vosk(path: str) -> CDLL:
    """Declares the functions, since ctypes would take their pointers and floats for ints."""
    vosk = CDLL(path)

    def declare(name: str, result: Any, *arguments: Any) -> None:
        function = getattr(vosk, name)
        function.restype, function.argtypes = result, arguments

    declare("vosk_model_new", c_void_p, c_char_p)
    declare("vosk_model_free", None, c_void_p)
    declare("vosk_recognizer_new", c_void_p, c_void_p, c_float)
    declare("vosk_recognizer_set_words", None, c_void_p, c_int)
    declare("vosk_recognizer_accept_waveform", c_int, c_void_p, c_char_p, c_int)
    declare("vosk_recognizer_result", c_char_p, c_void_p)
    declare("vosk_recognizer_final_result", c_char_p, c_void_p)
    declare("vosk_recognizer_free", None, c_void_p)
    return vosk


def show(result: bytes) -> None:
    for word in json.loads(result).get("result", []):
        print(f"{word['start']:.2f} {word['end'] - word['start']:.2f}", word["word"], word["conf"])


def recognise(vosk: CDLL, folder: str, audio: wave.Wave_read) -> None:
    model = vosk.vosk_model_new(folder.encode())
    recogniser = model and vosk.vosk_recognizer_new(model, audio.getframerate())
    if not recogniser:
        sys.exit(f"{folder}: Vosk can't load this model")
    vosk.vosk_recognizer_set_words(recogniser, True)  # results then have times and confidences
    while samples := audio.readframes(CHUNK):
        # 1 once a stretch of speech has ended, 0 until then, and -1 for an error.
        status = vosk.vosk_recognizer_accept_waveform(recogniser, samples, len(samples))
        if status < 0:
            sys.exit("Vosk refused the audio. Is its sample rate below the model's?")
        if status == 1:
            show(vosk.vosk_recognizer_result(recogniser))
    show(vosk.vosk_recognizer_final_result(recogniser))
    vosk.vosk_recognizer_free(recogniser)
    vosk.vosk_model_free(model)


def main(library: str, folder: str, path: str) -> None:
    advice = f"{path} must be 16-bit mono WAV, at 48 kHz or less; ffmpeg can convert it"
    try:
        with wave.open(path) as audio:
            if (audio.getnchannels(), audio.getsampwidth()) != (1, 2):
                sys.exit(advice)
            recognise(load_vosk(library), folder, audio)
    except (EOFError, wave.Error):
        sys.exit(advice)
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
