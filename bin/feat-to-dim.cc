#include "base/command-line.h"
#include "base/error.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Write the dimension of the first utterance's features, or a table with that of each.
Usage:   feat-to-dim [options] <features-rspecifier> (<dim-wxfilename>|<dim-wspecifier>)
Example: feat-to-dim scp:feats.scp -)";

int main(int argc, char** argv) {
  return RunMain("feat-to-dim", [&] {
    CommandLine command_line(kUsage);
    const auto [features, out] = command_line.Parse<2>(argc, argv);
    DeclareOutputs({.main = out});

    SequentialReader<Matrix> reader(features);
    if (IsTableSpecifier(out)) {
      TableWriter<int> writer(out);
      for (const auto& [utterance, frames] : reader) writer.Write(utterance, frames.cols());
      writer.Close();
      return;
    }
    const auto first = reader.Next();
    if (!first) Fail("{} has no features", reader.name());
    reader.Close();
    WriteBytes(out, fmt::format("{}\n", first->value.cols()));
  });
}
