#include "base/command-line.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write a table with each utterance's number of frames, or print their total.
Usage:   feat-to-len [options] <features-rspecifier> [<lengths-wspecifier>]
Example: feat-to-len scp:feats.scp ark,t:utt2num_frames)";

int main(int argc, char** argv) {
  return RunMain("feat-to-len", [&] {
    CommandLine command_line(kUsage);
    const std::vector<std::string> arguments = command_line.Parse(argc, argv, 1, 2);
    DeclareOutputs({.main = arguments.size() == 2 ? arguments[1] : "-"});

    SequentialReader<Matrix> reader(arguments[0]);
    if (arguments.size() == 2) {
      TableWriter<int> writer(arguments[1]);
      for (const auto& [utterance, frames] : reader) writer.Write(utterance, frames.rows());
      writer.Close();
      return;
    }
    int64_t total = 0;
    for (const auto& [utterance, frames] : reader) total += frames.rows();
    WriteBytes("-", fmt::format("{}\n", total));
  });
}
