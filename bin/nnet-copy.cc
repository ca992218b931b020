#include "base/command-line.h"
#include "base/error.h"
#include "base/text.h"
#include "io/declared-outputs.h"
#include "nnet/model/conversions.h"
#include "nnet/nnet.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Copy a network, and perhaps cut it or change its dropout.
Usage:   nnet-copy [options] <model-in> <model-out>
Example: nnet-copy --binary=false --remove-last-components=2 final.nnet hidden.txt)";

int main(int argc, char** argv) {
  return RunMain("nnet-copy", [&] {
    bool binary = true;
    int remove_first = 0;
    int remove_last = 0;
    float dropout_rate = -1;
    std::string from_parallel;
    std::string outputs;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write the model in binary");
    command_line.Add("outputs", &outputs,
                     "Keep only these outputs, as in a,b. The first becomes the main one");
    command_line.Add("remove-first-components", &remove_first, "Leave out this many at the start");
    command_line.Add("remove-last-components", &remove_last,
                     "Leave out this many at the end of the main output");
    command_line.Add("remove-first-layers", &remove_first, "The same as --remove-first-components");
    command_line.Add("remove-last-layers", &remove_last, "The same as --remove-last-components");
    command_line.Add("dropout-rate", &dropout_rate, "New rate for every Dropout; -1 keeps them");
    command_line.Add(
        "from-parallel-component", &from_parallel,
        "K takes nested model K of the first ParallelComponent, and C:K that of component C");
    const auto [input, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output, .may_replace = {input}});

    Require(dropout_rate == -1 || (dropout_rate >= 0 && dropout_rate < 1),
            "--dropout-rate must be in [0, 1) but is {}", dropout_rate);
    Nnet nnet = Nnet::Read(input);
    if (!from_parallel.empty()) {
      InContext("--from-parallel-component", [&] {
        const std::vector<int> numbers = ParsePositiveList(from_parallel);
        Require(numbers.size() == 1 || numbers.size() == 2, "expected K or C:K");
        const auto component = numbers.size() == 2 ? std::optional(numbers[0] - 1) : std::nullopt;
        nnet = TakeNested(std::move(nnet), component, numbers.back() - 1);
      });
    }
    if (const std::vector<std::string_view> names = Split(outputs, ","); !names.empty())
      InContext("--outputs",
                [&] { nnet.KeepOutputs(std::vector<std::string>(names.begin(), names.end())); });
    nnet.RemoveFirst(remove_first);
    nnet.RemoveLast(remove_last);
    if (dropout_rate != -1) nnet.SetDropoutRate(dropout_rate);
    nnet.Write(output, binary);
  });
}
