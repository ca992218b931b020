// The flags that all trainers share.
#pragma once

#include <string>

#include "base/command-line.h"
#include "cumatrix/device-options.h"
#include "cumatrix/profile-output.h"
#include "nnet/optimizer.h"
#include "train/batching.h"
#include "train/newbob.h"
#include "train/utterance-reader.h"

namespace doppio {

/// Several iterations in one run.
struct ScheduleOptions {
  int max_iters = 0;  // 0: one, or 20 under newbob
  DataSet cv;
  NewbobOptions newbob;

  void Register(CommandLine& command_line);
  bool has_cv() const { return !cv.features.empty(); }
  int iterations() const { return max_iters > 0 ? max_iters : has_cv() ? 20 : 1; }
};

struct TrainerOptions {
  bool binary = true;
  bool cross_validate = false;
  std::string feature_transform;
  std::string frame_weights;
  std::string utt_weights;
  std::string objective_function = "xent";
  int loss_report_frames = 1800000;
  bool fuse = true;
  int seed = 777;

  DeviceOptions device;
  ProfileOptions profile;
  SgdOptions sgd;
  ReaderOptions reader;
  BatchingOptions batching;
  ScheduleOptions schedule;

  /// For the programs with Kaldi's names, whose scripts expect more to be skipped.
  static TrainerOptions KaldiDefaults(const std::string& batching);

  /// Adds all but the schedule's flags, which Kaldi's programs lack.
  void Register(CommandLine& command_line);
  /// Those of them that need no targets.
  void RegisterCommon(CommandLine& command_line);
  /// Throws on a value out of range, or flags that contradict each other.
  void Check() const;
};

}  // namespace doppio
