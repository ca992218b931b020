#include "recogniser/speech-finder.h"

#include <cmath>

#include "base/error.h"
#include "feat/bandwidth.h"

namespace doppio {

SpeechFinder::SpeechFinder(const ModelFeatures& model, int sample_rate,
                           const RecogniserOptions& options)
    : model_(model),
      sample_rate_(sample_rate),
      checks_bandwidth_(!options.allow_narrowband),
      segmenter_(model.sample_rate(),
                 {options.min_pause, options.max_segment, options.voiced_only}) {
  if (sample_rate != model.sample_rate()) resampler_.emplace(sample_rate, model.sample_rate());
  RequireBandwidth(sample_rate / 2.0F, fmt::format("its rate is {} Hz", sample_rate));
}

void SpeechFinder::RequireBandwidth(float hertz, std::string_view cause) const {
  constexpr float kLeastShare = 0.75F;
  Require(!checks_bandwidth_ || hertz >= kLeastShare * model_.bandwidth(),
          "the audio has no sound above {:.1f} kHz, since {}, but the model listens up to {:.1f} "
          "kHz and would make many errors. Give --allow-narrowband to go on all the same, or "
          "fine-tune the model on such audio with a recipe's --init, or train one with --rate 8000",
          hertz / 1000, cause, model_.bandwidth() / 1000);
}

std::vector<AudioSegment> SpeechFinder::Accept(ConstVectorView samples, bool are_last) {
  if (const auto bad = FindNonFinite(AsRow(samples)))
    Fail("sample {} is {}", samples_ + bad->col, samples[bad->col]);
  samples_ += std::ssize(samples);
  std::vector<AudioSegment> segments =
      resampler_ ? segmenter_.Accept(resampler_->Accept(samples, are_last), are_last)
                 : segmenter_.Accept(samples, are_last);
  for (const AudioSegment& segment : segments) {
    // A single short word says too little about the spectrum.
    if (!checks_bandwidth_ || std::ssize(segment.samples) < model_.sample_rate()) continue;
    RequireBandwidth(MeasureBandwidth(segment.samples, model_.sample_rate()),
                     "it was upsampled, filtered or compressed hard");
    checks_bandwidth_ = false;
  }
  return segments;
}

double ForEachSpeechSegment(const AudioInput& input, const ModelFeatures& model,
                            const RecogniserOptions& options,
                            const std::function<void(const AudioSegment&)>& visit) {
  AudioStream audio(input);
  SpeechFinder finder(model, audio.sample_rate(), options);
  for (bool has_ended = false; !has_ended;) {
    const std::optional<Vector> samples = audio.Read();
    has_ended = !samples;
    for (const AudioSegment& segment : finder.Accept(samples.value_or(Vector()), has_ended))
      visit(segment);
  }
  return finder.seconds();
}

}  // namespace doppio
