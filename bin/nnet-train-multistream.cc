#include <limits>

#include "base/command-line.h"
#include "train/training-job.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Train a recurrent network for one iteration, on chunks of several utterances.
The state of a one-directional LSTM carries over from chunk to chunk; its derivatives don't.
Targets are posteriors or alignments. With --cross-validate=true, leave <model-out> out.
Usage:   nnet-train-multistream [options] <features> <targets> <model-in> [<model-out>]
Example: nnet-train-multistream --num-streams=10 scp:feats.scp ark:post.ark init.nnet iter1.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-train-multistream", [&] {
    TrainerOptions options = TrainerOptions::KaldiDefaults(Batching::kChunks);
    options.reader.max_frames = std::numeric_limits<int>::max();
    CommandLine command_line(kUsage);
    options.RegisterKaldiFlags(command_line);
    RunTrainingJob(options, command_line.Parse(argc, argv, 3, 4));
  });
}
