// The networks of tools/bench, as far as they can be tried without PyTorch.
#include <gmock/gmock.h>

#include "support/sandbox.h"

namespace doppio {
namespace {

class BenchScriptsTest : public SandboxTest {
 protected:
  std::string Python(std::string_view code) {
    WriteFile("script.py", code);
    return Succeed(R"(PYTHONPATH="$SOURCE/tools/bench" python3 -B script.py "$DOPPIO_BIN")").out;
  }
};

TEST_F(BenchScriptsTest, ASeedGivesTheSameNetworksInEveryProcess) {
  const auto sweep = [&](int seed) {
    return Python(
        "from networks import find, sweep\n"
        "for name in sweep(" +
        std::to_string(seed) + ", False): print(find(name))");
  };
  const std::string networks = sweep(1);
  EXPECT_EQ(sweep(1), networks);
  EXPECT_NE(sweep(2), networks);
  EXPECT_EQ(std::ranges::count(networks, '\n'), 20);
  for (const char* word : {"sigmoid", "TDNN-F", " LSTM", "BLSTM", "SGD", "AdamW"})
    EXPECT_THAT(networks, testing::HasSubstr(word));
}

// PyTorch's own error is measured over count_steps(), so that must be what our trainer takes.
TEST_F(BenchScriptsTest, EachKindTrainsInTheStepsThatItsDescriptionCounts) {
  EXPECT_EQ(Python(R"(
import argparse, json, pathlib
import cli_bench, networks
parser = argparse.ArgumentParser()
cli_bench.add_trial_arguments(parser)
args = parser.parse_args(namespace=argparse.Namespace(use_gpu="no"))
for name in networks.sweep(1, True)[:4]:
    network = networks.find(name)
    trial = cli_bench.Trial(cli_bench.workload_of(network), pathlib.Path(), args)
    trial.train(20, "--profile-json=json")
    ops = json.loads(pathlib.Path("json").read_text())["ops"]
    steps = next(op["calls"] for op in ops if op["name"].startswith("Randomize"))
    print(type(network).__name__, steps - network.count_steps(20))
)"),
            "Dnn 0\nTdnnf 0\nLstm 0\nLstm 0\n");
}

}  // namespace
}  // namespace doppio
