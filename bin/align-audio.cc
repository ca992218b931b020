#include <filesystem>

#include "base/command-line.h"
#include "base/error.h"
#include "recogniser/align/align-files.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Find the times of a transcript's words and phones, and list the transcripts that are probably wrong.
Usage:   align-audio [options] <recogniser> <audio> <transcript> <out.TextGrid|out.ctm|out.json>
         align-audio [options] <recogniser> <audio-folder> [<transcript-folder>] <out-folder>
Example: align-audio work/recogniser/tdnnf story.mp3 story.txt story.TextGrid)";

int main(int argc, char** argv) {
  return RunMain("align-audio", [&] {
    AlignOptions options;
    CommandLine command_line(kUsage);
    options.Register(command_line);
    const std::vector<std::string> arguments = command_line.Parse(argc, argv, 3, 4);
    const std::string& audio = arguments[1];
    const bool has_transcript = arguments.size() == 4;
    Require(has_transcript || std::filesystem::is_directory(audio),
            "{} is no folder, so it needs a transcript and an output after it", audio);
    AlignFiles(arguments[0], audio, has_transcript ? arguments[2] : audio, arguments.back(),
               options);
  });
}
