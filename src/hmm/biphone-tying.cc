#include "hmm/biphone-tying.h"

#include <algorithm>
#include <utility>

#include "hmm/lexicon.h"
#include "hmm/lfmmi-hmms.h"

namespace doppio {
namespace {

constexpr int kClasses = 2;

/// One phone's leaf in the HMMs. A leaf of a shared tree stands for several.
struct PhoneLeaf {
  int phone;
  int leaf;
};

}  // namespace

BiphoneGrower::BiphoneGrower(const HmmSet& hmms) : hmms_(hmms) {
  SymbolTable bases;
  for (std::string_view name : hmms.phones().names()) {
    const auto* mark = std::ranges::find_if(kWordPositionMarks,
                                            [&](std::string_view m) { return name.ends_with(m); });
    if (mark != kWordPositionMarks.end()) name.remove_suffix(mark->size());
    bases_.push_back(bases.Add(name));
    positions_.push_back(static_cast<int>(mark - kWordPositionMarks.begin()));
  }
  bases_.push_back(bases_[kSilence]);
  sums_.resize(size_t{kClasses} * bases.size());
}

void BiphoneGrower::Add(std::span<const int> phone_alignment, ConstMatrixView vectors) {
  // An LF-MMI model's alignment ends at its last output.
  const int labels = static_cast<int>(phone_alignment.size());
  if (labels < vectors.rows() && labels > vectors.rows() - kFramesInFirstPdf)
    vectors = vectors.RowRange(0, labels);
  frames_.Add(vectors, labels);
  int left = hmms_.edge();
  int t = 0;
  for (const auto [phone, frames] : SegmentsOf(phone_alignment, hmms_)) {
    for (int i = 0; i < frames; ++i) {
      const ConstVectorView row = vectors.Row(t++);
      ContextSums& tree = sums_[kClasses * bases_[phone] + (i < kFramesInFirstPdf ? 0 : 1)];
      tree[{bases_[left], positions_[phone]}].Add({1, {row.begin(), row.end()}});
    }
    left = phone;
  }
}

std::vector<Question> BiphoneGrower::FindQuestions() const {
  std::vector<Question> questions;
  for (const int first_class : {0, 1}) {  // by the whole phone, and by its end
    std::vector<VectorSum> sums(sums_.size() / kClasses);
    for (size_t tree = 0; tree < sums_.size(); ++tree) {
      if (std::cmp_less(tree % kClasses, first_class)) continue;
      for (const auto& context : sums_[tree]) sums[tree / kClasses].Add(context.second);
    }
    for (std::vector<int>& bases : ClusterPhones(std::move(sums)))
      questions.push_back({.is_left = true, .phones = std::move(bases)});
  }
  // A context's `right` is the place in the word. These ask for each mark, the phones that begin a
  // word, and those that end one.
  for (const std::vector<int>& positions : {std::vector{0}, {1}, {2}, {3}, {0, 3}, {2, 3}})
    questions.push_back({.is_left = false, .phones = positions});
  return questions;
}

HmmSet BiphoneGrower::Grow(const TyingOptions& options) const {
  const int phones = hmms_.phones().size();
  HmmSet result(hmms_.phones(), std::vector(phones, hmms_.TopologyOf(kSilence)));
  std::vector<std::vector<PhoneLeaf>> leaves_of_pdf(sums_.size());
  for (int phone = 0; phone < phones; ++phone) {
    for (int c = 0; c < kClasses; ++c)
      leaves_of_pdf[kClasses * bases_[phone] + c].push_back({phone, result.RootOf({phone, c})});
  }

  const auto split = [&](int pdf, const Question& question) {
    std::vector<PhoneLeaf> yes;
    if (question.is_left) {
      Question marked{.is_left = true};
      for (int left = 0; left <= phones; ++left) {
        if (question.Holds({.left = bases_[left]})) marked.phones.push_back(left);
      }
      for (const auto [phone, leaf] : leaves_of_pdf[pdf])
        yes.push_back({phone, result.Split(leaf, marked)});
    } else {
      const auto holds = [&](PhoneLeaf own) {
        return question.Holds({.right = positions_[own.phone]});
      };
      std::ranges::copy_if(leaves_of_pdf[pdf], std::back_inserter(yes), holds);
      std::erase_if(leaves_of_pdf[pdf], holds);
    }
    leaves_of_pdf.push_back(std::move(yes));
  };
  SplitLeaves(sums_, FindQuestions(), frames_.PdfsFor(options, static_cast<int>(sums_.size())),
              options.min_frames, split);

  std::vector<int> pdf_of_leaf(result.leaves());
  for (int pdf = 0; pdf < std::ssize(leaves_of_pdf); ++pdf) {
    for (const PhoneLeaf own : leaves_of_pdf[pdf]) pdf_of_leaf[own.leaf] = pdf;
  }
  result.SetPdfs(std::move(pdf_of_leaf));
  return result;
}

}  // namespace doppio
