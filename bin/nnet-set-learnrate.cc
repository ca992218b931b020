#include <algorithm>

#include "base/command-line.h"
#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "io/declared-outputs.h"
#include "nnet/component.h"
#include "nnet/nnet.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Set components' learning-rate coefficients; 0 freezes them.
Usage:   nnet-set-learnrate [options] <model-in> <model-out>
Example: nnet-set-learnrate --components=1:3 --coef=0 final.nnet frozen.nnet)";

int main(int argc, char** argv) {
  return RunMain("nnet-set-learnrate", [&] {
    bool binary = true;
    std::string components;
    float coef = 1;
    float weight_coef = 1;
    float bias_coef = 1;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write the model in binary");
    command_line.Add("components", &components,
                     "As nnet-info numbers them, such as 1:3:5; empty for all");
    command_line.Add("coef", &coef, "The learning-rate coefficient of weights and biases");
    command_line.Add("weight-coef", &weight_coef, "Times --coef, for weights");
    command_line.Add("bias-coef", &bias_coef, "Times --coef, for biases");
    const auto [input, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output, .may_replace = {input}});

    Require(std::min({coef, weight_coef, bias_coef}) >= 0, "coefficients can't be negative");
    Nnet nnet = Nnet::Read(input);
    const auto set = [&](int index) {
      nnet.SetLearnRateCoefs(index, coef * weight_coef, coef * bias_coef);
    };
    for (int i = 0; i < nnet.size() && components.empty(); ++i) set(i);
    InContext("--components", [&] {
      for (const int number : ParsePositiveList(components)) {
        set(number - 1);
        const Component& component = *nnet.components()[number - 1];
        if (component.parameters().empty())
          Warn("Component {} is a {}, which has no parameters", number, component.type());
      }
    });
    nnet.Write(output, binary);
  });
}
