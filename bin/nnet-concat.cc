#include <limits>
#include <utility>

#include "base/command-line.h"
#include "base/error.h"
#include "io/declared-outputs.h"
#include "nnet/nnet.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Join networks, each feeding the next.
Usage:   nnet-concat [options] <model-in-1> <model-in-2> ... <model-out>
Example: nnet-concat splice.nnet normalise.nnet final.feature_transform)";

int main(int argc, char** argv) {
  return RunMain("nnet-concat", [&] {
    bool binary = true;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write the model in binary");
    const auto models = command_line.Parse(argc, argv, 3, std::numeric_limits<int>::max());
    DeclareOutputs({.main = models.back(), .may_replace = {models.begin(), models.end() - 1}});

    Nnet joined;
    for (const std::string& model : std::span(models).first(models.size() - 1)) {
      Nnet next = Nnet::Read(model);
      InContext(model, [&] { joined.Append(std::move(next)); });
    }
    joined.Write(models.back(), binary);
  });
}
