#include <complex>
#include <limits>

#include "feat/cmvn.h"
#include "feat/deltas.h"
#include "feat/dither.h"
#include "feat/fbank.h"
#include "feat/mfcc.h"
#include "feat/pauses.h"
#include "feat/resample.h"
#include "feat/test-audio.h"
#include "support/matrices.h"

namespace doppio {
namespace {

using std::numbers::pi;
using testing::ElementsAre;
using testing::FloatNear;
using testing::Pointwise;

constexpr float kRounding = 1e-5;  // a few float operations on numbers near 1

double Mel(double hertz) { return 1127 * std::log(1 + hertz / 700); }

Vector Tone(double hertz, int rate, int samples) {
  Vector tone(samples);
  for (int i = 0; i < samples; ++i)
    tone[i] = static_cast<float>(std::sin(2 * pi * hertz * i / rate));
  return tone;
}

/// The textbook's log filterbank of one frame, in doubles and with the default options.
std::vector<double> PlainFbank(ConstVectorView frame, int fft_size) {
  constexpr int kFilters = 23;
  const int length = static_cast<int>(frame.size());
  double mean = 0;
  for (const double sample : frame) mean += sample / length;

  std::vector<double> filters(kFilters);
  for (int k = 0; k < fft_size / 2; ++k) {
    std::complex<double> bin;
    for (int i = 0; i < length; ++i) {
      const double emphasised = (frame[i] - mean) - 0.97 * (frame[std::max(i - 1, 0)] - mean);
      const double window = std::pow(std::sin(pi * i / (length - 1)), 1.7);
      bin += emphasised * window * std::polar(1.0, -2 * pi * k * i / fft_size);
    }
    const double place = (Mel(16000.0 * k / fft_size) - Mel(20)) / (Mel(8000) - Mel(20));
    for (int b = 0; b < kFilters; ++b) {
      filters[b] += std::norm(bin) * std::max(0.0, 1 - std::abs(place * (kFilters + 1) - (b + 1)));
    }
  }
  for (double& filter : filters) filter = std::log(filter);
  return filters;
}

TEST(FbankTest, MatchesAPlainDftOfPaddedEvenAndOddSizes) {
  const Vector voice = Voice(800);
  for (const auto& [length, fft_size] : {std::pair{400, 512}, {400, 400}, {401, 401}}) {
    Fbank fbank({.front_end = {.frame = {.frame_length = static_cast<float>(length) / 16 + 0.01F},
                               .dither = 0,
                               .round_to_power_of_two = fft_size > length}});
    const Matrix features = fbank.Compute({.samples = voice});
    ASSERT_EQ(features.rows(), 3);
    for (int t = 0; t < 3; ++t) {
      // A float FFT errs relative to the strongest bin, which is 100 times the weakest.
      EXPECT_THAT(features.Row(t),
                  Pointwise(FloatNear(1e-4),
                            PlainFbank(std::span(voice).subspan(160 * t, length), fft_size)));
    }
  }
}

TEST(FbankTest, SilenceGivesTheFloors) {
  Fbank fbank(
      {.front_end = {.mel = {.num_bins = 3}, .dither = 0, .energy_floor = 10}, .use_energy = true});
  EXPECT_THAT(fbank.Compute({.samples = Vector(400)}),
              MatrixNear(MakeMatrix({{2.302585, -15.942385, -15.942385, -15.942385}}), kRounding));
  EXPECT_EQ(fbank.Compute({.samples = Vector(399)}), Matrix());
}

TEST(FbankTest, VtlnFindsAScaledToneInTheSameFilter) {
  Fbank fbank({.front_end = {.dither = 0}});
  const auto loudest = [&](double hertz, float warp) {
    const Matrix features = fbank.Compute({.samples = Tone(hertz, 16000, 400), .vtln_warp = warp});
    return std::ranges::max_element(features.Row(0)) - features.Row(0).begin();
  };
  EXPECT_NE(loudest(2500, 1), loudest(2000, 1));
  EXPECT_EQ(loudest(2500, 0.8), loudest(2000, 1));
  EXPECT_THAT([&] { loudest(2000, 0); }, FailsWith("warp factor is 0"));
}

TEST(FbankTest, NamesTheFlagOfABadOption) {
  const auto with = [](const FrontEndOptions& options) {
    return [=] { const Fbank fbank({.front_end = options}); };
  };
  EXPECT_THAT(with({.frame = {.sample_frequency = 0}}), FailsWith("--sample-frequency"));
  EXPECT_THAT(with({.frame = {.frame_length = 0.025}}), FailsWith("--frame-length", "millisec"));
  EXPECT_THAT(with({.frame = {.frame_shift = 0}}), FailsWith("--frame-shift"));
  EXPECT_THAT(with({.frame = {.preemphasis_coefficient = 97}}), FailsWith("--preemphasis"));
  EXPECT_THAT(with({.frame = {.window_type = "hann"}}), FailsWith("'hann'", "hanning"));
  EXPECT_THAT(with({.mel = {.num_bins = 2}}), FailsWith("--num-mel-bins"));
  EXPECT_THAT(with({.mel = {.num_bins = 200}}), FailsWith("covers no bin", "--num-mel-bins=200"));
  EXPECT_THAT(with({.mel = {.high_freq = 9000}}), FailsWith("--high-freq", "8000"));
}

TEST(MfccTest, IsTheLifteredDctOfTheFilterbankWithTheEnergyFirst) {
  const Vector voice = Voice(400);
  const std::vector<double> filters = PlainFbank(voice, 512);
  std::vector<double> expected(13);
  double sum = 0;
  double squares = 0;
  for (const double sample : voice) {
    sum += sample;
    squares += sample * sample;
  }
  expected[0] = std::log(squares - sum * sum / 400);
  for (int k = 1; k < 13; ++k) {
    for (int b = 0; b < 23; ++b) expected[k] += filters[b] * std::cos(pi * k * (b + 0.5) / 23);
    expected[k] *= std::sqrt(2.0 / 23) * (1 + 11 * std::sin(pi * k / 22));
  }
  const Matrix features = Mfcc({.front_end = {.dither = 0}}).Compute({.samples = voice});
  // The lifter multiplies the filterbank's error by up to 12.
  EXPECT_THAT(features.values(), Pointwise(FloatNear(1e-3), expected));
  EXPECT_THAT([] { const Mfcc mfcc({.num_ceps = 24}); }, FailsWith("--num-ceps is 24", "23"));
}

TEST(FramerTest, MirrorsTheSignalWithoutSnipping) {
  const Framer framer(
      {.sample_frequency = 1000, .frame_length = 10, .frame_shift = 2, .snip_edges = false});
  const Vector signal{1, 2, 3};
  Vector frame(10);
  EXPECT_EQ(framer.CountFrames(3), 2);
  framer.Cut(signal, 0, frame);
  EXPECT_THAT(frame, ElementsAre(3, 3, 2, 1, 1, 2, 3, 3, 2, 1));
}

TEST(DitherTest, IsWhiteHasTheDeviationAndDependsOnTheKeyAlone) {
  constexpr int kCount = 100'000;
  const auto noise = [](std::string_view key) {
    Vector samples(kCount);
    Dither(key, 2).AddTo(samples);
    return samples;
  };
  const Vector a = noise("utt1");
  const Vector b = noise("utt2");
  EXPECT_EQ(noise("utt1"), a);

  double mean = 0;
  double variance = 0;
  double with_previous = 0;
  double with_other_key = 0;
  for (int i = 1; i < kCount; ++i) {
    mean += a[i] / kCount;
    variance += a[i] * a[i] / kCount;
    with_previous += a[i] * a[i - 1] / kCount;
    with_other_key += a[i] * b[i] / kCount;
  }
  constexpr double kTolerance = 0.07;  // four standard errors of the variance, and more of the rest
  EXPECT_NEAR(mean, 0, kTolerance);
  EXPECT_NEAR(variance, 4, kTolerance);
  EXPECT_NEAR(with_previous, 0, kTolerance);
  EXPECT_NEAR(with_other_key, 0, kTolerance);
}

TEST(ResampleTest, KeepsLowTonesAndStopsThoseThatWouldAlias) {
  const auto middle = [](const Vector& x) { return Vector(x.begin() + 100, x.end() - 100); };
  constexpr float kRipple = 5e-3;  // of a short filter in a Hann window
  for (const int rate : {8000, 22050, 44100, 48000}) {
    EXPECT_THAT(middle(Resample(Tone(1000, rate, rate / 10), rate, 16000)),
                Pointwise(FloatNear(kRipple), middle(Tone(1000, 16000, 1600))))
        << rate;
  }
  EXPECT_THAT(middle(Resample(Tone(15000, 44100, 4410), 44100, 16000)),
              testing::Each(FloatNear(0, kRipple)));
  EXPECT_EQ(Resample(Vector(4), 48000, 16000).size(), 2U);
  EXPECT_THAT(Resample({}, 48000, 16000), testing::IsEmpty());
}

TEST(DeltasTest, FiltersTheOriginalFramesAndRepeatsTheEdges) {
  // The kernels are (-1 0 1) / 2 and (1 0 -2 0 1) / 4.
  const Matrix features = MakeMatrix({{0, 7}, {1, 7}, {4, 7}, {9, 7}});
  EXPECT_EQ(Deltas({.window = 1, .truncate = 1}).Compute(features),
            MakeMatrix({{0, 0.5, 1}, {1, 2, 1.75}, {4, 4, 0.25}, {9, 2.5, -2}}));
  EXPECT_EQ(Deltas({.order = 0}).Compute(features), features);
  EXPECT_THAT(Deltas({}).Compute(MakeMatrix({{1, 2}})),
              MatrixNear(MakeMatrix({{1, 2, 0, 0, 0, 0}}), kRounding));
  EXPECT_THAT([&] { Deltas({.truncate = 3}).Compute(features); }, FailsWith("is 3", "only 2"));
  EXPECT_THAT([] { const Deltas deltas({.window = 0}); }, FailsWith("--delta-window"));
}

TEST(PausesTest, AreLongQuietStretchesAtAnyVolume) {
  // Speech is in frames 40 to 99, but for a closure of 10 frames.
  std::vector<bool> expected(130, true);
  std::fill(expected.begin() + 40, expected.begin() + 100, false);
  for (const float gain : {-20.0F, 15.0F}) {
    Matrix log_mel(130, 3);
    for (int t = 0; t < log_mel.rows(); ++t)
      std::ranges::fill(log_mel.Row(t), gain + (t >= 40 && t < 100 && t / 10 != 6 ? 8 : 0));
    std::vector<bool> found = FindPauses(log_mel);
    found[39] = found[100] = true;  // smoothing puts these on the threshold
    EXPECT_EQ(found, expected);
  }
  EXPECT_EQ(FindPauses(Matrix(50, 3)), std::vector<bool>(50));
  EXPECT_TRUE(FindPauses(Matrix()).empty());
}

TEST(CmvnTest, AccumulatesWeightedSums) {
  DoubleMatrix stats = EmptyCmvnStats(2);
  AccumulateCmvnStats(MakeMatrix({{1, 2}, {3, 6}}), {}, stats);
  EXPECT_THAT(stats.values(), ElementsAre(4, 8, 2, 10, 40, 0));
  EXPECT_THAT(ComputeMoments(stats).mean, ElementsAre(2, 4));
  EXPECT_THAT(ComputeMoments(stats).variance, ElementsAre(1, 4));
  AccumulateCmvnStats(MakeMatrix({{2, 4}, {9, 9}}), Vector{0.5, 0}, stats);
  EXPECT_THAT(stats.values(), ElementsAre(5, 10, 2.5, 12, 48, 0));
}

TEST(CmvnTest, NormalisesSkipsAndReverses) {
  const auto apply = [](const DoubleMatrix& stats, const CmvnOptions& options) {
    Matrix features = MakeMatrix({{1, 2}});
    CmvnTransform(stats, options).Apply(features);
    return features;
  };
  const DoubleMatrix stats(2, 3, {4, 8, 2, 10, 40, 0});
  EXPECT_EQ(apply(stats, {}), MakeMatrix({{-1, -2}}));
  EXPECT_EQ(apply(stats, {.norm_vars = true}), MakeMatrix({{-1, -1}}));
  EXPECT_EQ(apply(stats, {.norm_vars = true, .skip_dims = {1}}), MakeMatrix({{-1, 2}}));
  EXPECT_EQ(apply(stats, {.norm_vars = true, .reverse = true}), MakeMatrix({{3, 8}}));
  EXPECT_EQ(apply({1, 3, {4, 8, 2}}, {}), MakeMatrix({{-1, -2}}));
  EXPECT_EQ(apply({2, 3, {1, 2, 1, 1, 4, 0}}, {.norm_vars = true}), MakeMatrix({{0, 0}}));
  EXPECT_THAT([&] { apply(stats, {.skip_dims = {2}}); }, FailsWith("column 2", "0 to 1"));
}

TEST(CmvnTest, RefusesBadStatistics) {
  const auto moments_of = [](const DoubleMatrix& stats) { return [=] { ComputeMoments(stats); }; };
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  EXPECT_THAT(moments_of({3, 4}), FailsWith("3 x 4"));
  EXPECT_THAT(moments_of({2, 1}), FailsWith("2 x 1"));
  EXPECT_THAT(moments_of({2, 2, {1, 0.5, 1, 0}}), FailsWith("0.5 frames"));
  EXPECT_THAT(moments_of({2, 2, {1, 1, kNan, 0}}), FailsWith("column 0", "nan"));
}

}  // namespace
}  // namespace doppio
