#include "nnet/components/legacy/frame-pooling.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace doppio {
namespace {

/// Reads `token [ 1 2 ]` if that comes next.
template <typename Number>
bool AcceptList(PrototypeLine& line, std::string_view token, std::vector<Number>& values) {
  if (!line.Accept(token)) return false;
  Require(line.Accept("["), "expected [ after {}", token);
  for (const std::string_view word : line.TakeUntil("]"))
    values.push_back(ParseNumber<Number>(word));
  return true;
}

}  // namespace

FramePooling::FramePooling(Dims dims) : Component(kType, dims) {
  Declare({{"<FeatureDim>", &frame_dim_},
           {"<LearnRateCoef>", &learn_rate_coef_},
           {"<Normalize>", &normalize_}});
}

void FramePooling::CheckPoolCount(size_t count) const {
  Require(
      frame_dim_ > 0 && input_dim() % frame_dim_ == 0 && count * frame_dim_ == size_t(output_dim()),
      "{} pools over frames of {} values don't lead from {} inputs to {} outputs", count,
      frame_dim_, input_dim(), output_dim());
}

void FramePooling::CheckPools() const {
  const int frames = input_dim() / frame_dim_;
  for (size_t p = 0; p < weights_.size(); ++p) {
    Require(!weights_[p].empty() && first_frames_[p] >= 0 &&
                first_frames_[p] + std::ssize(weights_[p]) <= frames,
            "pool {} does not lie within the {} frames", p + 1, frames);
    Require(!FindNonFinite(AsRow(ConstVectorView(weights_[p]))), "pool {} holds NaN or infinity",
            p + 1);
  }
}

void FramePooling::Initialize(PrototypeLine& line, InitialValues& /*values*/) {
  std::vector<int> offsets;
  std::vector<int> sizes;  // a negative one reaches back from its offset
  Vector given;
  line.ReadOptions(options(), {}, [&] {
    return AcceptList(line, "<CentralOffset>", offsets) || AcceptList(line, "<PoolSize>", sizes) ||
           AcceptList(line, "<PoolWeight>", given);
  });
  CheckPoolCount(sizes.size());
  Require(offsets.size() == sizes.size(), "<CentralOffset> needs a value for each <PoolSize>");
  const int frames = input_dim() / frame_dim_;
  size_t used = 0;
  for (size_t p = 0; p < sizes.size(); ++p) {
    Require(std::max(std::abs(int64_t{sizes[p]}), std::abs(int64_t{offsets[p]})) <= frames,
            "pool {} does not lie within the {} frames", p + 1, frames);
    first_frames_.push_back((frames - 1) / 2 + offsets[p] + std::min(0, sizes[p] + 1));
    for (float& weight : weights_.emplace_back(std::abs(sizes[p]))) {
      weight = used < given.size() ? given[used] : 1.0F / std::abs(sizes[p]);
      ++used;
    }
  }
  Require(given.empty() || given.size() == used,
          "<PoolWeight> has {} values, but the pools take {}", given.size(), used);
  CheckPools();
}

void FramePooling::Read(ModelReader& reader) {
  reader.ReadOptions(options());
  reader.Expect("<FrameOffset>");
  first_frames_ = reader.objects().ReadIntVector();
  CheckPoolCount(first_frames_.size());
  reader.Expect("<FrameWeight>");
  weights_.resize(first_frames_.size());
  for (Vector& weights : weights_) weights = reader.objects().ReadVector();
  CheckPools();
}

void FramePooling::Write(ObjectWriter& writer) const {
  WriteOptions(writer);
  writer.WriteToken("<FrameOffset>");
  writer.WriteIntVector(first_frames_);
  writer.WriteToken("<FrameWeight>");
  for (const Vector& weights : weights_) writer.WriteVector(weights);
}

Matrix FramePooling::PoolsByFrames() const {
  Matrix all(std::ssize(weights_), input_dim() / frame_dim_);
  for (int p = 0; p < all.rows(); ++p) std::ranges::copy(weights_[p], &all(p, first_frames_[p]));
  return all;
}

void FramePooling::Propagate(const Pass& pass) {
  for (int p = 0; p < std::ssize(weights_); ++p) {
    for (int k = 0; k < std::ssize(weights_[p]); ++k) {
      pass.device.Run(AddMat{.alpha = weights_[p][k],
                             .x = pass.in.ColRange((first_frames_[p] + k) * frame_dim_, frame_dim_),
                             .beta = k == 0 ? 0.0F : 1.0F,
                             .y = pass.out.ColRange(p * frame_dim_, frame_dim_)});
    }
  }
}

}  // namespace doppio
