#include "train/rbm/rbm-job.h"

#include "base/log.h"
#include "train/loop/job.h"

namespace doppio {
namespace {

Nnet ReadRbm(const std::string& rxfilename) {
  Nnet nnet = Nnet::Read(rxfilename);
  InContext(rxfilename, [&] { Rbm::TheOneIn(nnet.components()); });
  return nnet;
}

class RbmJob final : public Job {
 public:
  RbmJob(Ranks& alone, const RbmJobOptions& options, DataSet data, const std::string& model)
      : Job(alone, options.trainer,
            {.option = "num-iters", .value = options.iterations, .usual = 1, .may_rise = true},
            std::move(data), ReadRbm(model),
            Checkpointer::Open(alone, options.trainer.checkpoints)),
        iterations_(options.iterations),
        step_(device(), Rbm::TheOneIn(nnet().components()), options.rbm, plan_options()) {
    Use(step_);
  }

 private:
  void RunIterations() override {
    for (; iteration() <= iterations_; NextIteration()) {
      RunIteration();
      if (const int now = step_.CountShrinks(); now > shrinks_) {
        Warn("The rebuilt data ran away {} time(s), and the model shrank. Try a lower --learn-rate",
             now - std::exchange(shrinks_, now));
      }
    }
  }

  void BeginIteration() override { Log("Iteration {} of {}", iteration(), iterations_); }
  void Exchange(const StateExchange& state) override { state("shrinks", shrinks_); }

  int iterations_;
  RbmStep step_;
  int shrinks_ = 0;  // that the user was told of
};

}  // namespace

void RbmJobOptions::Register(CommandLine& command_line) {
  rbm.Register(command_line);
  command_line.Add("num-iters", &iterations,
                   "Passes over the data; the schedule runs through them");
  command_line.Add("max-frames", &trainer.reader.max_frames, "Longer utterances are skipped");
  command_line.Add(TrainerOptions::kTransformFlag, &trainer.feature_transform,
                   TrainerOptions::kTransformHelp);
  trainer.RegisterRunFlags(command_line);
}

void RunRbmJob(const RbmJobOptions& options, std::span<const std::string, 3> arguments) {
  const TrainerOptions& common = options.trainer;
  common.Check();
  options.rbm.Check();
  Require(!common.parallel.WantedLaunch(),
          "an RBM trains on one rank; run this without a launcher");
  const DataSet data{.features = arguments[1]};
  Require(options.iterations > 0, "--num-iters must be positive");
  if (options.iterations > 1) data.RequireRereadable();
  common.DeclareFiles(data, arguments[0], arguments[2]);

  Ranks alone;
  RbmJob(alone, options, data, arguments[0]).Train(arguments[2]);
}

}  // namespace doppio
