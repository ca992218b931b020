#include <algorithm>
#include <cmath>

#include "base/command-line.h"
#include "feat/cmvn.h"
#include "io/codec.h"
#include "io/declared-outputs.h"
#include "nnet/model/conversions.h"
#include "nnet/nnet.h"

using namespace doppio;

constexpr std::string_view kUsage = R"(Turn CMVN statistics into a network that normalises features.
Usage:   cmvn-to-nnet [options] <stats-in> <model-out>
Example: compute-cmvn-stats scp:feats.scp - | cmvn-to-nnet - normalise.nnet)";

int main(int argc, char** argv) {
  return RunMain("cmvn-to-nnet", [&] {
    bool binary = false;
    float std_dev = 1;
    float var_floor = 1e-10F;
    float learn_rate_coef = 0;
    CommandLine command_line(kUsage);
    command_line.Add("binary", &binary, "Write the model in binary");
    command_line.Add("std-dev", &std_dev, "Standard deviation of the output");
    command_line.Add("var-floor", &var_floor, "Smaller variances are raised to this");
    command_line.Add("learn-rate-coef", &learn_rate_coef,
                     "The learning-rate coefficient of the shift and the scale");
    const auto [input, output] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = output});

    Require(std_dev > 0, "--std-dev must be positive but is {}", std_dev);
    const auto stats = ReadObject<DoubleMatrix>(input);
    const Moments moments = InContext(input, [&] { return ComputeMoments(stats); });
    Vector shift;
    Vector scale;
    for (size_t i = 0; i < moments.mean.size(); ++i) {
      shift.push_back(-moments.mean[i]);
      scale.push_back(std_dev / std::sqrt(std::max<double>(moments.variance[i], var_floor)));
    }
    NnetFromShiftAndScale(shift, scale, learn_rate_coef).Write(output, binary);
  });
}
