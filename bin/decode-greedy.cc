#include <algorithm>
#include <cmath>
#include <utility>

#include "base/command-line.h"
#include "base/log.h"
#include "hmm/hmm-set.h"
#include "io/convert-table.h"
#include "io/declared-outputs.h"

using namespace doppio;

namespace {

constexpr std::string_view kUsage =
    R"(Recognise phones with a CTC network alone: each frame's best, without repeats and blanks.
Usage:   decode-greedy [options] <hmms> <scores-rspecifier> <text-wspecifier>
Example: nnet-forward final.nnet scp:feats.scp ark:- | decode-greedy ctc.hmm ark:- ark,t:phones.txt)";

std::vector<std::string> BestPhones(const Matrix& scores, const HmmSet& hmms) {
  Require(scores.rows() == 0 || scores.cols() == hmms.pdfs(),
          "there are {} scores for a frame, but {} phones with the blank", scores.cols(),
          hmms.pdfs());
  std::vector<std::string> phones;
  int last = kBlankPhone;
  for (int t = 0; t < scores.rows(); ++t) {
    const ConstVectorView row = scores.Row(t);
    Require(std::ranges::all_of(row, [](float score) { return score < INFINITY; }),
            "frame {} has a score that is NaN or infinity", t);
    const int best = static_cast<int>(std::ranges::max_element(row) - row.begin());
    if (std::exchange(last, best) != best && best != kBlankPhone)
      phones.push_back(hmms.phones()[best]);
  }
  return phones;
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("decode-greedy", [&] {
    CommandLine command_line(kUsage);
    const auto [hmms_file, scores_table, output] = command_line.Parse<3>(argc, argv);
    DeclareOutputs({.main = output});

    const HmmSet hmms = HmmSet::ReadCtc(hmms_file);
    const int64_t utterances = ConvertTable<Matrix>(
        scores_table, output, [&](const Matrix& scores) { return BestPhones(scores, hmms); });
    Log("Decoded {} utterances", utterances);
  });
}
