#include "train/checkpoint/last-good-model.h"

#include <algorithm>
#include <utility>

#include "optimizer/parameter.h"

namespace doppio {
namespace {

constexpr std::string_view kCopyRow = "(copying the model)";

double SecondsBetweenCopies(const Nnet& nnet) {
  constexpr double kLeastSeconds = 5;
  constexpr double kSecondsPerValue = 2e-6;
  double values = 0;
  for (const Parameter* parameter : nnet.Parameters())
    values += static_cast<double>(parameter->rows()) * parameter->cols();
  return std::max(kLeastSeconds, kSecondsPerValue * values);
}

}  // namespace

LastGoodModel::LastGoodModel(Device& device, const Nnet& nnet)
    : device_(device), nnet_(nnet), period_(SecondsBetweenCopies(nnet)) {}

void LastGoodModel::Take(int64_t steps) {
  if (newest_) return;
  device_.PauseFor(kCopyRow, [&] {
    Snapshot values = TakeSnapshot(nnet_);
    if (IsFinite(values)) newest_ = {std::move(values), steps};
  });
  last_taken_ = Clock::now();
}

void LastGoodModel::Confirm(int64_t steps) {
  if (newest_ && newest_->steps < steps) good_ = std::exchange(newest_, std::nullopt);
}

void LastGoodModel::Exchange(const StateExchange& state) {
  Copy copy = good_.value_or(Copy{});
  ExchangeSnapshot(state, copy.values);
  state("steps", copy.steps);
  if (!copy.values.empty()) good_ = std::move(copy);
}

}  // namespace doppio
