#include "base/command-line.h"
#include "base/log.h"
#include "feat/deltas.h"
#include "feat/feature-tally.h"
#include "io/declared-outputs.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Append time derivatives to features.
Usage:   add-deltas [options] <features-rspecifier> <features-wspecifier>
Example: add-deltas --delta-order=2 scp:feats.scp ark:-)";

int main(int argc, char** argv) {
  return RunMain("add-deltas", [&] {
    DeltaOptions options;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    const auto [features_in, features_out] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = features_out, .may_replace = {features_in}});

    const Deltas deltas(options);
    TableWriter<Matrix> writer(features_out);
    const FeatureTally tally =
        ForEachUtterance(features_in, [&](const std::string& key, const Matrix& features) {
          writer.Write(key, features.empty() ? Matrix(features.rows(), features.cols())
                                             : deltas.Compute(features));
        });
    writer.Close();
    Log("Added deltas to {}", tally.Summary());
  });
}
