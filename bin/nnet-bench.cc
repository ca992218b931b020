#include "base/command-line.h"
#include "bench/sweep-report.h"
#include "io/file-clash.h"
#include "io/output.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Time a model or an op at every combination of some sizes and devices.
The options take lists, as in --batch=32,256. 'peaks' measures the devices themselves.
Usage:   nnet-bench [options] <model>|net:<description>|op:<name>|peaks
Example: nnet-bench --hidden=64,512 --batch=32,256 'net:440,4*sigmoid:H,softmax:2000')";

int main(int argc, char** argv) {
  return RunMain("nnet-bench", [&] {
    SweepOptions options;
    std::string json;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    command_line.Add("json", &json, "Write the results here too; with '-', in place of the text");
    const auto [subject] = command_line.Parse<1>(argc, argv);
    RequireNoClash("json", json, {&subject, 1});
    if (!json.empty()) CheckWritable(json);

    const Sweep sweep = subject == "peaks" ? RemeasurePeaks(options) : RunSweep(subject, options);
    const auto write = [](std::string_view wxfilename, const std::string& text) {
      Output output(wxfilename);
      output.Write(text);
      output.Close();
    };
    if (!json.empty()) write(json, FormatSweepJson(sweep));
    if (json != "-") write("-", FormatSweep(sweep));
  });
}
