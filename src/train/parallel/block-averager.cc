#include "train/parallel/block-averager.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "cumatrix/ops/blocks.h"
#include "optimizer/device-state.h"

namespace doppio {
namespace {

constexpr std::string_view kLayer = "averaging";

}  // namespace

BlockAverager::BlockAverager(Device& device, Reducer& reducer, std::vector<Parameter*> parameters,
                             int ranks, const ParallelOptions& options)
    : device_(device),
      reducer_(reducer),
      ranks_(ranks),
      momentum_(options.MomentumFor(ranks)),
      fixed_block_(options.sync_steps) {
  std::erase_if(parameters, [](const Parameter* parameter) {
    return !parameter->is_trainable() && !parameter->learning().is_statistic;
  });
  size_t size = 0;
  for (Parameter* parameter : parameters) size += parameter->value().size();
  for (CuVector* array : {&start_, &velocity_, &change_}) *array = CuVector(device, size);

  size_t first = 0;
  for (Parameter* parameter : parameters) {
    const auto part_of = [&](CuVector& array) {
      return MatrixView(array.data() + first, parameter->rows(), parameter->cols(),
                        parameter->cols());
    };
    parts_.push_back({parameter, part_of(start_), part_of(velocity_), part_of(change_)});
    first += parameter->value().size();
  }
}

// The velocity takes about a block for each rank to build up, so an iteration needs several times
// that many. The first iteration's length is not known, so its blocks grow as it goes.
int BlockAverager::block_steps() const {
  constexpr int kBlocksForEachRank = 4;
  constexpr int kShortest = 3;  // with fewer steps, the velocity overshoots
  if (fixed_block_ > 0) return fixed_block_;
  return static_cast<int>(std::clamp<int64_t>(longest_steps_ / (kBlocksForEachRank * ranks_),
                                              kShortest, ParallelOptions::kLongestAutomaticBlock));
}

void BlockAverager::Begin() {
  if (std::exchange(has_begun_, true)) return;
  steps_ = 0;
  StartFromParameters();
  device_.Run(SetZero{velocity_});
}

void BlockAverager::Merge() {
  const InLayer layer(device_, kLayer, Phase::kUpdate);
  for (const Part& part : parts_)
    device_.Run(BlockChange{part.parameter->value(), part.start, 1.0F / ranks_, part.change});
  reducer_.Sum(change_);
  Step(momentum_, /*ahead=*/momentum_);
  steps_ += block_steps();
  longest_steps_ = std::max(longest_steps_, steps_);
}

void BlockAverager::End() {
  const InLayer layer(device_, kLayer, Phase::kUpdate);
  has_begun_ = false;
  device_.Run(SetZero{change_});
  Step(/*momentum=*/1, /*ahead=*/-momentum_);
}

// A checkpoint follows a Merge(), when the start is the same as the parameters.
void BlockAverager::Exchange(const StateExchange& state) {
  state("has-begun", has_begun_);
  if (state.restores() && !state.Has("steps")) {
    // Release 0.1.0 gave every block the full length.
    longest_steps_ = std::numeric_limits<int>::max();
  } else {
    state("steps", steps_);
    state("longest-steps", longest_steps_);
  }
  if (!has_begun_) return;
  if (state.restores()) StartFromParameters();
  for (size_t i = 0; i < parts_.size() && momentum_ > 0; ++i)
    ExchangeMatrix(state.Part("velocity"), std::to_string(i), device_, parts_[i].velocity);
}

void BlockAverager::StartFromParameters() {
  for (const Part& part : parts_)
    device_.Run(BlockChange{.weights = part.parameter->value(), .change = part.start});
}

void BlockAverager::Step(float momentum, float ahead) {
  for (const auto& [parameter, start, velocity, change] : parts_) {
    // Statistics are only averaged: looking ahead could make a variance negative.
    const float own_ahead = parameter->learning().is_statistic ? 0 : ahead;
    device_.Run(BlockStep{change, momentum, own_ahead, velocity, start, parameter->value()});
  }
}

}  // namespace doppio
