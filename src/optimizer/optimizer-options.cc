#include "optimizer/optimizer-options.h"

#include "base/error.h"
#include "base/text.h"

namespace doppio {

void OptimizerOptions::RegisterKaldiFlags(CommandLine& command_line) {
  command_line.Add("learn-rate", OrAuto{&learn_rate, kAutomaticRate},
                   "Step size; SGD's is for gradients summed over a batch. auto: to suit the "
                   "optimiser, the model and the batch");
  command_line.Add("momentum", &momentum, "Share of the last step that is kept");
  command_line.Add("l1-penalty", &l1_penalty, "L1 penalty on affine weights, for each frame");
  command_line.Add("l2-penalty", &l2_penalty, "L2 penalty on affine weights, for each frame");
}

void OptimizerOptions::RegisterMethodFlags(CommandLine& command_line) {
  command_line.Add("optimizer", &rule,
                   "sgd, as in Kaldi; adamw; muon, which is adamw with orthogonal steps for the "
                   "hidden matrices; auto: sgd for a sigmoid DNN or with any of --learn-rate, "
                   "--momentum, the penalties or a <LearnRateCoef> above 1, and otherwise adamw");
  command_line.Add("adam-beta1", &adam.beta1,
                   "AdamW and Muon: share of the mean gradient that is kept");
  command_line.Add("adam-beta2", &adam.beta2,
                   "AdamW: share of the mean squared gradient that is kept");
  command_line.Add("adam-epsilon", &adam.epsilon,
                   "AdamW: is added to the root of the mean squared gradient");
  command_line.Add("weight-decay", &adam.weight_decay,
                   "AdamW and Muon: each step shrinks the matrices by this times the rate");
  command_line.Add(
      "clip-norm", &clip_norm,
      "Limit the norm of the whole gradient to this times the batch's rows; 0 turns clipping off");
}

void OptimizerOptions::Check() const {
  Require(learn_rate >= 0 || learn_rate == kAutomaticRate,
          "--learn-rate: expected 0 or more but found {}", learn_rate);
  Require(momentum >= 0 && momentum < 1, "--momentum must be in [0, 1) but is {}", momentum);
  Require(l1_penalty >= 0 && l2_penalty >= 0, "--l1-penalty and --l2-penalty can't be negative");
  Require(clip_norm >= 0, "--clip-norm: expected 0 or more but found {}", clip_norm);
  Require(rule == "sgd" || rule == "auto" || is_adam(),
          "--optimizer: expected auto|sgd|adamw|muon but found {}", Quoted(rule));
  if (!is_adam()) {
    Require(adam == AdamOptions(),
            "--weight-decay and --adam-* need --optimizer=adamw or muon; SGD has --l2-penalty");
    return;
  }
  Require(momentum == 0 && l1_penalty == 0 && l2_penalty == 0,
          "--momentum and the penalties are SGD's; AdamW has --adam-beta1 and --weight-decay");
  Require(adam.beta1 > 0 && adam.beta1 < 1 && adam.beta2 > 0 && adam.beta2 < 1,
          "--adam-beta1 and --adam-beta2 must lie between 0 and 1, but are {} and {}", adam.beta1,
          adam.beta2);
  Require(adam.epsilon >= 1e-30F, "--adam-epsilon must be 1e-30 or more, but is {}", adam.epsilon);
  Require(adam.weight_decay >= 0, "--weight-decay can't be negative");
}

}  // namespace doppio
