// The "newbob" schedule of Kaldi's recipes: keep the rate while the validation loss falls well,
// then halve it each iteration until that gains little.
#pragma once

#include "base/command-line.h"
#include "io/state-exchange.h"

namespace doppio {

struct NewbobOptions {
  int min_iters = 0;
  int keep_lr_iters = 0;
  float start_halving_impr = 0.01F;
  float end_halving_impr = 0.001F;
  float halving_factor = 0.5F;

  void Register(CommandLine& command_line);
  void Check() const;
  bool operator==(const NewbobOptions&) const = default;
};

class Newbob {
 public:
  /// See Criterion::LeastLossScale().
  Newbob(const NewbobOptions& options, float learn_rate, double initial_loss,
         double least_scale = 0);

  /// For the next iteration.
  float learn_rate() const { return learn_rate_; }
  bool is_finished() const { return is_finished_; }
  /// Of the last model that was accepted.
  double loss() const { return loss_; }

  /// Takes an iteration's validation loss, and returns whether to keep its model. One that
  /// diverged has an infinite loss, is never kept, and lowers the rate at once. A small gain is no
  /// plateau if the rate was still warming up.
  bool Judge(double loss, bool was_warming_up = false);

  void Exchange(const StateExchange& state);

 private:
  NewbobOptions options_;
  float learn_rate_;
  double loss_;
  double least_scale_;
  int iteration_ = 0;
  bool is_halving_ = false;
  bool is_finished_ = false;
};

}  // namespace doppio
