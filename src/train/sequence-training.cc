#include "train/sequence-training.h"

#include <algorithm>

#include "hmm/transition-model.h"
#include "io/declared-outputs.h"
#include "train/training-job.h"

namespace doppio {

SequenceTraining::SequenceTraining(std::string_view criterion, CommandLine& command_line)
    : options_(TrainerOptions::KaldiDefaults(Batching::kUtterances)) {
  options_.objective_function = criterion;
  options_.optimizer.learn_rate = 1e-5F;
  options_.reader.max_frames = 6000;
  options_.reader.length_tolerance = 0;
  options_.batching.has_one_stream = true;

  LatticeLossOptions& lattice = options_.lattice;
  command_line.Add("acoustic-scale", &lattice.acoustic_scale, "The weight of the network's scores");
  command_line.Add("lm-scale", &lattice.lm_scale, "The weight of the lattices' graph costs");
  command_line.Add("old-acoustic-scale", &lattice.old_acoustic_scale,
                   "Add the lattices' own acoustic scores to the network's, with this weight");
  command_line.Add("class-frame-counts", &counts_,
                   "A vector of counts, whose log priors are taken off the output");
  command_line.Add("prior-scale", &prior_scale_, "Scale of the log priors");
  command_line.Add("prior-floor", &prior_floor_, "A class with a smaller prior is ruled out");
  command_line.Add(TrainerOptions::kTransformFlag, &options_.feature_transform,
                   TrainerOptions::kTransformHelp);
  command_line.Add("max-frames", &options_.reader.max_frames, "Longer utterances are skipped");
  command_line.Add("max-skipped", &options_.reader.max_skipped,
                   "Fail if a larger share of the utterances lacks a lattice or an alignment, or "
                   "differs from them in length");
  options_.optimizer.RegisterKaldiFlags(command_line);
  options_.RegisterRunFlags(command_line);
}

void SequenceTraining::Run(const std::vector<std::string>& arguments) {
  enum Argument { kModel, kTransitions, kFeatures, kLattices, kAlignments, kOutput };
  std::vector<std::string> as_in_nnet_train = {arguments[kFeatures], arguments[kAlignments],
                                               arguments[kModel]};
  options_.lattices = arguments[kLattices];
  options_.cross_validate = arguments.size() == kOutput;
  if (!options_.cross_validate) {
    as_in_nnet_train.push_back(arguments[kOutput]);
    // The two files below are read before the job declares its outputs.
    DeclareOutputs({.main = arguments[kOutput], .may_replace = {arguments[kModel]}});
  }
  LatticeLossOptions& lattice = options_.lattice;
  lattice.transitions =
      std::make_shared<TransitionModel>(TransitionModel::Read(arguments[kTransitions]));
  for (const int phone : lattice.silence_phones) {
    Require(std::ranges::count(lattice.transitions->tuples(), phone,
                               &TransitionModel::Tuple::phone) > 0,
            "--silence-phones: {} has no phone {}", arguments[kTransitions], phone);
  }
  if (counts_.empty()) {
    WarnOfUnusedPriorFlags(prior_scale_, prior_floor_);
  } else {
    lattice.log_priors = ReadLogPriors(counts_, prior_floor_);
  }
  for (float& prior : lattice.log_priors) prior *= prior_scale_;
  RunTrainingJob(options_, as_in_nnet_train);
}

}  // namespace doppio
