#include "base/log.h"
#include "io/output.h"
#include "nnet/model/subsampling.h"
#include "train/data/data-check.h"
#include "train/model-check.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Read what nnet-train would read, and list every problem with its place. Trains nothing.
The status is 0 only if training would use every utterance. Check a held-out set on its own.
Usage:   nnet-check [options] <features> <targets> <model>
Example: nnet-check --feature-transform=final.feature_transform scp:train.scp ark:train.ali init.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-check", [&] {
    TrainerOptions options;
    int& factor = options.augmentation.frame_subsampling_factor;
    CommandLine command_line(kUsage);
    options.RegisterDataFlags(command_line);
    command_line.Add(kSubsamplingFlag, OrAuto{&factor},
                     "CTC's labels and LF-MMI's phones must fit one in so many frames; auto: as "
                     "the model records, or else 1");
    const auto [features, targets, model] = command_line.Parse<3>(argc, argv);
    options.Check();
    RequireTables(features, targets, model);

    Nnet nnet = Nnet::Read(model);
    InContext(model, [&] { CheckModel(nnet, options); });
    const Nnet transform = ChooseFeatureTransform(options.feature_transform, nnet);
    const Objective objective = ObjectiveFor(options, nnet);
    Output output("-");
    const Findings found =
        CheckData({features, targets, options.frame_weights, options.utt_weights}, options.reader,
                  {FeatureCheck(transform, nnet), &objective}, ChooseSubsampling(factor, nnet),
                  [&](const std::string& line) { output.Write(line + '\n'); });
    output.Close();
    Log("{} utterances with {} frames are usable; {} note(s)", found.utterances, found.frames,
        found.notes);
    Require(found.problems == 0, "found {} problem(s)", found.problems);
  });
}
