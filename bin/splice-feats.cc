#include <algorithm>

#include "base/command-line.h"
#include "base/log.h"
#include "feat/feature-tally.h"
#include "io/declared-outputs.h"
#include "io/object-reader.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Join each frame with its neighbours; the first and last frames repeat.
Usage:   splice-feats [options] <features-rspecifier> <features-wspecifier>
Example: splice-feats --left-context=5 --right-context=5 scp:feats.scp ark:-)";

static Matrix Spliced(const Matrix& features, int left, int right) {
  const int width = left + 1 + right;
  CheckedMatrixSize(width, features.cols());
  CheckedMatrixSize(features.rows(), width * features.cols());
  Matrix spliced(features.rows(), width * features.cols());
  for (int t = 0; t < features.rows(); ++t) {
    for (int k = 0; k < width; ++k) {
      std::ranges::copy(features.Row(std::clamp(t + k - left, 0, features.rows() - 1)),
                        spliced.Row(t).begin() + k * features.cols());
    }
  }
  return spliced;
}

int main(int argc, char** argv) {
  return RunMain("splice-feats", [&] {
    int left = 4;
    int right = 4;
    CommandLine command_line(kUsage);
    command_line.Add("left-context", &left, "Frames before");
    command_line.Add("right-context", &right, "Frames after");
    const auto [input, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output, .may_replace = {input}});

    constexpr int kMost = 1'000'000;
    Require(std::min(left, right) >= 0 && std::max(left, right) <= kMost,
            "--left-context and --right-context must be from 0 to {}", kMost);
    TableWriter<Matrix> writer(output);
    const FeatureTally tally =
        ForEachUtterance(input, [&](const std::string& key, const Matrix& features) {
          writer.Write(key, features.empty() ? Matrix(features.rows(), features.cols())
                                             : Spliced(features, left, right));
        });
    writer.Close();
    Log("Spliced {}", tally.Summary());
  });
}
