#include "base/command-line.h"
#include "base/log.h"
#include "decoder/bayes-risk.h"
#include "decoder/calibration.h"
#include "decoder/lattice-table.h"
#include "decoder/word-errors.h"
#include "hmm/transcripts.h"
#include "io/declared-outputs.h"
#include "io/output.h"
#include "io/table-reader.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Learn how likely a word is to be right, given its posterior, for a recogniser's confidence.conf.
Usage:   calibrate-confidences [options] <lattices-rspecifier> <text-rspecifier> <conf-out>
Example: calibrate-confidences --config=decode.conf --word-symbol-table=words.txt ark:dev.lats ark:dev.text confidence.conf)";

int main(int argc, char** argv) {
  return RunMain("calibrate-confidences", [&] {
    LatticeScales scales;
    WordNames names;
    CommandLine command_line(kUsage);
    RegisterScales(command_line, scales);
    names.Register(command_line);
    const auto [lattices, text, output] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = output});
    CheckScales(scales);
    names.Read(/*is_needed=*/true);

    RandomAccessReader<Transcript> transcripts(text);
    std::vector<JudgedWord> judged;
    const auto judge = [&](const std::string& key, const Lattice& lattice) {
      const Transcript* said = transcripts.Find(key);
      Require(said != nullptr, "{} has no transcript for it", transcripts.name());
      const std::vector<TimedWord> words = WordsWithConfidences(lattice, scales, false);
      std::vector<int> heard(words.size());
      std::ranges::transform(words, heard.begin(), &TimedWord::word);
      for (auto word = words.begin(); const Edit edit : FindEdits(said->words, names.Of(heard))) {
        if (edit != Edit::kDeletion)
          judged.push_back({word++->confidence.value_or(0), edit == Edit::kCorrect});
      }
    };
    ForEachLattice(lattices, /*needs_times=*/false, judge);
    transcripts.Close();

    const Calibration calibration = Calibration::Fit(judged);
    WriteBytes(output, fmt::format("--confidence-slope={:.4f}\n--confidence-offset={:.4f}\n",
                                   calibration.slope, calibration.offset));
    const int64_t right = std::ranges::count(judged, true, &JudgedWord::is_right);
    Log("{} of {} words are right", right, judged.size());
    if (right == 0 || right == std::ssize(judged)) return;
    const double before = NormalisedCrossEntropy(judged);
    for (JudgedWord& word : judged) word.confidence = calibration.Apply(word.confidence);
    Log("The normalised cross-entropy rises from {:.3f} to {:.3f}", before,
        NormalisedCrossEntropy(judged));
  });
}
