#include <optional>

#include "base/command-line.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "feat/cmvn-tables.h"
#include "feat/feature-tally.h"
#include "io/declared-outputs.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Normalise the mean and, optionally, the variance of features.
A table holds statistics by utterance or, with --utt2spk, by speaker; a file holds global ones.
Usage:   apply-cmvn [options] <stats-rspecifier>|<stats-file> <features-rspecifier>
                    <features-wspecifier>
Example: apply-cmvn --utt2spk=ark:utt2spk scp:cmvn.scp scp:feats.scp ark:-)";

int main(int argc, char** argv) {
  return RunMain("apply-cmvn", [&] {
    CmvnOptions options;
    bool norm_means = true;
    std::string skip_dims;
    std::string utt2spk;
    CommandLine command_line(kUsage);
    command_line.Add("norm-means", &norm_means, "Subtract the mean; if false, only copy");
    command_line.Add("norm-vars", &options.norm_vars, "Divide by the standard deviation, too");
    command_line.Add("reverse", &options.reverse, "Undo the normalisation");
    command_line.Add("skip-dims", &skip_dims, "Columns to leave alone, from 0, as in 13:14:15");
    command_line.Add("utt2spk", &utt2spk, "Table of each utterance's speaker");
    const auto [stats, features_in, features_out] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = features_out, .may_replace = {features_in}});
    Require(norm_means || !options.norm_vars, "--norm-vars=true needs --norm-means=true");
    for (const std::string_view dim : Split(skip_dims, ":")) {
      options.skip_dims.push_back(InContext("--skip-dims", [&] { return ParseNumber<int>(dim); }));
    }

    std::optional<CmvnNormalizer> normalizer;
    if (norm_means) normalizer.emplace(stats, utt2spk, options);
    TableWriter<Matrix> writer(features_out);
    const FeatureTally tally =
        ForEachUtterance(features_in, [&](const std::string& key, Matrix& features) {
          if (normalizer) normalizer->Apply(key, features);
          writer.Write(key, features);
        });
    if (normalizer) normalizer->Close();
    writer.Close();
    Log("{} {}", norm_means ? "Normalised" : "Copied", tally.Summary());
  });
}
