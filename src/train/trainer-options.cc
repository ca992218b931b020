#include "train/trainer-options.h"

#include "criterion/objective.h"
#include "io/declared-outputs.h"

namespace doppio {

TrainerOptions TrainerOptions::KaldiDefaults(Batching batching) {
  return {.records_input = false,
          .is_strict = false,
          .reader = {.max_skipped = 0.5F, .counts_every_skip = false},
          .batching = {.kind = std::string(ToString(batching)),
                       .randomize = batching == Batching::kFrames}};
}

void TrainerOptions::RegisterKaldiFlags(CommandLine& command_line) {
  command_line.Add("cross-validate", &cross_validate, "Only score the model; write none");
  RegisterDataFlags(command_line);
  command_line.Add("max-skipped", &reader.max_skipped,
                   reader.counts_every_skip
                       ? "Fail if a larger share of the utterances is skipped, for any reason"
                       : "Fail if a larger share of the utterances lacks targets or weights, or "
                         "differs from them in length");
  optimizer.RegisterKaldiFlags(command_line);
  parallel.Register(command_line);
  RegisterRunFlags(command_line);
}

void TrainerOptions::RegisterDataFlags(CommandLine& command_line) {
  command_line.Add(kTransformFlag, &feature_transform, kTransformHelp);
  command_line.Add("objective-function", &objective_function,
                   "xent, mse, ctc, lfmmi or lfmmi-flat-start; one for each output, as in "
                   "output=xent,output-xent=0.1*xent; "
                   "or tasks side by side, as in multitask,xent,2456,1.0,mse,440,0.001");
  lfmmi.Register(command_line);
  command_line.Add("frame-weights", &frame_weights, "A table with a weight for each frame");
  command_line.Add("utt-weights", &utt_weights, "A table with a weight for each utterance");
  command_line.Add("length-tolerance", &reader.length_tolerance,
                   "Features and targets whose lengths differ by less are cut to the shorter");
  command_line.Add("max-frames", &reader.max_frames,
                   "Longer utterances are skipped. It also limits a batch of whole utterances");
}

void TrainerOptions::RegisterRunFlags(CommandLine& command_line) {
  command_line.Add("binary", &binary, "Write the model in binary");
  batching.Register(command_line);
  command_line.Add("loss-report-frames", &loss_report_frames,
                   "Frames in each stretch of the closing 'progress' list; 0 for none");
  command_line.Add("seed", &seed, "Seed for shuffling and all other random choices");
  command_line.Add("randomizer-seed", &seed, "The same as --seed");
  command_line.Add("fuse", &fuse, "Run neighbouring components as one op where possible");
  checkpoints.Register(command_line);
  device.Register(command_line);
  profile.Register(command_line);
}

void TrainerOptions::RegisterMethodFlags(CommandLine& command_line) {
  schedule.Register(command_line);
  optimizer.RegisterMethodFlags(command_line);
  command_line.Add("label-smoothing", &label_smoothing,
                   "The share of each target that is spread over all outputs");
  augmentation.Register(command_line);
  command_line.Add("cache-size", &cache_size,
                   "Keep up to so much of the features in memory after their first pass, as in 4G; "
                   "auto: a quarter of the memory, and at most 8G");
}

void TrainerOptions::DeclareFiles(const DataSet& data, const std::string& model_in,
                                  const std::string& model_out) const {
  DeclareOutputs({.main = model_out,
                  .may_replace = {model_in},
                  .sides = {{"--profile-json", profile.json}, {"--trace", profile.trace}}});
  for (const DataSet& set : {data, schedule.cv}) {
    for (const std::string& table :
         {set.features, set.targets, set.frame_weights, set.utt_weights, set.lattices})
      RequireNotOutput(table);
  }
}

BatchingOptions TrainerOptions::BatchingUnder(const Objective& objective, const Nnet& nnet) const {
  BatchingOptions needed = batching;
  if (objective.main_criterion().extent() == Criterion::Extent::kUtterance) {
    needed.kind = ToString(Batching::kUtterances);
  } else if (!objective.has_frame_targets() && !batching.ChosenKind() &&
             batching.KindFor(nnet) != Batching::kUtterances) {
    needed.kind = ToString(Batching::kShuffledChunks);
  }
  return needed;
}

TrainerOptions TrainerOptions::Resolved(const Objective& objective, const Nnet& nnet) const {
  TrainerOptions resolved = *this;
  resolved.optimizer.has_moving_rate = schedule.has_moving_rate();
  resolved.batching = BatchingUnder(objective, nnet);
  // AdamW's steps don't shrink with the gradient, so over short blocks the velocity overshoots.
  if (parallel.has_blocks() && parallel.sync_steps == 0 && optimizer.is_adam())
    resolved.parallel.sync_steps = ParallelOptions::kLongestAutomaticBlock;
  return resolved;
}

void TrainerOptions::Check() const {
  optimizer.Check();
  schedule.Check();
  lfmmi.Check();
  augmentation.Check();
  checkpoints.Check();
  parallel.Check();
  Require(!cross_validate || !checkpoints.has_folder(),
          "--cross-validate changes nothing, so it takes no --checkpoint-dir");
  batching.ChosenKind();
  Require(reader.max_skipped >= 0 && reader.max_skipped <= 1,
          "--max-skipped is a share from 0 to 1, but is {}", reader.max_skipped);
  Require(reader.length_tolerance >= 0 && reader.max_frames > 0,
          "--length-tolerance can't be negative, and --max-frames must be positive");
  Require(!cross_validate || (schedule.iterations() == 1 && !schedule.has_cv()),
          "--cross-validate makes one pass, so it takes neither --max-iters nor --cv-features");
}

}  // namespace doppio
