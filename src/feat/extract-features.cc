#include "feat/extract-features.h"

#include <algorithm>
#include <cmath>
#include <optional>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "feat/channel-mixer.h"
#include "feat/cmvn.h"
#include "feat/feature-tally.h"
#include "feat/htk.h"
#include "feat/resample.h"
#include "feat/speaker-map.h"
#include "feat/wave.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

namespace doppio {
namespace {

/// Each utterance's VTLN warp factor.
class WarpFactors {
 public:
  explicit WarpFactors(const ExtractOptions& options)
      : fixed_(options.vtln_warp), speakers_(options.utt2spk) {
    if (!options.vtln_map.empty()) map_.emplace(options.vtln_map);
    if (speakers_.has_table() && !map_) Warn("--utt2spk has no effect without --vtln-map");
  }

  float For(const std::string& utterance) {
    if (!map_) return fixed_;
    const std::string speaker = speakers_.SpeakerOf(utterance);
    const float* warp = map_->Find(speaker);
    if (warp == nullptr) speakers_.FailMissing(map_->name(), "warp factor", speaker);
    Require(std::isfinite(*warp), "its warp factor in {} is {}", map_->name(), *warp);
    return *warp;
  }

  void Close() {
    speakers_.Close();
    if (map_) map_->Close();
  }

 private:
  float fixed_;
  SpeakerMap speakers_;
  std::optional<RandomAccessReader<float>> map_;
};

/// The features in one of two formats, and the durations if they are wanted.
class FeatureWriter {
 public:
  FeatureWriter(const FrontEnd& front_end, const ExtractOptions& options,
                std::string_view wspecifier)
      : front_end_(front_end) {
    if (options.output_format == "kaldi") {
      kaldi_.emplace(wspecifier);
    } else if (options.output_format == "htk") {
      htk_.emplace(wspecifier);
    } else {
      Fail("--output-format is {} but must be kaldi or htk", Quoted(options.output_format));
    }
    if (!options.write_utt2dur.empty()) durations_.emplace(options.write_utt2dur);
  }

  void Write(const std::string& key, const Matrix& features, float duration) {
    if (kaldi_) kaldi_->Write(key, features);
    if (htk_) {
      htk_->Write(key, {.frames = features,
                        .frame_shift = front_end_.frame_options().frame_shift,
                        .kind = front_end_.htk_kind()});
    }
    if (durations_) durations_->Write(key, duration);
  }

  void Close() {
    if (durations_) durations_->Finish();  // if that fails, the features must not appear either
    if (kaldi_) kaldi_->Close();
    if (htk_) htk_->Close();
    if (durations_) durations_->Close();
  }

