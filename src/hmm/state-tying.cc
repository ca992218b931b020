#include "hmm/state-tying.h"

#include <algorithm>
#include <utility>

namespace doppio {

void TreeGrower::Add(std::span<const int> alignment, ConstMatrixView vectors) {
  frames_.Add(vectors, alignment.size());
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
      for (const auto& context : sums_[phone * hmms_.states() + state])
        sums[phone].Add(context.second);
    }
    for (std::vector<int>& phones : ClusterPhones(std::move(sums)))
      questions.push_back({is_left, std::move(phones)});
  }
  return questions;
}

HmmSet TreeGrower::Grow(const TyingOptions& options) const {
  HmmSet result(hmms_.phones(), hmms_.states());
  // A pause sounds the same between any words, so its states are left whole.
  std::vector<ContextSums> roots = sums_;
  std::fill_n(roots.begin(), hmms_.states(), ContextSums());
  SplitLeaves(roots, FindQuestions(), frames_.PdfsFor(options, result.pdfs()), options.min_frames,
              [&](int leaf, const Question& question) { result.Split(leaf, question); });
  return result;
}

}  // namespace doppio
