"""Writes a corpus of 60 utterances at 8 kHz, in which each phone is a tone, into a new folder."""
import array
import math
import random
import sys
import wave
from pathlib import Path

HERTZ = {"a": 300, "b": 700, "c": 1200, "d": 1900, "e\u0301": 2800}
LEXICON = {"one": "a b", "two": "c d", "cafe\u0301": "e\u0301 a", "four": "b d c"}


def main() -> None:
    random.seed(1)
    folder = Path(sys.argv[1])
    folder.mkdir()
    audio, text = [], []
    for number in range(60):
        key = f"u{number:02}"
        words = random.choices(list(LEXICON), k=3) if number else ["two", "cafe\u0301", "four"]
        tones = [0, *(HERTZ[phone] for word in words for phone in LEXICON[word].split()), 0]
        samples = [int(6000 * math.sin(2 * math.pi * hertz * t / 8000) + random.gauss(0, 100))
                   for hertz in tones for t in range(800)]
        with wave.open(str(folder / f"{key}.wav"), "wb") as file:
            file.setparams((1, 2, 8000, 0, "NONE", ""))
            file.writeframes(array.array("h", samples).tobytes())
        audio.append(f"{key} {key}.wav\n")
        text.append(" ".join([key, *words]) + "\n")
    lexicon = [f"{word} {phones}\n" for word, phones in LEXICON.items()]
    for name, lines in ("wav.scp", audio), ("text", text), ("lexicon.txt", lexicon):
        (folder / name).write_text("".join(lines), encoding="utf-8")


if __name__ == "__main__":
    main()
