// The flags that say how gradients change a model.
#pragma once

#include <string>

#include "base/command-line.h"

namespace doppio {

struct AdamOptions {
  float beta1 = 0.9F;
  float beta2 = 0.999F;
  float epsilon = 1e-8F;
  float weight_decay = 0.01F;

  bool operator==(const AdamOptions&) const = default;
};

struct OptimizerOptions {
  static constexpr float kKaldiRate = 0.008F;
  static constexpr float kUsualAdamRate = 0.001F;
  static constexpr float kAutomaticRate = -1;

  // A trainer replaces kAutomaticRate and the rule "auto" before it makes an Optimizer.
  float learn_rate = kKaldiRate;
  float momentum = 0;
  float l1_penalty = 0;
  float l2_penalty = 0;

  std::string rule = "sgd";  // or adamw or muon
  AdamOptions adam;
  float clip_norm = 0;
  bool has_moving_rate = false;  // from step to step, which costs each one more op

  /// Muon leaves all but the hidden matrices to AdamW.
  bool is_adam() const { return rule == "adamw" || is_muon(); }
  bool is_muon() const { return rule == "muon"; }

  /// The flags of Kaldi's trainers, and the others.
  void RegisterKaldiFlags(CommandLine& command_line);
  void RegisterMethodFlags(CommandLine& command_line);
  void Check() const;
};

}  // namespace doppio
