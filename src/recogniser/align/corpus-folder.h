// Recordings with their transcripts, as the Montreal Forced Aligner (MFA) takes them.
#pragma once

#include <filesystem>
#include <vector>

namespace doppio {

struct AlignmentJob {
  std::filesystem::path audio;
  std::filesystem::path transcript;
  std::filesystem::path output;
  bool keeps_output = false;  // it exists, and stays as it is
};

/// Pairs each NAME.wav, or other audio, at any depth of `audio` with NAME.lab or NAME.txt at that
/// place in `transcripts`. Its output is NAME.`extension` at that place in `out`. Warns of files
/// without a partner, and throws if one has two.
std::vector<AlignmentJob> PairFiles(const std::filesystem::path& audio,
                                    const std::filesystem::path& transcripts,
                                    const std::filesystem::path& out, std::string_view extension);

}  // namespace doppio
