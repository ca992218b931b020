#include "train/loop/newbob.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"

namespace doppio {

void NewbobOptions::Register(CommandLine& command_line) {
  command_line.Add("min-iters", &min_iters, "Newbob: keep this many iterations, whatever the loss");
  command_line.Add("keep-lr-iters", &keep_lr_iters,
                   "Newbob: keep this many iterations, at the first rate");
  command_line.Add("start-halving-impr", &start_halving_impr,
                   "Newbob: start halving when the loss falls by a smaller share");
  command_line.Add("end-halving-impr", &end_halving_impr,
                   "Newbob: while halving, stop when the loss falls by a smaller share");
  command_line.Add("halving-factor", &halving_factor, "Newbob: what the rate is multiplied by");
}

void NewbobOptions::Check() const {
  Require(halving_factor > 0 && halving_factor <= 1, "--halving-factor must be in (0, 1] but is {}",
          halving_factor);
}

Newbob::Newbob(const NewbobOptions& options, float learn_rate, double initial_loss,
               double least_scale)
    : options_(options), learn_rate_(learn_rate), loss_(initial_loss), least_scale_(least_scale) {}

bool Newbob::Judge(double loss, bool was_warming_up) {
  ++iteration_;
  if (!std::isfinite(loss)) {
    learn_rate_ *= options_.halving_factor;
    return false;
  }
  const bool is_forced = iteration_ <= std::max(options_.keep_lr_iters, options_.min_iters);
  const bool is_accepted = loss < loss_ || is_forced;
  const double scale = std::max(loss_, least_scale_);
  const double improvement = is_accepted && scale > 0 ? (loss_ - loss) / scale : 0;
  if (is_accepted) loss_ = loss;

  if (iteration_ <= options_.keep_lr_iters || (was_warming_up && is_accepted)) return is_accepted;
  if (is_halving_ && improvement < options_.end_halving_impr) {
    is_finished_ = iteration_ > options_.min_iters;
    return is_accepted;
  }
  is_halving_ = is_halving_ || improvement < options_.start_halving_impr;
  if (is_halving_) learn_rate_ *= options_.halving_factor;
  return is_accepted;
}

void Newbob::Exchange(const StateExchange& state) {
  state("rate", learn_rate_);
  state("loss", loss_);
  state("iteration", iteration_);
  state("is-halving", is_halving_);
  state("is-finished", is_finished_);
}

}  // namespace doppio
