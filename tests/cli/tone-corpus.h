// A corpus for the template, in a language of tones.
#pragma once

#include <array>

#include "base/text.h"
#include "feat/test-audio.h"
#include "support/sandbox.h"

namespace doppio {

/// In this language each letter is a tone that rises, and a pause follows some words.
inline Vector Say(std::string_view sentence, int rate, int seed) {
  std::minstd_rand engine(seed);
  std::normal_distribution<float> noise(0, 100);
  Vector samples;
  double phase = 0;
  for (const char letter : fmt::format(" {} ", sentence)) {
    if (letter == ' ' && !samples.empty() && engine() % 2 == 0) continue;
    const int count = rate * static_cast<int>(8 + engine() % 6) / 100;
    for (int i = 0; i < count; ++i) {
      phase += 2 * std::numbers::pi * 200 * std::exp2(letter - 'a' + 0.5 * i / count) / rate;
      samples.push_back(std::round(noise(engine) + (letter == ' ' ? 0 : 8000 * std::sin(phase))));
    }
  }
  return samples;
}

class ToneCorpusTest : public SandboxTest {
 protected:
  static constexpr int kRate = 8000;

  /// One recording, with a segment of some 2.5 s for each utterance.
  void WriteCorpus(int utterances) const {
    constexpr std::array kWords = {"ab", "cad", "db", "bc"};
    std::minstd_rand engine(1);
    Vector recording;
    std::string text = "\xEF\xBB\xBF";
    std::string segments;
    for (int i = 0; i < utterances; ++i) {
      std::string sentence = i == 1 ? "dab" : "ab";
      for (int word = 0; word < 8; ++word) sentence += fmt::format(" {}", kWords[engine() % 4]);
      const double start = 1.0 * recording.size() / kRate;
      std::ranges::copy(Say(sentence, kRate, i + 1), std::back_inserter(recording));
      text += fmt::format("u{:02} {}\r\n", i, sentence);
      segments += fmt::format("u{:02} tape {} {}\n", i, start, 1.0 * recording.size() / kRate);
    }
    WriteFile("my corpus/the tape.wav", WavFormat{.rate = kRate}.File(recording));
    WriteFile("my corpus/wav.scp", "tape the tape.wav");
    WriteFile("my corpus/text", text);
    WriteFile("my corpus/segments", segments);
    WriteFile("my corpus/lexicon.txt", "ab A B\ncad C A D\ndb D B\nbc B C");
  }

  static std::string Recipe(std::string_view options = "") {
    return fmt::format(
        R"("$SOURCE/egs/template/run.sh" --corpus 'my corpus' --work 'my work' --rate 8000 --model dnn {})",
        options);
  }

  /// The same with a copy of the template, whose network is small.
  static std::string SmallRecipe(std::string_view options = "", std::string_view settings = "") {
    return fmt::format(
        R"(cp -r "$SOURCE/egs" . && sed -i '$i layers=relu:32 speeds=1 scales=0.15 penalties=2
           $i train_options+=(--warmup-steps=5); {}' egs/template/run.sh && SOURCE=. && {})",
        settings, Recipe(options));
  }
};

}  // namespace doppio
