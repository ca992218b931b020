// What becomes of the features between the table and the model, beside the feature transform.
#pragma once

#include "base/command-line.h"
#include "cumatrix/ops/spec-augment.h"

namespace doppio {

struct AugmentationOptions {
  Masks masks;
  int frame_subsampling_factor = 0;  // 0 until the model has been asked

  bool has_masks() const { return masks.freq_masks > 0 || masks.time_masks > 0; }

  void Register(CommandLine& command_line);
  void Check() const;
};

}  // namespace doppio
