#include "base/command-line.h"
#include "train/training-job.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Train a network, and print where the time went.
The batching follows from the model: shuffled frames or chunks, streams, or whole utterances.
Targets are alignments, posteriors, CTC's labels or LF-MMI's numerators.
Runs one iteration, or --max-iters of them. With --cv-features and --cv-targets it by default
follows the newbob schedule and writes the best model.
Usage:   nnet-train [options] <features> <targets> <model-in> <model-out>
Example: nnet-train --cv-features=scp:dev.scp --cv-targets=ark:dev.ali \
           scp:train.scp ark:train.ali init.nnet final.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-train", [&] {
    TrainerOptions options{
        .optimizer = {.learn_rate = OptimizerOptions::kAutomaticRate, .rule = "auto"}};
    CommandLine command_line(kUsage);
    options.RegisterKaldiFlags(command_line);
    options.RegisterMethodFlags(command_line);
    const std::vector<std::string> arguments = command_line.Parse(argc, argv, 3, 4);
    Require(options.optimizer.is_adam() || !command_line.WasGiven("weight-decay"),
            "--weight-decay and --adam-* need --optimizer=adamw or muon; SGD has --l2-penalty");
    RunTrainingJob(options, arguments);
  });
}