 private:
  const FrontEnd& front_end_;
  std::optional<TableWriter<Matrix>> kaldi_;
  std::optional<TableWriter<HtkFrames>> htk_;
  std::optional<TableWriter<float>> durations_;
};

ConstVectorView PickChannel(const std::string& key, const Wave& wave, int channel) {
  const int channels = wave.samples.rows();
  Require(channel < channels, "--channel is {} but the audio has {} channel(s), counted from 0",
          channel, channels);
  if (channel < 0 && channels > 1) {
    Warn("{} has {} channels; using channel 0, since neither --channel nor --mix-channels is given",
         key, channels);
  }
  return wave.samples.Row(std::max(channel, 0));
}

void RequireResamplingAllowed(int from, float to, const ExtractOptions& options) {
  const bool down = static_cast<float>(from) > to;
  Require(down ? options.allow_downsample : options.allow_upsample,
          "the audio has {} Hz but --sample-frequency is {}; change that, or resample with "
          "--allow-{}sample",
          from, to, down ? "down" : "up");
}

void SubtractMean(MatrixView features) {
  DoubleMatrix stats = EmptyCmvnStats(features.cols());
  AccumulateCmvnStats(features, /*weights=*/{}, stats);
  CmvnTransform(stats, {}).Apply(features);
}

Matrix FeaturesOf(const std::string& key, const Wave& wave, float vtln_warp, FrontEnd& front_end,
                  const AudioAugmenter& augmenter, const ExtractOptions& options) {
  const bool mixes = options.mix_channels && options.channel < 0 && wave.samples.rows() > 1;
  const Vector mix = mixes ? ChannelMixer().Mix(wave.samples) : Vector();
  ConstVectorView samples = mixes ? mix : PickChannel(key, wave, options.channel);
  const float rate = front_end.frame_options().sample_frequency;
  const bool has_other_rate = static_cast<float>(wave.sample_rate) != rate;
  if (has_other_rate) RequireResamplingAllowed(wave.sample_rate, rate, options);
  Vector resampled;
  if (has_other_rate || options.speed != 1) {
    // To play faster is to pretend that the samples came at a higher rate.
    const auto played_rate = static_cast<int>(std::lround(1.0 * wave.sample_rate * options.speed));
    resampled = Resample(samples, played_rate, static_cast<int>(rate));
    samples = resampled;
  }
  const Vector augmented = augmenter.is_active() ? augmenter.Run(key, samples) : Vector();
  if (augmenter.is_active()) samples = augmented;
  return front_end.Compute({.key = key, .samples = samples, .vtln_warp = vtln_warp});
}

}  // namespace

void ExtractOptions::Register(CommandLine& command_line) {
  command_line.Add("channel", &channel, "The channel to use, from 0; -1 expects mono");
  command_line.Add("mix-channels", &mix_channels, "Without --channel, use the sum of all channels");
  command_line.Add("min-duration", &min_duration, "Skip audio shorter than this, in seconds");
  command_line.Add("allow-downsample", &allow_downsample,
                   "Resample audio whose rate is above --sample-frequency");
  command_line.Add("allow-upsample", &allow_upsample,
                   "Resample audio whose rate is below --sample-frequency");
  command_line.Add("speed", &speed, "Play the audio this much faster, and so higher, first");
  augmentation.Register(command_line);
  command_line.Add("vtln-warp", &vtln_warp, "The VTLN warp factor, unless --vtln-map is given");
  command_line.Add("vtln-map", &vtln_map, "Table of warp factors, by utterance or by speaker");
  command_line.Add("utt2spk", &utt2spk, "Table of each utterance's speaker, for --vtln-map");
  command_line.Add("subtract-mean", &subtract_mean,
                   "Subtract each utterance's mean; apply-cmvn can do more");
  command_line.Add("output-format", &output_format, "kaldi or htk");
  command_line.Add("write-utt2dur", &write_utt2dur,
                   "Table to write the durations to, in seconds, such as ark,t:utt2dur");
  command_line.Add("max-feature-vectors", &max_feature_vectors,
                   "Has no effect, here or in Kaldi's program");
}

void ExtractFeatures(FrontEnd& front_end, const ExtractOptions& options,
                     std::string_view wave_rspecifier, std::string_view features_wspecifier) {
  Require(options.channel >= -1, "--channel is {} but must be -1 or more", options.channel);
  Require(options.speed >= 0.5 && options.speed <= 2, "--speed is {} but must be from 0.5 to 2",
          options.speed);
  DeclareOutputs({.main = std::string(features_wspecifier),
                  .sides = {{"--write-utt2dur", options.write_utt2dur}}});
  const AudioAugmenter augmenter(options.augmentation,
                                 static_cast<int>(front_end.frame_options().sample_frequency));
  SequentialReader<Wave> waves(wave_rspecifier);
  WarpFactors warps(options);
  FeatureWriter outputs(front_end, options, features_wspecifier);

  FeatureTally tally;
  int64_t skipped = 0;
  std::string first_skipped;
  for (const auto& [key, wave] : waves) {
    if (wave.duration() < options.min_duration) {
      if (skipped++ == 0) first_skipped = key;
      continue;
    }
    Matrix features;
    InContext(UtterancePlace(waves.name(), key), [&] {
      features = FeaturesOf(key, wave, warps.For(key), front_end, augmenter, options);
      tally.Add(key, features);
    });
    if (options.subtract_mean && !features.empty()) SubtractMean(features);
    outputs.Write(key, features, wave.duration() / options.speed);
  }
  Require(tally.utterances() > 0 || skipped == 0,
          "all {} utterances in {} are shorter than --min-duration={}", skipped, waves.name(),
          options.min_duration);
  tally.RequireAny(waves.name());
  warps.Close();
  outputs.Close();

  const std::string skips =
      fmt::format("; skipped {} under --min-duration (first: {})", skipped, first_skipped);
  Log("Computed features for {}{}", tally.Summary(), skipped > 0 ? skips : "");
}

}  // namespace doppio
