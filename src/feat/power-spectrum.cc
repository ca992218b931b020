#include "feat/power-spectrum.h"

#include <kiss_fft.h>
#include <kiss_fftr.h>

#include <cstdlib>
#include <new>
#include <vector>

namespace doppio {
namespace {

struct FreePlan {
  void operator()(void* plan) const { kiss_fft_free(plan); }
};

}  // namespace

// KISS's transform of real input does half the work of the complex one, but needs an even size.
class PowerSpectrum::Fft {
 public:
  explicit Fft(int size) : bins_(size) {
    if (size % 2 == 0) {
      real_plan_.reset(kiss_fftr_alloc(size, /*inverse_fft=*/0, nullptr, nullptr));
    } else {
      complex_plan_.reset(kiss_fft_alloc(size, /*inverse_fft=*/0, nullptr, nullptr));
      complex_frame_.resize(size);
    }
    if (!real_plan_ && !complex_plan_) throw std::bad_alloc();
  }

  const std::vector<kiss_fft_cpx>& Transform(ConstVectorView frame) {
    if (real_plan_) {
      kiss_fftr(real_plan_.get(), frame.data(), bins_.data());
    } else {
      for (size_t i = 0; i < frame.size(); ++i) complex_frame_[i].r = frame[i];
      kiss_fft(complex_plan_.get(), complex_frame_.data(), bins_.data());
    }
    return bins_;
  }

 private:
  std::unique_ptr<kiss_fftr_state, FreePlan> real_plan_;
  std::unique_ptr<kiss_fft_state, FreePlan> complex_plan_;
  std::vector<kiss_fft_cpx> complex_frame_;
  std::vector<kiss_fft_cpx> bins_;
};

PowerSpectrum::PowerSpectrum(int size) : fft_(std::make_unique<Fft>(size)) {}

PowerSpectrum::~PowerSpectrum() = default;

void PowerSpectrum::Compute(ConstVectorView frame, VectorView power) {
  const std::vector<kiss_fft_cpx>& bins = fft_->Transform(frame);
  for (size_t k = 0; k < power.size(); ++k) {
    power[k] = bins[k].r * bins[k].r + bins[k].i * bins[k].i;
  }
}

}  // namespace doppio
