#include "base/command-line.h"
#include "base/log.h"
#include "feat/feature-tally.h"
#include "io/declared-outputs.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Turn features into posteriors, as targets for --objective-function=mse.
Usage:   feat-to-post [options] <features-rspecifier> <posteriors-wspecifier>
Example: feat-to-post scp:clean.scp ark:clean.post)";

int main(int argc, char** argv) {
  return RunMain("feat-to-post", [&] {
    const auto [input, output] = CommandLine(kUsage).Parse<2>(argc, argv);
    DeclareOutputs({.main = output});
    TableWriter<Posterior> writer(output);
    const FeatureTally tally =
        ForEachUtterance(input, [&](const std::string& key, const Matrix& features) {
          Posterior posterior;
          for (int t = 0; t < features.rows(); ++t) {
            for (int c = 0; c < features.cols(); ++c) posterior.Add({c, features(t, c)});
            posterior.EndFrame();
          }
          writer.Write(key, posterior);
        });
    writer.Close();
    Log("Converted {}", tally.Summary());
  });
}
