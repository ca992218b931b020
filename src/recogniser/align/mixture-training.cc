#include "recogniser/align/mixture-training.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#include "base/thread-pool.h"
#include "decoder/aligner.h"
#include "feat/dot.h"

namespace doppio {
namespace {

constexpr int kDim = GaussianMixtures::kDim;
using Frames = std::vector<ConstVectorView>;

/// The weighted sum of some frames' inputs, which is their first and second moments and their
/// count.
struct Sums {
  std::array<double, GaussianMixtures::kInputs> values{};

  void Add(ConstVectorView inputs, double weight) {
    for (size_t i = 0; i < values.size(); ++i) values[i] += weight * inputs[i];
  }
  double count() const { return values.back(); }
  double mean(int d) const { return values[d] / count(); }
  double variance(int d) const {
    return std::max(values[kDim + d] / count() - mean(d) * mean(d), 1e-6);
  }
};

struct Gaussian {
  double weight;
  std::array<double, kDim> means;
  std::array<double, kDim> variances;

  /// Its row of GaussianMixtures::weights().
  void WriteRow(VectorView row) const {
    double constant = std::log(weight);
    for (int d = 0; d < kDim; ++d) {
      row[d] = static_cast<float>(means[d] / variances[d]);
      row[kDim + d] = static_cast<float>(-0.5 / variances[d]);
      constant -= (std::log(variances[d]) + means[d] * means[d] / variances[d]) / 2;
    }
    row.back() = static_cast<float>(constant);
  }
};
using Mixture = std::vector<Gaussian>;

/// The variance of all frames counts as a few more, so that a component with few stays broad.
Gaussian Estimate(const Sums& own, double weight, const Sums& all) {
  constexpr double kPriorFrames = 5;
  const Sums& sums = own.count() >= 1 ? own : all;
  Gaussian gaussian{.weight = weight};
  for (int d = 0; d < kDim; ++d) {
    gaussian.means[d] = sums.mean(d);
    gaussian.variances[d] =
        std::lerp(sums.variance(d), all.variance(d), kPriorFrames / (own.count() + kPriorFrames));
  }
  return gaussian;
}

/// One step of expectation maximisation.
void Reestimate(const Frames& frames, const Sums& all, Mixture& mixture) {
  const int size = static_cast<int>(mixture.size());
  Matrix rows(size, GaussianMixtures::kInputs);
  for (int k = 0; k < size; ++k) mixture[k].WriteRow(rows.Row(k));
  std::vector<Sums> sums(size);
  Vector shares(size);
  for (const ConstVectorView frame : frames) {
    for (int k = 0; k < size; ++k) shares[k] = Dot(frame, rows.Row(k));
    for (const float best = std::ranges::max(shares); float& share : shares)
      share = std::exp(share - best);
    const float total = Sum(shares);
    for (int k = 0; k < size; ++k) {
      if (shares[k] > 1e-3F) sums[k].Add(frame, shares[k] / total);
    }
  }
  for (int k = 0; k < size; ++k)
    mixture[k] = Estimate(sums[k], (sums[k].count() + 1) / (std::ssize(frames) + size), all);
}

Mixture Doubled(const Mixture& mixture) {
  constexpr double kApart = 0.2;  // standard deviations
  Mixture doubled;
  for (const Gaussian& gaussian : mixture) {
    for (const double step : {-kApart, kApart}) {
      Gaussian& half = doubled.emplace_back(gaussian);
      half.weight /= 2;
      for (int d = 0; d < kDim; ++d) half.means[d] += step * std::sqrt(half.variances[d]);
    }
  }
  return doubled;
}

class MixtureTrainer {
 public:
  MixtureTrainer(const GraphBuilder& builder, std::span<MixtureUtterance> utterances, int threads)
      : builder_(builder), utterances_(utterances), threads_(threads) {
    for (const MixtureUtterance& utterance : utterances) {
      for (int t = 0; t < utterance.inputs.rows(); ++t) all_.Add(utterance.inputs.Row(t), 1);
    }
    mixtures_.assign(builder.hmms().pdfs(), {Estimate(all_, 1, all_)});
  }

  int components() const { return static_cast<int>(mixtures_.front().size()); }

  void Fit(bool doubles) {
    constexpr int kSteps = 3;
    std::vector<Frames> frames(mixtures_.size());
    for (const MixtureUtterance& utterance : utterances_) {
      for (int t = 0; const int pdf : utterance.alignment)
        frames[pdf].push_back(utterance.inputs.Row(t++));
    }
    std::atomic<size_t> next = 0;
    pool_.Run(threads_, threads_, [&](int /*thread*/) {
      for (size_t pdf = next++; pdf < mixtures_.size(); pdf = next++) {
        if (doubles) mixtures_[pdf] = Doubled(mixtures_[pdf]);
        for (int step = 0; step < kSteps; ++step) Reestimate(frames[pdf], all_, mixtures_[pdf]);
      }
    });
  }

  void Realign() {
    const GaussianMixtures model = Model();
    std::atomic<size_t> next = 0;
    pool_.Run(threads_, threads_, [&](int /*thread*/) {
      Device device(DeviceOptions::ForWorker());
      for (size_t i = next++; i < utterances_.size(); i = next++) {
        MixtureUtterance& utterance = utterances_[i];
        Path path = ForceAlign(builder_, utterance.words, model.Scores(device, utterance.inputs),
                               {.acoustic_scale = kMixtureScale, .beam = 30, .min_active = 20});
        if (path.is_complete) utterance.alignment = std::move(path.pdfs);
      }
    });
  }

  GaussianMixtures Model() const {
    const int pdfs = static_cast<int>(mixtures_.size());
    Matrix weights(pdfs * components(), GaussianMixtures::kInputs);
    for (int row = 0; const Mixture& mixture : mixtures_) {
      for (const Gaussian& gaussian : mixture) gaussian.WriteRow(weights.Row(row++));
    }
    return {std::move(weights), pdfs};
  }

 private:
  const GraphBuilder& builder_;
  std::span<MixtureUtterance> utterances_;
  int threads_;
  ThreadPool pool_;
  Sums all_;
  std::vector<Mixture> mixtures_;  // of each pdf
};

}  // namespace

GaussianMixtures TrainMixtures(const GraphBuilder& builder, std::span<MixtureUtterance> utterances,
                               int components, int passes, int threads) {
  MixtureTrainer trainer(builder, utterances, threads);
  for (int pass = 1; pass <= passes; ++pass) {
    if (pass > 1) trainer.Realign();
    trainer.Fit(/*doubles=*/pass % 2 == 0 && 2 * trainer.components() <= components);
  }
  return trainer.Model();
}

}  // namespace doppio
