#include "base/command-line.h"
#include "base/log.h"
#include "decoder/aligner.h"
#include "hmm/transcripts.h"
#include "io/declared-outputs.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Make CTC's targets: the numbers of the phones of each word's likeliest pronunciation.
Usage:   text-to-labels [options] <hmms> <lexicon> <text-rspecifier> <labels-wspecifier>
Example: hmm-init --ctc lexicon.txt ctc.hmm; text-to-labels ctc.hmm lexicon.txt ark:text ark:labels)";

int main(int argc, char** argv) {
  return RunMain("text-to-labels", [&] {
    CommandLine command_line(kUsage);
    const auto [hmms_file, lexicon_file, text_table, output] = command_line.Parse<4>(argc, argv);
    DeclareOutputs({.main = output});

    const HmmSet hmms = HmmSet::ReadCtc(hmms_file);
    const Lexicon lexicon(lexicon_file, &hmms.phones());
    TableWriter<std::vector<int>> writer(output);
    int64_t utterances = 0;
    const std::string name =
        ForEachTranscript(text_table, lexicon, [&](const auto& key, const auto& words) {
          std::vector<int> labels = PhonesOf(words, lexicon);
          std::erase(labels, kBlankPhone);
          writer.Write(key, labels);
          ++utterances;
        });
    Require(utterances > 0, "{}: there are no utterances", name);
    writer.Close();
    Log("Wrote the labels of {} utterances", utterances);
  });
}
