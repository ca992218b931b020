// What becomes of the features between the table and the model, beside the feature transform.
#pragma once

#include "base/command-line.h"
#include "cumatrix/ops/distort-spectrum.h"

namespace doppio {

struct AugmentationOptions {
  Masks masks;
  Distortions distortions;
  int frame_subsampling_factor = 0;  // 0 until the model has been asked

  bool has_masks() const { return masks.freq_masks > 0 || masks.time_masks > 0; }
  bool changes_frames() const { return has_masks() || distortions.any(); }

  void Register(CommandLine& command_line);
  void Check() const;
};

}  // namespace doppio
