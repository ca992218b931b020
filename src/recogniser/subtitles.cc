#include "recogniser/subtitles.h"

#include <algorithm>
#include <cmath>

#include "base/words.h"

namespace doppio {
namespace {

constexpr size_t kLineCharacters = 42;  // the usual limits of broadcasters
constexpr int kLines = 2;
constexpr double kLongestCue = 7;  // seconds

std::string Timestamp(double seconds, SubtitleFormat format) {
  const int64_t ms = std::llround(seconds * 1000);
  return fmt::format("{:02}:{:02}:{:02}{}{:03}", ms / 3'600'000, ms / 60'000 % 60, ms / 1000 % 60,
                     format == SubtitleFormat::kSrt ? ',' : '.', ms % 1000);
}

/// SRT has no escapes. There an invisible word joiner breaks up what players would take for a tag.
std::string Escaped(std::string_view word, SubtitleFormat format) {
  constexpr std::string_view kWordJoiner = "\u2060";
  std::string text;
  for (const char c : word) {
    if (format == SubtitleFormat::kVtt) {
      text += c == '&' ? "&amp;" : c == '<' ? "&lt;" : c == '>' ? "&gt;" : std::string(1, c);
    } else {
      if (c == '>' && text.ends_with("--")) text += kWordJoiner;
      text += c;
      if (c == '<' || c == '{' || c == '\\') text += kWordJoiner;
    }
  }
  return text;
}

}  // namespace

std::string FormatCues(const Segment& segment, SubtitleFormat format, int& cues) {
  std::string all;
  for (auto word = segment.words.begin(); word != segment.words.end();) {
    const double start = word->start;
    std::string text;
    size_t column = 0;
    for (int line = 1; word != segment.words.end(); ++word) {
      const size_t width = SplitCharacters(word->word).size();
      if (!text.empty()) {
        const bool wraps = column + 1 + width > kLineCharacters;
        if ((wraps && ++line > kLines) || word->end - start > kLongestCue) break;
        text += wraps ? '\n' : ' ';
        column = wraps ? 0 : column + 1;
      }
      text += Escaped(word->word, format);
      column += width;
    }
    all += fmt::format("{}\n{} --> {}\n{}\n\n", ++cues, Timestamp(start, format),
                       Timestamp(std::prev(word)->end, format), text);
  }
  return all;
}

}  // namespace doppio
