#include "train/loop/progress-meter.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/log-control.h"
#include "base/log.h"
#include "base/text.h"

namespace doppio {
namespace {

constexpr std::chrono::milliseconds kRedrawPeriod{100};
constexpr std::chrono::milliseconds kLogPeriod{30'000};
constexpr int kBarWidth = 12;

std::string FormatDuration(double seconds) {
  const int64_t whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}:{:02}", whole / 60, whole % 60);
  return fmt::format("{}:{:02}:{:02}", whole / 3600, whole / 60 % 60, whole % 60);
}

}  // namespace

std::string FormatProgress(const std::string& title, const Progress& progress, bool with_bar) {
  const double share = std::min(progress.share.value_or(0), 1.0);
  std::string line = title + ": ";
  if (!progress.share) {
    line += Grouped(progress.frames) + " frames";
  } else {
    const auto done = static_cast<int>(share * kBarWidth);
    if (with_bar) line += fmt::format("[{:<{}}] ", std::string(done, '#'), kBarWidth);
    line += fmt::format("{:.0f}%", 100 * share);
  }
  line += fmt::format(", {} frames/s", Grouped(std::llround(progress.frames / progress.seconds)));
  if (progress.loss) line += fmt::format(", loss {:.3f}", *progress.loss);
  if (share > 0) line += ", " + FormatDuration(progress.seconds * (1 - share) / share) + " left";
  return line;
}

ProgressMeter::ProgressMeter(std::string title, int64_t total_frames)
    : title_(std::move(title)),
      total_is_known_(total_frames > 0),
      total_frames_(total_frames),
      on_terminal_(LogIsTerminal()) {}

ProgressMeter::~ProgressMeter() { ShowStatusLine(""); }

void ProgressMeter::StartFrom(int64_t frames) {
  first_frame_ = frames;
  last_shown_ = start_ = Clock::now();
}

void ProgressMeter::Expect(int64_t frames, std::optional<double> share) {
  if (!total_is_known_ && share && *share > 0) total_frames_ = frames / *share;
}

void ProgressMeter::Update(int64_t frames, std::optional<double> loss) {
  const Clock::time_point now = Clock::now();
  if (now - last_shown_ < (on_terminal_ ? kRedrawPeriod : kLogPeriod)) return;
  last_shown_ = now;
  // As if all frames had gone at the present speed.
  const double stretch = static_cast<double>(frames) / std::max<int64_t>(frames - first_frame_, 1);
  Progress progress{.frames = frames,
                    .seconds = stretch * std::chrono::duration<double>(now - start_).count(),
                    .loss = loss};
  if (total_frames_ > 0) progress.share = frames / total_frames_;
  const std::string line = FormatProgress(title_, progress, on_terminal_);
  if (on_terminal_) {
    ShowStatusLine(line);
  } else {
    Log("{}", line);
  }
}

}  // namespace doppio
