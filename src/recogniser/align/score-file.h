// scores.tsv, in which align-audio gives each transcript of a folder a line: score, tab, path.
#pragma once

#include <filesystem>
#include <fstream>
#include <map>
#include <string>

namespace doppio {

/// With its newline.
std::string ScoreLine(float score, const std::filesystem::path& transcript);

/// By the transcript's path. A missing file has none, and a damaged line is left out.
std::map<std::string, float> ReadScores(const std::filesystem::path& file);

/// Unlike an Output, it writes each line at once, so that a run that is killed leaves its scores.
class ScoreWriter {
 public:
  explicit ScoreWriter(std::filesystem::path file);

  void Write(const std::string& line);

 private:
  void CheckStream() const;

  std::filesystem::path file_;
  std::ofstream stream_;
};

}  // namespace doppio
