#include "base/command-line.h"
#include "base/error.h"
#include "base/text.h"
#include "hmm/grammars.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write a simple language model over all the words of a lexicon, as an ARPA file.
The text is a table of transcripts, such as ark:text, or a plain file with a sentence on each line.
Usage:   make-grammar [--kind=bigram|add-one-bigram] <lexicon> <text> <arpa-out>
         make-grammar --kind=loop|one-word <lexicon> <arpa-out>
Example: make-grammar lexicon.txt ark:data/train/text - | make-graph tied.hmm lexicon.txt - graph.fst)";

int main(int argc, char** argv) {
  return RunMain("make-grammar", [&] {
    std::string kind = "bigram";
    CommandLine command_line(kUsage);
    command_line.Add("kind", &kind,
                     "bigram, with Witten-Bell smoothing; add-one-bigram, for phones; loop, of any "
                     "words; or one-word");
    const std::vector<std::string> arguments = command_line.Parse(argc, argv, 2, 3);
    DeclareOutputs({.main = arguments.back()});
    const bool needs_text = kind == "bigram" || kind == "add-one-bigram";
    Require(needs_text || kind == "loop" || kind == "one-word",
            "--kind is {} but must be bigram, add-one-bigram, loop or one-word", Quoted(kind));
    Require(needs_text == (arguments.size() == 3), "--kind={} takes {} text", kind,
            needs_text ? "a" : "no");

    const Lexicon lexicon(arguments.front());
    const Smoothing smoothing = kind == "bigram" ? Smoothing::kWittenBell : Smoothing::kAddOne;
    const NgramModel model = needs_text       ? EstimateBigram(lexicon, arguments[1], smoothing)
                             : kind == "loop" ? WordLoop(lexicon)
                                              : OneWord(lexicon);
    model.WriteArpa(arguments.back());
  });
}
