#include "base/command-line.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"
#include "io/table-writer.h"
#include "nnet/inference/ivector-table.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Append to each frame its online i-vector, as the trainers take it.
Usage:   append-ivectors [options] <features-rspecifier> <online-ivectors-rspecifier> <features-wspecifier>
Example: append-ivectors --online-ivector-period=10 scp:feats.scp scp:ivector_online.scp ark:-)";

int main(int argc, char** argv) {
  return RunMain("append-ivectors", [&] {
    int period = 10;
    CommandLine command_line(kUsage);
    command_line.Add("online-ivector-period", &period,
                     "Frames for each row of an utterance's i-vectors");
    const auto [features_table, ivectors_table, output] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = output});
    Require(period > 0, "--online-ivector-period must be positive");

    SequentialReader<Matrix> features(features_table);
    RandomAccessReader<Matrix> all_ivectors(ivectors_table);
    TableWriter<Matrix> writer(output);
    for (const auto& entry : features) {
      const std::string& key = entry.key;
      const Matrix& frames = entry.value;
      const std::optional<Matrix> ivectors = all_ivectors.Take(key);
      if (!ivectors || ivectors->empty())
        Fail("{} has no i-vectors for {}", all_ivectors.name(), key);
      InContext(UtterancePlace(features.name(), key),
                [&] { CheckOnlineIvectors(ivectors->rows(), period, frames.rows()); });
      Matrix joined(frames.rows(), frames.cols() + ivectors->cols());
      for (int t = 0; t < frames.rows(); ++t) {
        const auto rest = std::ranges::copy(frames.Row(t), joined.Row(t).begin()).out;
        std::ranges::copy(ivectors->Row(std::min(t / period, ivectors->rows() - 1)), rest);
      }
      writer.Write(key, joined);
    }
    all_ivectors.Close();
    writer.Close();
  });
}
