// Tells the user how far an iteration has come.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace doppio {

struct Progress {
  int64_t frames = 0;
  double seconds = 0;
  std::optional<double> share;  // of the iteration; unknown on the first pass through a pipe
  std::optional<double> loss;
};

std::string FormatProgress(const std::string& title, const Progress& progress, bool with_bar);

/// Redraws a bar on a terminal, and writes a plain line now and then to a file.
class ProgressMeter {
 public:
  /// `total_frames` is 0 if it is not known.
  ProgressMeter(std::string title, int64_t total_frames);
  ~ProgressMeter();

  /// Leaves out of the speed so many frames, which an earlier run did.
  void StartFrom(int64_t frames);

  /// Improves the guess at an unknown total: `frames` came from this `share` of the input.
  void Expect(int64_t frames, std::optional<double> share);

  /// Cheap enough to call for every batch.
  void Update(int64_t frames, std::optional<double> loss);

 private:
  using Clock = std::chrono::steady_clock;

  std::string title_;
  bool total_is_known_;
  double total_frames_;
  bool on_terminal_;
  int64_t first_frame_ = 0;
  Clock::time_point start_ = Clock::now();
  Clock::time_point last_shown_ = start_;
};

}  // namespace doppio
