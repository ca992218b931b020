#include "base/command-line.h"
#include "bench/load-report.h"
#include "bench/overlap.h"
#include "bench/sweep-report.h"
#include "io/declared-outputs.h"
#include "io/output.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Time a model or an op at every combination of some sizes and devices.
The options take lists, as in --batch=32,256. 'peaks' measures the devices themselves, and
'load' keeps one busy for a while, to show its temperature, power and clock.
Usage:   nnet-bench [options] <model>|net:<description>|op:<name>|peaks|load
Example: nnet-bench --hidden=64,512 --batch=32,256 'net:440,4*sigmoid:H,softmax:2000')";

int main(int argc, char** argv) {
  return RunMain("nnet-bench", [&] {
    BenchOptions options;
    std::string json;
    bool overlap = false;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    command_line.Add("overlap", &overlap, "Time two of an op on one stream of a GPU, and on two");
    command_line.Add("json", &json, "Write the results here too; with '-', in place of the text");
    const auto [subject] = command_line.Parse<1>(argc, argv);
    DeclareOutputs({.sides = {{"--json", json}}});

    const auto report = [&](const auto& result, auto as_text, auto as_json) {
      if (json != "-") WriteBytes("-", as_text(result));
      if (!json.empty()) WriteBytes(json, as_json(result));
    };
    if (overlap) {
      report(RunOverlapSweep(subject, options), FormatOverlap, FormatOverlapJson);
    } else if (subject == "load") {
      if (!command_line.WasGiven("seconds")) options.seconds = 60;
      report(RunLoad(options), FormatLoad, FormatLoadJson);
    } else {
      report(subject == "peaks" ? RemeasurePeaks(options) : RunSweep(subject, options), FormatSweep,
             FormatSweepJson);
    }
  });
}
