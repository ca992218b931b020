// A small TDNN-F for the language of tones, which is trained once for all tests of a program.
#pragma once

#include <gmock/gmock.h>

#include <map>

#include "cli/tone-corpus.h"

namespace doppio {

class ToneRecogniserTest : public ToneCorpusTest {
 protected:
  static constexpr std::string_view kSentence = "db cad ab bc bc db ab cad";

  /// Leaves it in the folder `tdnnf`, and that of release 0.1.0 in `old`.
  void SetUp() override {
    static std::map<std::string, std::string> files;
    if (files.empty()) {
      WriteCorpus(50);
      Succeed(SmallRecipe("--model tdnnf",
                          "layers=tdnn:32,subsample:3,2*tdnnf:32/16 head= scales=1 pdfs=20; "
                          "train_options+=(--learn-rate=0.01 --num-streams=4 --max-iters=20)"));
      for (const auto& entry :
           std::filesystem::directory_iterator(Path("my work/recogniser/tdnnf"))) {
        const std::string name = entry.path().filename();
        if (entry.is_regular_file()) files[name] = ReadFile("my work/recogniser/tdnnf/" + name);
      }
      Succeed(R"(rm -r egs my\ work my\ corpus)");
    }
    for (const auto& [name, bytes] : files) WriteFile("tdnnf/" + name, bytes);
    Succeed(R"(cp -r "$SOURCE"/tests/released/0.1.0/{speech.wav,lexicon.txt} . &&
               cp -r "$SOURCE/tests/released/0.1.0/dnn" old)");
  }

  /// Returns the time at which it starts.
  double Add(std::string_view sentence) {
    const double start = seconds();
    std::ranges::copy(Say(sentence, kRate, ++sentences_), std::back_inserter(audio_));
    return start;
  }
  void AddPause(double length, float noise_level = 100) {
    std::minstd_rand engine(++sentences_);
    std::normal_distribution<float> noise;
    for (int i = 0; i < length * kRate; ++i)
      audio_.push_back(std::round(noise_level * noise(engine)));
  }
  double seconds() const { return 1.0 * audio_.size() / kRate; }
  /// And starts another recording.
  void Save(std::string_view name) {
    WriteFile(name, WavFormat{.rate = kRate}.File(std::exchange(audio_, {})));
  }

  Vector audio_;
  int sentences_ = 100;
};

}  // namespace doppio
