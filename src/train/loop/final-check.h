// The loss that training reports comes before each update, so it says nothing of the last one. This
// judges the model that is about to be written.
#pragma once

namespace doppio {

/// Whether training has ruined a model, from its losses on the same sample of the training data.
/// That is so if it has become clearly worse, and is now worse than `guessing`. If `is_strict`,
/// half as much loss again is also enough.
bool IsRuined(double before, double after, double guessing, bool is_strict);

}  // namespace doppio
