#include "train/trainer-options.h"

namespace doppio {

void ScheduleOptions::Register(CommandLine& command_line) {
  command_line.Add("max-iters", &max_iters,
                   "Passes over the data; 0 means one, or up to 20 with --cv-features");
  command_line.Add("cv-features", &cv.features,
                   "Held-out features. With them the rate follows the newbob schedule, and the "
                   "best model is written");
  command_line.Add("cv-targets", &cv.targets, "Targets for --cv-features");
  command_line.Add("cv-frame-weights", &cv.frame_weights, "Frame weights for --cv-features");
  command_line.Add("cv-utt-weights", &cv.utt_weights, "Utterance weights for --cv-features");
  newbob.Register(command_line);
}

TrainerOptions TrainerOptions::KaldiDefaults(const std::string& batching) {
  return {.reader = {.max_skipped = 0.5F},
          .batching = {.batching = batching, .randomize = batching == "frames"}};
}

void TrainerOptions::Register(CommandLine& command_line) {
  command_line.Add("cross-validate", &cross_validate, "Only score the model; write none");
  command_line.Add("objective-function", &objective_function,
                   "xent, mse, or tasks side by side, as in multitask,xent,2456,1.0,mse,440,0.001");
  sgd.Register(command_line);
  command_line.Add("frame-weights", &frame_weights, "A table with a weight for each frame");
  command_line.Add("utt-weights", &utt_weights, "A table with a weight for each utterance");
  reader.Register(command_line);
  RegisterCommon(command_line);
}

void TrainerOptions::RegisterCommon(CommandLine& command_line) {
  command_line.Add("binary", &binary, "Write the model in binary");
  command_line.Add("feature-transform", &feature_transform,
                   "A model that is run on the features first, and not trained");
  batching.Register(command_line);
  command_line.Add("loss-report-frames", &loss_report_frames,
                   "Frames in each stretch of the closing 'progress' list; 0 for none");
  command_line.Add("seed", &seed, "Seed for shuffling and all other random choices");
  command_line.Add("randomizer-seed", &seed, "The same as --seed");
  command_line.Add("fuse", &fuse, "Run neighbouring components as one op where possible");
  device.Register(command_line);
  profile.Register(command_line);
}

void TrainerOptions::Check() const {
  sgd.Check();
  schedule.newbob.Check();
  Require(reader.max_skipped >= 0 && reader.max_skipped <= 1,
          "--max-skipped is a share from 0 to 1, but is {}", reader.max_skipped);
  Require(reader.length_tolerance >= 0 && reader.max_frames > 0,
          "--length-tolerance can't be negative, and --max-frames must be positive");
  Require(schedule.max_iters >= 0, "--max-iters: expected 0 or more but found {}",
          schedule.max_iters);
  Require(schedule.cv.features.empty() == schedule.cv.targets.empty(),
          "--cv-features and --cv-targets must be given together");
  Require(
      schedule.has_cv() || (schedule.newbob == NewbobOptions() &&
                            schedule.cv.frame_weights.empty() && schedule.cv.utt_weights.empty()),
      "the newbob schedule's flags and --cv-*-weights need --cv-features and --cv-targets");
  Require(!cross_validate || (schedule.iterations() == 1 && !schedule.has_cv()),
          "--cross-validate makes one pass, so it takes neither --max-iters nor --cv-features");
}

}  // namespace doppio
