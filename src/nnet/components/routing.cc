#include "nnet/components/routing.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "nnet/model/subsampling.h"

namespace doppio {
namespace {

constexpr std::string_view kScales = "<Scales>";

void CopyValues(Device& device, const MixedView& from, const MixedView& to) {
  device.Run(AddPlaced{.x = {from}, .y = to});
}

void Clear(Device& device, const MixedView& matrix) {
  if (!matrix.empty()) device.Run(AddPlaced{.y = matrix});
}

}  // namespace

void AddUp(Device& device, std::span<const ScaledRows> terms, const MixedView& y) {
  ScaledRows sum = terms.front();
  size_t next = 1;
  do {
    const ScaledRows term = next < terms.size() ? terms[next] : ScaledRows();
    device.Run(AddPlaced{
        .alpha = sum.scale, .x = sum.rows, .beta = term.scale, .other = term.rows, .y = y});
    sum = {{y}};
  } while (++next < terms.size());
}

void RoutingComponent::Initialize(PrototypeLine& line, InitialValues& values) {
  Component::Initialize(line, values);
  CheckVersion();
  CheckOptions();
}

void RoutingComponent::Read(ModelReader& reader) {
  Component::Read(reader);
  CheckVersion();
  CheckOptions();
}

void SumComponent::Initialize(PrototypeLine& line, InitialValues& /*values*/) {
  std::string list;
  line.ReadOptions({}, {{kScales, &list}});
  scales_ = InContext(kScales, [&] { return ParseList<float>(list); });
}

void SumComponent::Read(ModelReader& reader) {
  RoutingComponent::Read(reader);
  reader.Expect(kScales);
  scales_ = reader.objects().ReadVector();
}

void SumComponent::Write(ObjectWriter& writer) const {
  WriteOptions(writer);
  writer.WriteToken(kScales);
  writer.WriteVector(scales_);
}

std::string SumComponent::Describe() const {
  std::string text(kScales);
  for (const float scale : scales_) text += fmt::format(" {:g}", scale);
  return text;
}

void SumComponent::Connect(std::span<const int> input_dims) {
  if (scales_.empty()) scales_.assign(input_dims.size(), 1);
  Require(scales_.size() == input_dims.size(), "{} has {} scales but {} inputs", kType,
          scales_.size(), input_dims.size());
  for (const float scale : scales_) Require(std::isfinite(scale), "a scale is {}", scale);
  for (const int dim : input_dims)
    Require(dim == input_dim(), "{} takes {} values, but an input has {}", kType, input_dim(), dim);
}

void SumComponent::Propagate(const Pass& pass) {
  std::vector<ScaledRows> terms(scales_.size());
  for (size_t k = 0; k < terms.size(); ++k) terms[k] = {{pass.taps[k]}, scales_[k]};
  AddUp(pass.device, terms, pass.out);
}

void SumComponent::Backpropagate(const Pass& pass) {
  for (size_t k = 0; k < scales_.size(); ++k) {
    if (pass.tap_diffs[k].empty()) continue;
    pass.device.Run(AddPlaced{.alpha = scales_[k], .x = {pass.out_diff}, .y = pass.tap_diffs[k]});
  }
}

void AppendComponent::Connect(std::span<const int> input_dims) {
  const int64_t total = std::accumulate(input_dims.begin(), input_dims.end(), int64_t{0});
  Require(total == input_dim(), "{} takes {} values in all, but its inputs have {}", kType,
          input_dim(), total);
}

void AppendComponent::Propagate(const Pass& pass) {
  int first = 0;
  for (const MixedView& tap : pass.taps) {
    CopyValues(pass.device, tap, pass.out.ColRange(first, tap.cols()));
    first += tap.cols();
  }
}

void AppendComponent::Backpropagate(const Pass& pass) {
  int first = 0;
  for (size_t k = 0; k < pass.taps.size(); ++k) {
    const int cols = pass.taps[k].cols();
    if (!pass.tap_diffs[k].empty())
      CopyValues(pass.device, pass.out_diff.ColRange(first, cols), pass.tap_diffs[k]);
    first += cols;
  }
}

void DimRange::CheckOptions() const {
  Require(first_ >= 0 && first_ <= input_dim() - output_dim(),
          "{} columns from {} on are not among the input's {}", output_dim(), first_, input_dim());
}

void DimRange::Propagate(const Pass& pass) {
  CopyValues(pass.device, pass.in.ColRange(first_, output_dim()), pass.out);
}

void DimRange::Backpropagate(const Pass& pass) {
  Clear(pass.device, pass.in_diff);
  CopyValues(pass.device, pass.out_diff, pass.in_diff.ColRange(first_, output_dim()));
}

void Subsample::CheckOptions() const {
  Require(factor_ >= 1 && factor_ <= kMostSubsampling, "<Factor> must be from 1 to {} but is {}",
          kMostSubsampling, factor_);
}

void Subsample::Propagate(const Pass& pass) {
  const Resampling fewer{.streams = pass.sequences.streams(), .take = factor_};
  pass.device.Run(AddPlaced{.x = {pass.in, 0, fewer}, .y = pass.out});
}

void Subsample::Backpropagate(const Pass& pass) {
  const Resampling more{.streams = pass.sequences.streams(), .spread = factor_};
  pass.device.Run(AddPlaced{.x = {pass.out_diff, 0, more}, .y = pass.in_diff});
}

}  // namespace doppio
