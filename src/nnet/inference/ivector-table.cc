#include "nnet/inference/ivector-table.h"

#include <cstdlib>

namespace doppio {

void CheckOnlineIvectors(int rows, int period, int frames) {
  constexpr int kTolerance = 50;  // frames, as in Kaldi
  Require(std::abs(int64_t{rows} * period - frames) < kTolerance + period,
          "its {} frames don't match {} i-vectors at --online-ivector-period={}", frames, rows,
          period);
}

IvectorTable::IvectorTable(const InferenceOptions& options, int dim)
    : dim_(dim), period_(options.online_ivector_period), speakers_(options.utt2spk) {
  const bool is_online = !options.online_ivectors.empty();
  Require(dim > 0 || !options.has_ivectors(), "the model has no input called 'ivector'");
  Require(!is_online || options.ivectors.empty(), "give --ivectors or --online-ivectors, not both");
  Require(is_online ? period_ > 0 : period_ == 0,
          "--online-ivectors and a positive --online-ivector-period go together");
  Require(options.utt2spk.empty() || !options.ivectors.empty(), "--utt2spk is for --ivectors");
  if (is_online) online_.emplace(options.online_ivectors);
  if (!options.ivectors.empty()) fixed_.emplace(options.ivectors);
}

Matrix IvectorTable::Find(const std::string& utterance, int frames) {
  if (fixed_) {
    const std::string speaker = speakers_.SpeakerOf(utterance);
    const Vector* ivector = fixed_->Find(speaker);
    if (ivector == nullptr) speakers_.FailMissing(fixed_->name(), "i-vector", speaker);
    return Matrix(AsRow(ConstVectorView(*ivector)));
  }
  if (!online_) return {};
  std::optional<Matrix> ivectors = online_->Take(utterance);
  if (!ivectors) Fail("{} has no i-vectors for it", online_->name());
  CheckOnlineIvectors(ivectors->rows(), period_, frames);
  return std::move(*ivectors);
}

Matrix IvectorTable::Read(const std::string& utterance, int frames) {
  if (frames == 0 || (!fixed_ && !online_)) return {};
  Matrix ivectors = Find(utterance, frames);
  Require(ivectors.cols() == dim_, "its i-vector has {} values but the model takes {}",
          ivectors.cols(), dim_);
  Require(!FindNonFinite(ivectors), "its i-vector holds NaN or infinity");
  return ivectors;
}

void IvectorTable::Close() {
  speakers_.Close();
  if (fixed_) fixed_->Close();
  if (online_) online_->Close();
}

}  // namespace doppio
