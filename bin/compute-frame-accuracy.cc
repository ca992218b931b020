#include <algorithm>
#include <cmath>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/command-line.h"
#include "base/error.h"
#include "base/log.h"
#include "io/output.h"
#include "io/table-reader.h"

using namespace doppio;

namespace {

constexpr std::string_view kUsage =
    R"(Print the share of frames whose highest score is that of the alignment's label.
Usage:   compute-frame-accuracy [options] <scores-rspecifier> <alignments-rspecifier>
Example: nnet-forward final.nnet scp:feats.scp ark:- | compute-frame-accuracy ark:- ark:test.ali)";

struct Counts {
  int64_t correct = 0;
  int64_t frames = 0;
  int64_t utterances = 0;
  int64_t trimmed = 0;  // utterances whose scores and labels differ in length
};

/// Among equal scores the first wins. Infinities are allowed: they are the logs of zeros.
bool IsCorrect(ConstVectorView scores, int label, int frame) {
  Require(label >= 0 && label < std::ssize(scores),
          "frame {} has the label {} but scores for 0 to {}; is ali-to-pdf missing?", frame, label,
          std::ssize(scores) - 1);
  const auto nan = std::ranges::find_if(scores, [](float score) { return std::isnan(score); });
  Require(nan == scores.end(), "frame {}, column {} is NaN", frame, nan - scores.begin());
  return std::ranges::max_element(scores) - scores.begin() == label;
}

void AddUtterance(const Matrix& scores, std::span<const int> labels, int length_tolerance,
                  Counts& counts) {
  const int num_labels = static_cast<int>(labels.size());
  const int difference = std::abs(scores.rows() - num_labels);
  Require(difference == 0 || difference < length_tolerance,
          "{} frames of scores but {} labels; they must be equal or differ by less than "
          "--length-tolerance={}",
          scores.rows(), num_labels, length_tolerance);
  const int frames = std::min(scores.rows(), num_labels);
  for (int t = 0; t < frames; ++t) counts.correct += IsCorrect(scores.Row(t), labels[t], t) ? 1 : 0;
  counts.frames += frames;
  counts.utterances += 1;
  counts.trimmed += scores.rows() != num_labels ? 1 : 0;
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("compute-frame-accuracy", [&] {
    int length_tolerance = 5;
    CommandLine command_line(kUsage);
    command_line.Add("length-tolerance", &length_tolerance,
                     "Scores and labels whose lengths differ by less are cut to the shorter");
    const auto [scores_table, alignments_table] = command_line.Parse<2>(argc, argv);
    Require(length_tolerance >= 0, "--length-tolerance can't be negative");

    SequentialReader<Matrix> all_scores(scores_table);
    SequentialReader<std::vector<int>> alignments(alignments_table);
    std::map<std::string, std::vector<int>> unscored;
    for (auto& [key, labels] : alignments) unscored.emplace(key, std::move(labels));

    Counts counts;
    for (const auto& entry : all_scores) {
      const auto labels = unscored.extract(entry.key);
      if (!labels) Fail("{} has no alignment for utterance {}", alignments.name(), entry.key);
      InContext(UtterancePlace(all_scores.name(), entry.key),
                [&] { AddUtterance(entry.value, labels.mapped(), length_tolerance, counts); });
    }
    Require(counts.frames > 0, "{} has no frames to score", all_scores.name());
    if (!unscored.empty()) {
      Warn("{} of the {} alignments in {} got no scores, such as {}", unscored.size(),
           std::ssize(unscored) + counts.utterances, alignments.name(), unscored.begin()->first);
    }

    WriteBytes(
        "-", fmt::format("Frame accuracy {:.2f}% ({} of {} frames; utterances: {}, trimmed: {})\n",
                         100.0 * counts.correct / counts.frames, counts.correct, counts.frames,
                         counts.utterances, counts.trimmed));
  });
}
