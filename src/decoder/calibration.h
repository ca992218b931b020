// Turns a lattice's posteriors, which are far too sure, into probabilities of being right.
#pragma once

#include <span>

#include "base/command-line.h"

namespace doppio {

struct JudgedWord {
  float confidence;
  bool is_right;
};

/// Platt scaling: a straight line from the posterior's log odds to the confidence's. The defaults
/// suit a typical model.
struct Calibration {
  float slope = 0.4F;
  float offset = 0;

  void Register(CommandLine& command_line);
  float Apply(float posterior) const;

  /// By logistic regression. With few words, it stays near the defaults.
  static Calibration Fit(std::span<const JudgedWord> words);
};

/// NIST's measure: 1 for confidences that are always right, 0 for the share of right words as every
/// confidence, and negative for worse. There must be right and wrong words.
double NormalisedCrossEntropy(std::span<const JudgedWord> words);

}  // namespace doppio
