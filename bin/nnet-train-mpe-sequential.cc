#include "base/command-line.h"
#include "base/text.h"
#include "train/sequence-training.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Train a network for one iteration by MPE or sMBR on lattices, with an update after each utterance.
Lattices and alignments have transition-ids. Without <model-out>, it only scores the model.
Usage:   nnet-train-mpe-sequential [options] <model-in> <transition-model> <features> <lattices> <alignments> [<model-out>]
Example: nnet-train-mpe-sequential --do-smbr --acoustic-scale=0.1 0.nnet final.mdl scp:feats.scp scp:lat.scp ark:ali.ark 1.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-train-mpe-sequential", [&] {
    std::string silence;
    CommandLine command_line(kUsage);
    SequenceTraining training("mpe", command_line);
    LatticeLossOptions& options = training.lattice();
    command_line.Add("do-smbr", &options.compares_pdfs,
                     "A frame is right if it has the aligned pdf, and not just the phone");
    command_line.Add("silence-phones", &silence,
                     "The silence phones, as in 1:2:3. A frame of silence never counts as right");
    command_line.Add(
        "one-silence-class", &options.has_one_silence_class,
        "Count a frame of silence as right wherever the alignment has any silence phone");
    const std::vector<std::string> arguments = command_line.Parse(argc, argv, 5, 6);
    if (!silence.empty())
      options.silence_phones =
          InContext("--silence-phones", [&] { return ParsePositiveList(silence); });
    training.Run(arguments);
  });
}
