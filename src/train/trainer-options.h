// The flags that all trainers share.
#pragma once

#include <string>

#include "base/command-line.h"
#include "criterion/lfmmi-options.h"
#include "cumatrix/device-options.h"
#include "cumatrix/profile-output.h"
#include "optimizer/optimizer-options.h"
#include "train/batching/batching.h"
#include "train/checkpoint/checkpoint-options.h"
#include "train/data/augmentation.h"
#include "train/data/data-set.h"
#include "train/loop/schedule.h"
#include "train/parallel/parallel-options.h"

namespace doppio {

struct TrainerOptions {
  static constexpr std::string_view kTransformFlag = "feature-transform";
  static constexpr std::string_view kTransformHelp =
      "A model that is run on the features first, and not trained; auto: the one that the model "
      "records";

  bool binary = true;
  bool cross_validate = false;
  std::string feature_transform = "auto";
  std::string frame_weights;
  std::string utt_weights;
  std::string lattices;
  std::string cache_size = "0";
  std::string objective_function = "xent";
  float label_smoothing = 0;
  int loss_report_frames = 1800000;
  bool fuse = true;
  int seed = 777;
  bool records_input = true;  // in the model, which then is more than Kaldi writes
  bool is_strict = true;      // of the last model; see IsRuined()

  LfMmiOptions lfmmi;
  LatticeLossOptions lattice;
  DeviceOptions device;
  ProfileOptions profile;
  OptimizerOptions optimizer;
  ReaderOptions reader;
  BatchingOptions batching;
  AugmentationOptions augmentation;
  ScheduleOptions schedule;
  CheckpointOptions checkpoints;
  ParallelOptions parallel;

  /// For the programs with Kaldi's names, whose scripts expect more to be skipped, and judge each
  /// iteration themselves.
  static TrainerOptions KaldiDefaults(Batching batching);

  /// Adds the flags of the programs with Kaldi's names.
  void RegisterKaldiFlags(CommandLine& command_line);
  /// Those of them that say what the data must be like.
  void RegisterDataFlags(CommandLine& command_line);
  /// Those that need no targets, apart from --feature-transform.
  void RegisterRunFlags(CommandLine& command_line);
  /// The flags that nnet-train alone has.
  void RegisterMethodFlags(CommandLine& command_line);
  /// Declares the outputs, and throws if one is a table that would be opened only later.
  void DeclareFiles(const DataSet& data, const std::string& model_in,
                    const std::string& model_out) const;
  /// `batching`, with the kind of batch that a sequence criterion needs.
  BatchingOptions BatchingUnder(const Objective& objective, const Nnet& nnet) const;
  /// Fills in what follows from other flags, and from the objective.
  TrainerOptions Resolved(const Objective& objective, const Nnet& nnet) const;
  /// Throws on a value out of range, or flags that contradict each other.
  void Check() const;
};

}  // namespace doppio
