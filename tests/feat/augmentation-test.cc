// Reverberation, noise and volume, against direct sums.
#include <cmath>
#include <numeric>
#include <set>

#include "feat/audio-augmenter.h"
#include "feat/convolve.h"
#include "feat/test-audio.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::HasSubstr;
using AugmentationTest = SandboxTest;

Vector Noise(int size, int seed) {
  const Matrix values = RandomMatrix(1, size, seed, 1000);
  return {values.values().begin(), values.values().end()};
}

double Dot(ConstVectorView a, ConstVectorView b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

TEST_F(AugmentationTest, ConvolutionIsTheDirectSum) {
  for (const auto& [length, taps] :
       {std::pair{1, 1}, {0, 3}, {3001, 77}, {35, 1300}, {5000, 1024}}) {
    const Vector signal = Noise(length, 1);
    const Vector filter = Noise(taps, 2);
    std::vector<double> expected(length + taps - 1);
    for (int i = 0; i < length; ++i) {
      for (int k = 0; k < taps; ++k) expected[i + k] += 1.0 * signal[i] * filter[k];
    }
    // The values are about 1e6 times the root of the taps.
    EXPECT_THAT(Convolve(signal, filter), testing::Pointwise(testing::DoubleNear(100), expected))
        << taps;
  }
}

TEST_F(AugmentationTest, AnEchoKeepsTheTimesAndTheEnergy) {
  WriteFile("rooms/small/One.WAV", WavFormat{.rate = 8000}.File(Vector{0, 0, -4000, 0, 3000}));
  WriteFile("rooms/README", "no audio");
  EXPECT_THAT(AudioAugmenter({.reverb_dir = Path("rooms")}, 8000).Run("u", Vector{0, 10, 0, 0, 0}),
              testing::Pointwise(testing::FloatNear(1e-4), Vector{0, -8, 0, 6, 0}));
}

TEST_F(AugmentationTest, NoiseAndVolumeStayInTheirRangesAndFollowTheKey) {
  WriteFile("noises/a.wav", WavFormat{.rate = 8000}.File(Noise(300, 1)));
  WriteFile("noises/b.wav", WavFormat{.rate = 22050}.File(Noise(9000, 2)));
  const AudioAugmenter noisy({.noise_dir = Path("noises")}, 8000);
  const AudioAugmenter loud({.random_volume = true}, 8000);
  const Vector clean = Noise(1000, 3);
  std::set<double> ratios;
  std::set<double> gains;
  for (int i = 0; i < 200; ++i) {
    const std::string key = std::to_string(i);
    Vector noise = noisy.Run(key, clean);
    EXPECT_EQ(noise, noisy.Run(key, clean));
    std::ranges::transform(noise, clean, noise.begin(), std::minus());
    ratios.insert(10 * std::log10(Dot(clean, clean) / Dot(noise, noise)));
    gains.insert(Dot(loud.Run(key, clean), clean) / Dot(clean, clean));
  }
  EXPECT_NEAR(*ratios.begin(), 5.25, 0.25);
  EXPECT_NEAR(*ratios.rbegin(), 19.75, 0.25);
  EXPECT_NEAR(*gains.begin(), 0.175, 0.05);
  EXPECT_NEAR(*gains.rbegin(), 1.95, 0.05);
}

TEST_F(AugmentationTest, TheStepAddsACopyThatItsConfigDoesNotKnow) {
  WriteFile("u.wav", WavFormat{}.File(Voice(8000)));
  WriteFile("my noises/a.wav", WavFormat{}.File(Noise(300, 1)));
  WriteFile("data/wav.scp", "u u.wav\n");
  WriteFile("data/utt2spk", "u anna\n");
  const std::string step =
      R"("$SOURCE/egs/steps/make-fbank.sh" --noise-dir 'my noises' data out --num-mel-bins=10)";
  Succeed(step + " && ! cmp out/feats.ark out/aug-feats.ark");
  EXPECT_EQ(ReadFile("out/utt2spk"), "u anna\naug-u aug-anna\n");
  EXPECT_EQ(ReadFile("out/fbank.conf"), "--num-mel-bins=10\n");
  WriteFile("my noises/a.wav", WavFormat{}.File(Vector(50)));
  EXPECT_THAT(Failure(step), HasSubstr("a.wav is silent"));
  EXPECT_THAT(Failure("compute-fbank-feats --reverb-dir=data scp:data/wav.scp ark:x"),
              HasSubstr("no file in data"));
  EXPECT_THAT(Failure("compute-fbank-feats --min-snr=0 scp:data/wav.scp ark:x"),
              HasSubstr("need --noise-dir"));
}

}  // namespace
}  // namespace doppio
