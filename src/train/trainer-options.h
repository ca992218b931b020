// The flags that all trainers share.
#pragma once

#include <string>

#include "base/command-line.h"
#include "cumatrix/device-options.h"
#include "cumatrix/profile-output.h"
#include "nnet/optimizer-options.h"
#include "train/augmentation.h"
#include "train/batching.h"
#include "train/schedule.h"
#include "train/utterance-reader.h"

namespace doppio {

struct TrainerOptions {
  bool binary = true;
  bool cross_validate = false;
  std::string feature_transform;
  std::string frame_weights;
  std::string utt_weights;
  std::string objective_function = "xent";
  float label_smoothing = 0;
  int loss_report_frames = 1800000;
  bool fuse = true;
  int seed = 777;

  DeviceOptions device;
  ProfileOptions profile;
  OptimizerOptions optimizer;
  ReaderOptions reader;
  BatchingOptions batching;
  AugmentationOptions augmentation;
  ScheduleOptions schedule;

  /// For the programs with Kaldi's names, whose scripts expect more to be skipped.
  static TrainerOptions KaldiDefaults(const std::string& batching);

  /// Adds the flags of the programs with Kaldi's names.
  void Register(CommandLine& command_line);
  /// Those of them that need no targets.
  void RegisterCommon(CommandLine& command_line);
  /// The flags that nnet-train alone has.
  void RegisterOwn(CommandLine& command_line);
  /// Fills in what follows from other flags.
  TrainerOptions Resolved() const;
  /// Throws on a value out of range, or flags that contradict each other.
  void Check() const;
};

}  // namespace doppio
