#include "train/data/augmentation.h"

#include "nnet/model/subsampling.h"

namespace doppio {

void AugmentationOptions::Register(CommandLine& command_line) {
  command_line.Add("freq-masks", &masks.freq_masks,
                   "SpecAugment: bands of columns that are hidden in each utterance");
  command_line.Add("freq-mask-width", &masks.freq_width, "SpecAugment: the widest band");
  command_line.Add("time-masks", &masks.time_masks,
                   "SpecAugment: stretches of frames that are hidden, in every 100 frames");
  command_line.Add("time-mask-width", &masks.time_width, "SpecAugment: the longest stretch");
  command_line.Add("reverb-probability", &distortions.reverb,
                   "For log mel features: the share of utterances that get reverberation");
  command_line.Add("noise-probability", &distortions.noise,
                   "For log mel features: the share of utterances that get steady noise");
  command_line.Add("channel-db", &distortions.channel_db,
                   "For log mel features: give each utterance a random gain of up to so many dB, "
                   "and a random frequency response");
  command_line.Add("drift-db", &distortions.drift_db,
                   "For log mel features: as --channel-db, but changing every 30 frames");
  command_line.Add(
      kSubsamplingFlag, OrAuto{&frame_subsampling_factor},
      "The model has an output for one in so many frames, after the feature transform; auto: as "
      "the model records, or else 1");
}

void AugmentationOptions::Check() const {
  constexpr int kMostMasks = 100;
  Require(masks.freq_masks >= 0 && masks.freq_masks <= kMostMasks && masks.time_masks >= 0 &&
              masks.time_masks <= kMostMasks,
          "--freq-masks and --time-masks must be from 0 to {}", kMostMasks);
  Require(masks.freq_width > 0 && masks.time_width > 0,
          "--freq-mask-width and --time-mask-width must be positive");
  Require(masks.freq_masks > 0 || masks.freq_width == Masks().freq_width,
          "--freq-mask-width needs --freq-masks");
  Require(masks.time_masks > 0 || masks.time_width == Masks().time_width,
          "--time-mask-width needs --time-masks");
  const auto [reverb, noise, drift_db, channel_db] = distortions;
  Require(reverb >= 0 && reverb <= 1 && noise >= 0 && noise <= 1,
          "--reverb-probability and --noise-probability must be from 0 to 1");
  constexpr int kMostDb = 100;
  Require(channel_db >= 0 && channel_db <= kMostDb && drift_db >= 0 && drift_db <= kMostDb,
          "--channel-db and --drift-db must be from 0 to {}", kMostDb);
  if (frame_subsampling_factor != 0) CheckSubsampling(frame_subsampling_factor);
}

}  // namespace doppio
