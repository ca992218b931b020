#include "recogniser/align/score-file.h"

#include <cerrno>
#include <charconv>
#include <system_error>
#include <utility>

#include "base/error.h"

namespace doppio {

std::string ScoreLine(float score, const std::filesystem::path& transcript) {
  return fmt::format("{:.3f}\t{}\n", score, transcript.string());
}

std::map<std::string, float> ReadScores(const std::filesystem::path& file) {
  std::map<std::string, float> scores;
  std::ifstream stream(file);
  for (std::string line; std::getline(stream, line);) {
    const size_t tab = line.find('\t');
    if (tab == std::string::npos) continue;
    float score = 0;
    const auto [end, error] = std::from_chars(line.data(), &line[tab], score);
    if (error == std::errc() && end == &line[tab]) scores[line.substr(tab + 1)] = score;
  }
  return scores;
}

ScoreWriter::ScoreWriter(std::filesystem::path file) : file_(std::move(file)), stream_(file_) {
  CheckStream();
}

void ScoreWriter::Write(const std::string& line) {
  stream_ << line << std::flush;
  CheckStream();
}

void ScoreWriter::CheckStream() const {
  if (!stream_) Fail("can't write {}: {}", file_.string(), std::generic_category().message(errno));
}

}  // namespace doppio
