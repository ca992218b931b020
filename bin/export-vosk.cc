#include "base/command-line.h"
#include "convert/vosk/vosk-export.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Turn a recogniser into a folder that Vosk loads, and whose files Kaldi's nnet3 decoders read.
Usage:   export-vosk [options] <recogniser> <folder-out>
Example: export-vosk work/recogniser/tdnnf vosk-model)";

int main(int argc, char** argv) {
  return RunMain("export-vosk", [&] {
    const auto [recogniser, out] = CommandLine(kUsage).Parse<2>(argc, argv);
    ExportVosk(RecogniserFolder(recogniser), out);
  });
}
