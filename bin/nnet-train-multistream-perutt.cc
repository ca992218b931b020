#include "base/command-line.h"
#include "train/training-job.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Train a recurrent network for one iteration, on batches of whole utterances.
A batch has up to --num-streams of about one length, and up to --max-frames frames.
Targets are posteriors or alignments. With --cross-validate=true, leave <model-out> out.
Usage:   nnet-train-multistream-perutt [options] <features> <targets> <model-in> [<model-out>]
Example: nnet-train-multistream-perutt scp:feats.scp ark:post.ark init.nnet iter1.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-train-multistream-perutt", [&] {
    TrainerOptions options = TrainerOptions::KaldiDefaults(Batching::kUtterances);
    options.reader.max_frames = 8000;
    CommandLine command_line(kUsage);
    options.RegisterKaldiFlags(command_line);
    RunTrainingJob(options, command_line.Parse(argc, argv, 3, 4));
  });
}
