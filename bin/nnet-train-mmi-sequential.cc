#include "base/command-line.h"
#include "train/sequence-training.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Train a network for one iteration by MMI on lattices, with an update after each utterance.
Lattices and alignments have transition-ids. Without <model-out>, it only scores the model.
Usage:   nnet-train-mmi-sequential [options] <model-in> <transition-model> <features> <lattices> <alignments> [<model-out>]
Example: nnet-train-mmi-sequential --acoustic-scale=0.1 0.nnet final.mdl scp:feats.scp scp:lat.scp ark:ali.ark 1.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-train-mmi-sequential", [&] {
    CommandLine command_line(kUsage);
    SequenceTraining training("mmi", command_line);
    command_line.Add("drop-frames", &training.lattice().drops_frames,
                     "Learn nothing from a frame whose aligned pdf the lattice lacks");
    training.Run(command_line.Parse(argc, argv, 5, 6));
  });
}
