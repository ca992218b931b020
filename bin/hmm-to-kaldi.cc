#include "base/command-line.h"
#include "base/log.h"
#include "fst/symbol-file.h"
#include "hmm/kaldi-hmms.h"
#include "io/declared-outputs.h"
#include "io/output.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write HMMs as Kaldi's TransitionModel, which explains the transition-ids of graphs and lattices.
Usage:   hmm-to-kaldi [options] <hmms> <transition-model-out>
Example: hmm-to-kaldi --write-phones=phones.txt final.hmm final.mdl)";

int main(int argc, char** argv) {
  return RunMain("hmm-to-kaldi", [&] {
    std::string phones_file;
    CommandLine command_line(kUsage);
    command_line.Add("write-phones", &phones_file,
                     "File for the phones with their numbers in Kaldi");
    const auto [input, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output, .sides = {{"--write-phones", phones_file}}});
    const HmmSet hmms = HmmSet::Read(input);
    const TransitionModel model = TransitionModelOf(hmms);
    model.Write(output);
    std::vector<std::string> phones = hmms.phones().names();
    phones.insert(phones.begin(), "<eps>");
    if (!phones_file.empty()) WriteBytes(phones_file, FormatSymbols(phones));
    Log("There are {} transition-ids", model.ids());
  });
}
