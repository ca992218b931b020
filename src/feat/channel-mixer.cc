#include "feat/channel-mixer.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace doppio {

Vector ChannelMixer::Mix(ConstMatrixView channels) {
  const auto dot = [](ConstVectorView a, ConstVectorView b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  };
  energies_.resize(channels.rows());
  agreements_.resize(channels.rows());
  Vector mix(channels.cols());
  for (int c = 0; c < channels.rows(); ++c) {
    const ConstVectorView channel = channels.Row(c);
    energies_[c] += dot(channel, channel);
    agreements_[c] += dot(mix, channel);
    const float sign = agreements_[c] < 0 ? -1 : 1;
    for (size_t i = 0; i < mix.size(); ++i) mix[i] += sign * channel[i];
  }
  sum_energy_ += dot(mix, mix);
  const double gain = sum_energy_ > 0 ? std::sqrt(std::ranges::max(energies_) / sum_energy_) : 1;
  for (float& sample : mix) sample *= static_cast<float>(gain);
  return mix;
}

}  // namespace doppio
