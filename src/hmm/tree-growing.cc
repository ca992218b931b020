#include "hmm/tree-growing.h"

#include <algorithm>
#include <cmath>
#include <iterator>
#include <utility>

#include "base/error.h"

namespace doppio {
namespace {

using Context = std::pair<const Neighbours, VectorSum>;

/// What keeping two sets of frames apart gains.
double GainApart(const VectorSum& a, const VectorSum& b) {
  VectorSum both = a;
  both.Add(b);
  return a.Fit() + b.Fit() - both.Fit();
}

/// The contexts that share a pdf, and the best way to split them.
struct Leaf {
  std::vector<const Context*> contexts;
  const Question* question = nullptr;
  double gain = 0;

  void ChooseQuestion(std::span<const Question> questions, int min_frames) {
    VectorSum all;
    std::map<int, VectorSum> by_left;
    std::map<int, VectorSum> by_right;
    for (const Context* context : contexts) {
      all.Add(context->second);
      by_left[context->first.left].Add(context->second);
      by_right[context->first.right].Add(context->second);
    }
    question = nullptr;
    gain = 0;
    for (const Question& candidate : questions) {
      VectorSum yes;
      for (const int phone : candidate.phones)
        yes.Add(candidate.is_left ? by_left[phone] : by_right[phone]);
      VectorSum no = all;
      no.Add(yes, -1);
      if (std::min(yes.count, no.count) < min_frames || GainApart(yes, no) <= gain) continue;
      question = &candidate;
      gain = GainApart(yes, no);
    }
  }
};

}  // namespace

void VectorSum::Add(const VectorSum& other, double weight) {
  count += weight * other.count;
  sum.resize(std::max(sum.size(), other.sum.size()));
  for (size_t i = 0; i < other.sum.size(); ++i) sum[i] += weight * other.sum[i];
}

double VectorSum::Fit() const {
  double square = 0;
  for (const double value : sum) square += value * value;
  return count > 0 ? square / count : 0;
}

void FrameCount::Add(ConstMatrixView vectors, size_t labels) {
  Require(std::cmp_equal(vectors.rows(), labels), "there are {} frames but {} labels",
          vectors.rows(), labels);
  if (labels == 0) return;
  if (width_ == 0) width_ = vectors.cols();
  Require(vectors.cols() == width_, "frames have {} values, but earlier ones had {}",
          vectors.cols(), width_);
  if (const std::optional<MatrixIndex> bad = FindNonFinite(vectors))
    Fail("frame {}, column {} is not finite", bad->row, bad->col);
  frames_ += vectors.rows();
}

// Kaldi's recipes have some 2,000 pdfs for 15 hours, counting the copies at other speeds, and 8,000
// for 300.
int FrameCount::PdfsFor(const TyingOptions& options, int roots) const {
  constexpr double kFramesInHour = 360'000;
  const double by_hours = std::clamp(450 * std::sqrt(frames_ / kFramesInHour), 500.0, 9000.0);
  const int pdfs =
      options.pdfs != 0 ? options.pdfs : std::max(static_cast<int>(by_hours), 2 * roots);
  Require(pdfs >= roots, "--num-pdfs is {}, but the phones' states alone are {}", pdfs, roots);
  return pdfs;
}

std::vector<std::vector<int>> ClusterPhones(std::vector<VectorSum> sums) {
  std::vector<std::vector<int>> clusters(sums.size());
  for (int phone = 0; phone < std::ssize(sums); ++phone) clusters[phone] = {phone};
  std::vector<std::vector<int>> sets = clusters;
  while (clusters.size() > 2) {
    std::pair<size_t, size_t> nearest{0, 1};
    double least = GainApart(sums[0], sums[1]);
    for (size_t j = 2; j < sums.size(); ++j) {
      for (size_t i = 0; i < j; ++i) {
        const double gain = GainApart(sums[i], sums[j]);
        if (gain >= least) continue;
        least = gain;
        nearest = {i, j};
      }
    }
    const auto [kept, gone] = nearest;
    std::ranges::merge(clusters[kept], clusters[gone], std::back_inserter(sets.emplace_back()));
    clusters[kept] = sets.back();
    sums[kept].Add(sums[gone]);
    clusters.erase(clusters.begin() + gone);
    sums.erase(sums.begin() + gone);
  }
  return sets;
}

void SplitLeaves(std::span<const ContextSums> roots, std::span<const Question> questions,
                 int most_leaves, int min_frames,
                 const std::function<void(int, const Question&)>& split) {
  Require(min_frames > 0, "--min-frames must be positive");
  std::vector<Leaf> leaves(roots.size());
  for (size_t root = 0; root < roots.size(); ++root) {
    for (const Context& context : roots[root]) leaves[root].contexts.push_back(&context);
    leaves[root].ChooseQuestion(questions, min_frames);
  }
  while (std::ssize(leaves) < most_leaves) {
    const auto best = std::ranges::max_element(leaves, {}, &Leaf::gain);
    if (best->question == nullptr) break;
    const Question& question = *best->question;
    split(static_cast<int>(best - leaves.begin()), question);
    Leaf yes;
    Leaf no;
    for (const Context* context : best->contexts)
      (question.Holds(context->first) ? yes : no).contexts.push_back(context);
    yes.ChooseQuestion(questions, min_frames);
    no.ChooseQuestion(questions, min_frames);
    *best = std::move(no);
    leaves.push_back(std::move(yes));
  }
}

}  // namespace doppio
