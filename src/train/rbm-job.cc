#include "train/rbm-job.h"

#include "base/log.h"
#include "train/device-rule.h"
#include "train/trainer.h"

namespace doppio {

void RbmJobOptions::Register(CommandLine& command_line) {
  rbm.Register(command_line);
  command_line.Add("num-iters", &iterations,
                   "Passes over the data; the schedule runs through them");
  command_line.Add("max-frames", &trainer.reader.max_frames, "Longer utterances are skipped");
  trainer.RegisterCommon(command_line);
}

void RunRbmJob(const RbmJobOptions& options, std::span<const std::string, 3> arguments) {
  const TrainerOptions& common = options.trainer;
  common.Check();
  options.rbm.Check();
  common.profile.CheckApartFrom({arguments[0], arguments[1], common.feature_transform},
                                arguments[2]);
  const DataSet data{.features = arguments[1]};
  Require(options.iterations > 0, "--num-iters must be positive");
  if (options.iterations > 1) data.RequireRereadable();
  CheckWritable(arguments[2]);

  const Nnet nnet = Nnet::Read(arguments[0]);
  Rbm& rbm = InContext(arguments[0], [&]() -> Rbm& { return Rbm::TheOneIn(nnet.components()); });
  const Nnet transform = ReadFeatureTransform(common.feature_transform, nnet);
  Device device(DeviceOptionsFor(common, nnet));
  ProfileOutput profiles(device, common.profile,
                         {.batch_flag = "--minibatch-size", .is_fused = common.fuse});
  const int seed = SeedFor(common.seed, nnet);
  RbmStep step(device, rbm, options.rbm, {.fuse = common.fuse, .seed = seed});
  Trainer trainer(device, step, nnet, transform, common, seed);

  int shrinks = 0;
  for (int iteration = 1; iteration <= options.iterations; ++iteration) {
    Log("Iteration {} of {}", iteration, options.iterations);
    const IterationResult result = trainer.Train(data, iteration);
    result.Log();
    if (const int now = step.CountShrinks(); now > shrinks) {
      Warn("The rebuilt data ran away {} time(s), and the model shrank. Try a lower --learn-rate",
           now - std::exchange(shrinks, now));
    }
    const Report report = profiles.Complete(result.report);
    profiles.PrintTable(report);
    profiles.WriteJson(report);
  }
  profiles.Close();
  nnet.Write(arguments[2], common.binary);
}

}  // namespace doppio
