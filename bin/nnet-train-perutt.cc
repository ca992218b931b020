#include "base/command-line.h"
#include "train/training-job.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Train a network for one iteration, with an update after each utterance.
Targets are posteriors or alignments. With --cross-validate=true, leave <model-out> out.
Usage:   nnet-train-perutt [options] <features> <targets> <model-in> [<model-out>]
Example: nnet-train-perutt scp:feats.scp ark:post.ark init.nnet iter1.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-train-perutt", [&] {
    TrainerOptions options = TrainerOptions::KaldiDefaults(Batching::kUtterances);
    options.reader.max_frames = 6000;
    options.batching.has_one_stream = true;
    CommandLine command_line(kUsage);
    options.RegisterKaldiFlags(command_line);
    RunTrainingJob(options, command_line.Parse(argc, argv, 3, 4));
  });
}
