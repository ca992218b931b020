#include "base/command-line.h"
#include "base/log.h"
#include "hmm/transition-model.h"
#include "io/convert-table.h"
#include "io/declared-outputs.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Turn alignments of Kaldi's transition-ids into pdf-ids, which count from 0.
Usage:   ali-to-pdf [options] <model> <alignments-rspecifier> <pdfs-wspecifier>
Example: ali-to-pdf final.mdl 'ark:gunzip -c ali.*.gz |' ark:pdfs.ali)";

int main(int argc, char** argv) {
  return RunMain("ali-to-pdf", [&] {
    const auto [file, input, output] = CommandLine(kUsage).Parse<3>(argc, argv);
    DeclareOutputs({.main = output, .may_replace = {input}});
    const TransitionModel model = TransitionModel::Read(file);
    const int64_t count = ConvertTable<std::vector<int>>(input, output, [&](std::vector<int> ids) {
      for (int& id : ids) id = model.PdfOf(id);
      return ids;
    });
    Log("Converted {} alignments", count);
  });
}
