#include "base/command-line.h"
#include "base/error.h"
#include "base/log.h"
#include "base/words.h"
#include "hmm/hmm-set.h"
#include "hmm/lexicon.h"
#include "hmm/lfmmi-hmms.h"
#include "io/declared-outputs.h"
#include "io/object-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Make an HMM for silence and for each phone of a lexicon, whatever its neighbours.
Usage:   hmm-init [options] <lexicon> <hmms-out>
Example: hmm-init lexicon.txt mono.hmm)";

int main(int argc, char** argv) {
  return RunMain("hmm-init", [&] {
    std::string silence = "SIL";
    int states = 3;
    bool ctc = false;
    bool lfmmi = false;
    CommandLine command_line(kUsage);
    command_line.Add("silence-phone", &silence, "The phone of pauses; the lexicon need not use it");
    command_line.Add("num-states", &states,
                     "States in each phone's HMM, which then lasts as many frames or more");
    command_line.Add("ctc", &ctc, "For CTC: a pdf for each phone, and the pdf 0 for the blank");
    command_line.Add("lfmmi", &lfmmi,
                     "For LF-MMI: two pdfs for each phone at each place in a word");
    const auto [lexicon_file, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output});
    Require(
        !ctc || !(command_line.WasGiven("num-states") || command_line.WasGiven("silence-phone")),
        "--ctc takes neither --num-states nor --silence-phone: pauses are blanks");
    Require(!lfmmi || !(ctc || command_line.WasGiven("num-states")),
            "--lfmmi takes neither --ctc nor --num-states");
    CheckWord(silence, "--silence-phone");

    const Lexicon lexicon(lexicon_file);
    SymbolTable phones;
    phones.Add(ctc ? "<blank>" : Normalised(silence));
    for (const std::string& phone : lexicon.phones().names()) phones.Add(phone);
    const HmmSet hmms = lfmmi ? LfMmiHmmsOf(phones[kSilence], lexicon.phones())
                        : ctc ? HmmSet::ForCtc(phones)
                              : HmmSet(phones, states);
    hmms.Write(output);
    Log("{} phones have {} pdfs", hmms.phones().size(), hmms.pdfs());
  });
}
