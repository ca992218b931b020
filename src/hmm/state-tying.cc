#include "hmm/state-tying.h"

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

  void ChooseQuestion(std::span<const Question> questions, int phones, int min_frames) {
    VectorSum all;
    std::vector<VectorSum> by_left(phones);
    std::vector<VectorSum> by_right(phones);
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

/// Every set that arises while the two nearest are merged again and again, but for that of all.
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

void TreeGrower::Add(std::span<const int> alignment, ConstMatrixView vectors) {
  Require(vectors.rows() == std::ssize(alignment), "there are {} frames but {} labels",
          vectors.rows(), alignment.size());
  if (alignment.empty()) return;
  if (width_ == 0) width_ = vectors.cols();
  Require(vectors.cols() == width_, "frames have {} values, but earlier ones had {}",
          vectors.cols(), width_);
  if (const std::optional<MatrixIndex> bad = FindNonFinite(vectors))
    Fail("frame {}, column {} is not finite", bad->row, bad->col);

  frames_ += vectors.rows();
  int t = 0;
  for (const auto& [state, neighbours] : StatesInContext(hmms_, alignment)) {
    const ConstVectorView row = vectors.Row(t++);
    sums_[state.phone * hmms_.states() + state.state][neighbours].Add(
        {1, {row.begin(), row.end()}});
  }
}

/// A left neighbour is heard by its last state, and a right one by its first. The middle serves
/// both.
std::vector<Question> TreeGrower::FindQuestions() const {
  const int last = hmms_.states() - 1;
  std::vector<Question> questions;
  for (const auto& [is_left, state] :
       {std::pair{true, last}, {true, last / 2}, {false, 0}, {false, last / 2}}) {
    std::vector<VectorSum> sums(hmms_.phones().size());
    for (int phone = 0; phone < std::ssize(sums); ++phone) {
      for (const Context& context : sums_[phone * hmms_.states() + state])
        sums[phone].Add(context.second);
    }
    for (std::vector<int>& phones : ClusterPhones(std::move(sums)))
      questions.push_back({is_left, std::move(phones)});
  }
  return questions;
}

/// Kaldi's recipes have some 2,000 pdfs for 15 hours, counting the copies at other speeds, and
/// 8,000 for 300.
int TreeGrower::UsualPdfs() const {
  constexpr double kFramesInHour = 360'000;
  const double by_hours = std::clamp(450 * std::sqrt(frames_ / kFramesInHour), 500.0, 9000.0);
  return std::max(static_cast<int>(by_hours), 2 * hmms_.phones().size() * hmms_.states());
}

HmmSet TreeGrower::Grow(const TyingOptions& options) const {
  HmmSet result(hmms_.phones(), hmms_.states());
  const int pdfs = options.pdfs != 0 ? options.pdfs : UsualPdfs();
  Require(pdfs >= result.pdfs(), "--num-pdfs is {}, but the phones' states alone are {}", pdfs,
          result.pdfs());
  Require(options.min_frames > 0, "--min-frames must be positive");
  const std::vector<Question> questions = FindQuestions();
  const auto judge = [&](Leaf& leaf) {
    leaf.ChooseQuestion(questions, result.phones().size(), options.min_frames);
  };

  // A pause sounds the same between any words, so its states are left whole.
  std::vector<Leaf> leaves(result.pdfs());
  for (int pdf = hmms_.states(); pdf < result.pdfs(); ++pdf) {
    for (const Context& context : sums_[pdf]) leaves[pdf].contexts.push_back(&context);
    judge(leaves[pdf]);
  }
  while (result.pdfs() < pdfs) {
    const auto best = std::ranges::max_element(leaves, {}, &Leaf::gain);
    if (best->question == nullptr) break;
    const Question& question = *best->question;
    result.Split(static_cast<int>(best - leaves.begin()), question);
    Leaf yes;
    Leaf no;
    for (const Context* context : best->contexts)
      (question.Holds(context->first) ? yes : no).contexts.push_back(context);
    judge(yes);
    judge(no);
    *best = std::move(no);
    leaves.push_back(std::move(yes));
  }
  return result;
}

}  // namespace doppio
