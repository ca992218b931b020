#include "feat/segmenter.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/integers.h"
#include "feat/voicing.h"

namespace doppio {
namespace {

constexpr int kPadding = 30;  // frames of pause that a segment keeps, as training's utterances do
constexpr int kLookBack = ActivityDetector::kReach + kPadding;
constexpr int kWindow = 3;  // shifts that the 25 ms of a frame reach into
// Activity outlasts its sound by up to so many frames.
constexpr int kLag = ActivityDetector::kSmoothing + kWindow;

}  // namespace

Segmenter::Segmenter(int sample_rate, const SegmenterOptions& options)
    : sample_rate_(sample_rate),
      options_(options),
      detector_(sample_rate),
      shift_(detector_.framer().shift()) {
  Require(options.min_pause >= 0.1F, "--min-pause must be at least 0.1 seconds");
  Require(options.max_segment >= 1 && options.max_segment <= 3600,
          "--max-segment must be from 1 to 3600 seconds");
}

ConstVectorView Segmenter::SamplesOf(FrameRange frames) const {
  const ConstVectorView rest = std::span(held_).subspan((frames.first - first_held_) * shift_);
  return rest.first(std::min<size_t>((frames.end - frames.first) * shift_, rest.size()));
}

std::vector<AudioSegment> Segmenter::Accept(ConstVectorView samples, bool are_last) {
  std::vector<AudioSegment> segments;
  held_.insert(held_.end(), samples.begin(), samples.end());
  const size_t length = detector_.framer().length();
  for (ConstVectorView next;
       (next = SamplesOf({frames_, frames_ + kWindow + 1})).size() >= length;) {
    ++frames_;
    NoteActivity(detector_.Accept(next.first(length)));
    if (speech_ && HasPaused(*speech_)) Cut(*speech_, (frames_ - speech_->end) / 2, segments);
  }
  if (are_last) {
    NoteActivity(detector_.Finish());
    if (speech_) Cut(*speech_, kPadding, segments);
  }

  const int64_t needed = (speech_ ? speech_->first : frames_) - kLookBack;
  if (const int64_t spare = (std::max(needed, last_cut_ - kLag) - first_held_) * shift_;
      2 * spare > std::ssize(held_)) {
    held_.erase(held_.begin(), held_.begin() + spare);
    first_held_ += spare / shift_;
  }
  return segments;
}

void Segmenter::NoteActivity(std::optional<FrameRange> active) {
  if (!active || active->end <= last_cut_) return;
  active->first = std::max(active->first, last_cut_);
  if (!speech_) speech_ = active;
  speech_ = {std::min(speech_->first, active->first), std::max(speech_->end, active->end)};
  if (is_voiced_) return;
  const FrameRange heard{std::max<int64_t>(active->first - kLag, 0),
                         std::min(active->end + 1, frames_)};
  is_voiced_ = !options_.needs_voicing || HasVoicing(SamplesOf(heard), sample_rate_);
}

// In the second half of the longest segment, ever shorter pauses will do.
bool Segmenter::HasPaused(FrameRange speech) const {
  const auto seconds_since = [&](int64_t frame) {
    return static_cast<float>(frames_ - frame) / ActivityDetector::kFramesPerSecond;
  };
  const float share_left = 1 - seconds_since(speech.first - kPadding) / options_.max_segment;
  return share_left <= 0 ||
         (seconds_since(speech.end) >= options_.min_pause * std::min(2 * share_left, 1.0F) &&
          !detector_.HasLoudFrameFrom(speech.end));
}

// A model has never heard digital silence, and it would spoil a speaker's statistics.
int64_t Segmenter::StartOf(FrameRange speech) const {
  int64_t first = speech.first;
  const int64_t earliest = std::max(first - kPadding, last_cut_);
  while (first > earliest && !IsDigitalSilence(SamplesOf({first - 1, first}))) --first;
  while (first + 1 < speech.end && IsDigitalSilence(SamplesOf({first, first + 1}))) ++first;
  return first;
}

void Segmenter::Cut(FrameRange speech, int64_t padding, std::vector<AudioSegment>& segments) {
  const int64_t first = StartOf(speech);
  const int64_t latest = std::min(speech.end + std::min<int64_t>(padding, kPadding),
                                  first_held_ + CeilDiv(std::ssize(held_), shift_));
  int64_t end = std::max(speech.end - kLag, first + 1);
  while (end < latest && !IsDigitalSilence(SamplesOf({end, end + 1}))) ++end;
  if (is_voiced_) {
    const ConstVectorView samples = SamplesOf({first, end});
    segments.push_back({first * shift_, Vector(samples.begin(), samples.end())});
  }
  last_cut_ = is_voiced_ ? end : last_cut_;
  speech_.reset();
  is_voiced_ = false;
}

// Until the detector's reach has passed, earlier frames may yet become active.
ConstVectorView Segmenter::settled() const {
  if (!speech_ || !is_voiced_ || frames_ - speech_->first <= ActivityDetector::kReach) return {};
  const int64_t first = StartOf(*speech_);
  return SamplesOf({first, std::max(speech_->end - kLag, first)});
}

}  // namespace doppio
