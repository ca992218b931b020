#include <algorithm>

#include "base/command-line.h"
#include "io/declared-outputs.h"
#include "io/output.h"
#include "profile/table.h"
#include "report/comparison.h"
#include "report/page.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Sum up what --profile-json wrote, or compare later runs with the first.
Usage:   nnet-report [options] <profile-json> [<profile-json>...]
Example: nnet-report --page=report.html yesterday.jsonl today.jsonl)";

int main(int argc, char** argv) {
  return RunMain("nnet-report", [&] {
    std::string page;
    std::string by = "op";
    CommandLine command_line(kUsage);
    command_line.Add("page", &page, "Write an HTML page here, in place of the text");
    command_line.Add("profile-by", &by, "op|layer: what the text has a row for");
    const std::vector<std::string> files = command_line.Parse(argc, argv, 1, 100);
    DeclareOutputs({.sides = {{"--page", page}}});
    const RowsBy rows_by = ParseRowsBy(by);

    std::vector<Run> runs(files.size());
    std::ranges::transform(files, runs.begin(), ReadRun);
    Output output(page.empty() ? "-" : page);
    if (!page.empty()) {
      output.Write(FormatPage(runs));
    } else if (runs.size() == 1) {
      output.Write(FormatTable(runs[0].total, rows_by));
    } else {
      for (size_t i = 1; i < runs.size(); ++i) {
        if (i > 1) output.Write("\n");
        output.Write(FormatComparison(runs[0], runs[i], rows_by));
      }
    }
    output.Close();
  });
}
