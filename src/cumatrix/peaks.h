// Public header. Measures what a device can do at best.
#pragma once

#include <functional>

#include "cumatrix/device.h"
#include "profile/roofline.h"

namespace doppio {

/// The least time that `body`'s ops took in `tries` tries, as a recorded step of `repeats` of them
/// and with the profile off. `body` must suit Device::Record().
double BestSeconds(Device& device, const std::function<void()>& body, int repeats, int tries);

/// Each figure is the best of `tries`. Three take about a tenth of a second.
Peaks MeasurePeaks(Device& device, int tries);

/// The peaks of this kind of device from the user's cache, or else measured now and kept there.
Peaks CachedPeaks(Device& device);

/// Replaces what the cache holds. A cache that can't be written is no error.
void CachePeaks(const Device& device, const Peaks& peaks);

}  // namespace doppio
