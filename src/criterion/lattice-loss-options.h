#pragma once

#include <memory>
#include <vector>

#include "matrix/matrix.h"

namespace doppio {

class TransitionModel;

/// For MMI and MPE.
struct LatticeLossOptions {
  std::shared_ptr<const TransitionModel> transitions;
  Vector log_priors;  // with their scale; or none
  float acoustic_scale = 1;
  float lm_scale = 1;
  float old_acoustic_scale = 0;  // of the lattice's own acoustic costs

  bool drops_frames = true;  // MMI: those whose aligned pdf the lattice lacks

  bool compares_pdfs = false;  // MPE: as sMBR does, and not phones
  std::vector<int> silence_phones;
  bool has_one_silence_class = false;
};

}  // namespace doppio
