#include "base/command-line.h"
#include "base/log.h"
#include "hmm/aligner.h"
#include "io/convert-table.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Make CTC's targets: the numbers of the phones of each word's first pronunciation.
Usage:   text-to-labels [options] <hmms> <lexicon> <text-rspecifier> <labels-wspecifier>
Example: hmm-init --ctc lexicon.txt ctc.hmm; text-to-labels ctc.hmm lexicon.txt ark:text ark:labels)";

int main(int argc, char** argv) {
  return RunMain("text-to-labels", [&] {
    CommandLine command_line(kUsage);
    const auto [hmms_file, lexicon_file, text_table, output] = command_line.Parse<4>(argc, argv);

    const HmmSet hmms = HmmSet::ReadCtc(hmms_file);
    const Lexicon lexicon(lexicon_file, &hmms.phones());
    using Words = std::vector<std::string>;
    const int64_t utterances = ConvertTable<Words>(text_table, output, [&](const Words& words) {
      std::vector<int> labels = PhonesOf(words, lexicon);
      std::erase(labels, kBlank);
      return labels;
    });
    Log("Wrote the labels of {} utterances", utterances);
  });
}
