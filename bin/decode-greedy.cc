#include <algorithm>
#include <utility>

#include "base/command-line.h"
#include "base/log.h"
#include "hmm/hmm-set.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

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
  if (const auto bad = FindNonFinite(scores))
    Fail("score {} of frame {} is {}", bad->col, bad->row, scores(bad->row, bad->col));
  std::vector<std::string> phones;
  int last = kSilence;  // which is the blank's number
  for (int t = 0; t < scores.rows(); ++t) {
    const ConstVectorView row = scores.Row(t);
    const int best = static_cast<int>(std::ranges::max_element(row) - row.begin());
    if (std::exchange(last, best) != best && best != kSilence)
      phones.push_back(hmms.phones()[best]);
  }
  return phones;
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("decode-greedy", [&] {
    CommandLine command_line(kUsage);
    const auto [hmms_file, scores_table, output] = command_line.Parse<3>(argc, argv);

    const HmmSet hmms = HmmSet::ReadCtc(hmms_file);
    SequentialReader<Matrix> scores(scores_table);
    TableWriter<std::vector<std::string>> text(output);
    int64_t utterances = 0;
    for (const auto& entry : scores) {
      text.Write(entry.key, InContext(UtterancePlace(scores.name(), entry.key),
                                      [&] { return BestPhones(entry.value, hmms); }));
      ++utterances;
    }
    Require(utterances > 0, "{} has no utterances", scores.name());
    text.Close();
    Log("Decoded {} utterances", utterances);
  });
}
