#include "base/command-line.h"
#include "train/training-job.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Train a network for one iteration, on shuffled frames.
Targets are posteriors or alignments. With --cross-validate=true, leave <model-out> out.
Usage:   nnet-train-frmshuff [options] <features> <targets> <model-in> [<model-out>]
Example: nnet-train-frmshuff scp:feats.scp ark:post.ark init.nnet iter1.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-train-frmshuff", [&] {
    TrainerOptions options = TrainerOptions::KaldiDefaults(Batching::kFrames);
    CommandLine command_line(kUsage);
    options.RegisterKaldiFlags(command_line);
    RunTrainingJob(options, command_line.Parse(argc, argv, 3, 4));
  });
}
