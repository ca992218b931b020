#include "base/command-line.h"
#include "base/log.h"
#include "hmm/kaldi-hmms.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Make HMMs of Kaldi's decision tree and transition model, for make-graph and align-words.
Usage:   hmm-from-kaldi [options] <tree> <kaldi-model> <phones.txt> <hmms-out>
Example: hmm-from-kaldi exp/chain/tree exp/chain/final.mdl data/lang/phones.txt final.hmm)";

int main(int argc, char** argv) {
  return RunMain("hmm-from-kaldi", [&] {
    const auto [tree, model, phones, output] = CommandLine(kUsage).Parse<4>(argc, argv);
    DeclareOutputs({.main = output});
    const HmmSet hmms = ReadKaldiHmms(tree, model, phones);
    hmms.Write(output);
    Log("{} phones have {} pdfs; pauses are {}", hmms.phones().size(), hmms.pdfs(),
        hmms.phones()[kSilence]);
  });
}
