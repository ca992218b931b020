#include "profile/stream-model.h"

#include <algorithm>

namespace doppio {

Interval StreamModel::Run(int stream, Interval ran) {
  const double begin = std::max(ran.begin, ready_[stream]);
  const Interval own{begin, std::max(ran.end, begin)};
  ready_[stream] = own.end;
  total_seconds_ += own.seconds();
  return ops_.emplace_back(own);
}

void StreamModel::Order(int signaller, int waiter) {
  ready_[waiter] = std::max(ready_[waiter], ready_[signaller]);
}

double StreamModel::busy_seconds() const {
  std::vector<Interval> ops = ops_;
  std::ranges::sort(ops, {}, &Interval::begin);
  double seconds = 0;
  double counted_until = std::numeric_limits<double>::lowest();
  for (const auto [begin, end] : ops) {
    seconds += std::max(end - std::max(begin, counted_until), 0.0);
    counted_until = std::max(counted_until, end);
  }
  return seconds;
}

}  // namespace doppio
