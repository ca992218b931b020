#include "ranks/watchdog.h"

#include <atomic>
#include <chrono>
#include <cstdlib>

#include "base/error.h"
#include "ranks/ranks.h"

namespace doppio {
namespace {

std::atomic<bool> has_progress = false;

}  // namespace

void NoteProgress() { has_progress.store(true, std::memory_order_relaxed); }

Watchdog::Watchdog(const Launch& launch, float seconds)
    : thread_(&Watchdog::Watch, this, launch, seconds) {}

Watchdog::~Watchdog() {
  {
    const std::scoped_lock lock(mutex_);
    must_stop_ = true;
  }
  woken_.notify_one();
  thread_.join();
}

// It counts its own naps and does not read a clock, so a job that was suspended is not found stuck.
void Watchdog::Watch(const Launch& launch, float seconds) {
  constexpr int kNaps = 20;
  const std::chrono::duration<double> nap(seconds / kNaps);
  std::unique_lock lock(mutex_);
  for (int quiet = 0; quiet < kNaps; quiet = has_progress.exchange(false) ? 0 : quiet + 1) {
    if (woken_.wait_for(lock, nap, [&] { return must_stop_; })) return;
  }
  ReportRankError(
      launch.rank,
      fmt::format("no progress for {:g} s, so a rank, its input or a link is stuck. With "
                  "--checkpoint-dir the same command resumes. If such a wait is normal, "
                  "raise --rank-timeout",
                  seconds));
  std::_Exit(255);
}

}  // namespace doppio
