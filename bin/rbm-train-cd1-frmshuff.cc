#include "base/command-line.h"
#include "train/rbm/rbm-job.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Train an RBM by contrastive divergence, on shuffled frames.
Usage:   rbm-train-cd1-frmshuff [options] <model-in> <features> <model-out>
Example: rbm-train-cd1-frmshuff --learn-rate=0.01 1.rbm.init scp:feats.scp 1.rbm)";

int main(int argc, char** argv) {
  return RunMain("rbm-train-cd1-frmshuff", [&] {
    RbmJobOptions options;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    RunRbmJob(options, command_line.Parse<3>(argc, argv));
  });
}
