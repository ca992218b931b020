#include "base/command-line.h"
#include "base/log.h"
#include "hmm/aligner.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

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
    SequentialReader<std::vector<std::string>> text(text_table);
    TableWriter<std::vector<int>> writer(output);
    int64_t utterances = 0;
    for (const auto& entry : text) {
      std::vector<int> labels = InContext(UtterancePlace(text.name(), entry.key),
                                          [&] { return PhonesOf(entry.value, lexicon); });
      std::erase(labels, kSilence);
      writer.Write(entry.key, labels);
      ++utterances;
    }
    Require(utterances > 0, "{} has no utterances", text.name());
    writer.Close();
    Log("Wrote the labels of {} utterances", utterances);
  });
}
