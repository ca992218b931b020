#include "train/checkpointer.h"

#include "base/log.h"
#include "base/stop-signal.h"

namespace doppio {
namespace {

void RequireFinite(const SavedState& state) {
  for (const auto& [name, value] : state) {
    const auto* matrix = std::get_if<Matrix>(&value);
    Require(matrix == nullptr || !FindNonFinite(*matrix), "{} holds NaN or infinity", name);
  }
}

}  // namespace

Checkpointer::Checkpointer(Device& device, const CheckpointOptions& options, RunIdentity identity,
                           Exchange exchange)
    : device_(device),
      folder_(options.folder),
      period_(options.seconds),
      identity_(std::move(identity)),
      exchange_(std::move(exchange)) {
  CatchStopSignals();
}

std::optional<std::string> Checkpointer::Resume() {
  const std::optional<SavedState> saved = folder_.ReadNewest();
  if (!saved) return std::nullopt;
  InContext("can't resume from " + folder_.current(), [&] {
    const StateExchange state = StateExchange::RestoringFrom(*saved);
    identity_.Exchange(state.Part("run"));
    exchange_(state);
  });
  return folder_.current();
}

bool Checkpointer::IsDue() const {
  return StopSignal() != 0 || Clock::now() - last_saved_ >= period_;
}

void Checkpointer::Save() {
  const int signal = StopSignal();
  device_.PauseFor(kCheckpointRow, [&] {
    SavedState saved;
    const StateExchange state = StateExchange::SavingTo(saved);
    identity_.Exchange(state.Part("run"));
    exchange_(state);
    try {
      RequireFinite(saved);
      folder_.Write(saved);
      if (signal != 0) Log("Stopping. The same command resumes from {}", folder_.current());
    } catch (const Error& error) {
      Warn("No checkpoint was saved: {}", error.what());
    }
  });
  last_saved_ = Clock::now();
  if (signal != 0) throw Stopped(signal);
}

}  // namespace doppio
