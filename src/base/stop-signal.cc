#include "base/stop-signal.h"

#include <atomic>
#include <csignal>
#include <ctime>

namespace doppio {
namespace {

// One request often arrives twice: from the terminal, and from a launcher that passes it on.
constexpr time_t kSecondsOfOneRequest = 2;

std::atomic<int> first_signal = 0;
std::atomic<time_t> first_time = 0;
std::atomic<bool> has_signal = false;

extern "C" void NoteSignal(int number) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  if (first_signal == 0) {
    first_time = now.tv_sec;
    first_signal = number;
    has_signal = true;
  } else if (now.tv_sec > first_time + kSecondsOfOneRequest) {
    std::signal(number, SIG_DFL);
    std::raise(number);
  }
}

}  // namespace

void CatchStopSignals() {
  for (const int number : {SIGTERM, SIGINT}) {
    struct sigaction action{};
    sigaction(number, nullptr, &action);
    if (action.sa_handler == SIG_IGN) continue;
    action.sa_handler = NoteSignal;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
  }
}

int StopSignal() { return first_signal; }

const std::atomic<bool>& StopFlag() { return has_signal; }

}  // namespace doppio
