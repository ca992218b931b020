#include "train/checkpointer.h"

#include "base/log.h"
#include "base/stop-signal.h"
#include "ranks/shared-state.h"

namespace doppio {
namespace {

void RequireFinite(const SavedState& state) {
  for (const auto& [name, value] : state) {
    const auto* matrix = std::get_if<Matrix>(&value);
    Require(matrix == nullptr || !FindNonFinite(*matrix), "{} holds NaN or infinity", name);
  }
}

}  // namespace

Checkpointer::Checkpointer(Device& device, Ranks& ranks, const CheckpointOptions& options,
                           RunIdentity identity, Exchange exchange)
    : device_(device),
      ranks_(ranks),
      folder_(ranks.is_first() ? std::make_unique<CheckpointFolder>(options.folder) : nullptr),
      period_(options.seconds),
      identity_(std::move(identity)),
      exchange_(std::move(exchange)) {
  CatchStopSignals();
}

std::optional<std::string> Checkpointer::Resume() {
  std::optional<SavedState> whole = folder_ ? folder_->ReadNewest() : std::nullopt;
  std::string name = whole ? folder_->current() : "";
  ranks_.Broadcast(name);
  if (name.empty()) return std::nullopt;
  const SavedState saved = ScatterState(ranks_, std::move(whole).value_or(SavedState()));
  InContext("can't resume from " + name, [&] {
    const StateExchange state = StateExchange::RestoringFrom(saved);
    identity_.Exchange(state.Part("run"));
    exchange_(state);
  });
  return name;
}

bool Checkpointer::IsDue() const { return Clock::now() - last_saved_ >= period_; }

void Checkpointer::Save(int signal) {
  device_.PauseFor(kCheckpointRow, [&] {
    SavedState saved;
    const StateExchange state = StateExchange::SavingTo(saved);
    identity_.Exchange(state.Part("run"));
    exchange_(state);
    saved = GatherState(ranks_, std::move(saved));
    if (folder_) Write(saved, signal != 0);
    ranks_.Barrier();  // a launcher kills all ranks as soon as one has stopped
  });
  last_saved_ = Clock::now();
  if (signal != 0) throw Stopped(signal);
}

void Checkpointer::Write(const SavedState& saved, bool stops) {
  try {
    RequireFinite(saved);
    folder_->Write(saved);
    if (stops) Log("Stopping. The same command resumes from {}", folder_->current());
  } catch (const Error& error) {
    Warn("No checkpoint was saved: {}", error.what());
  }
}

}  // namespace doppio
