#include "train/checkpoint/checkpointer.h"

#include "base/log-control.h"
#include "base/log.h"
#include "ranks/shared-state.h"
#include "train/checkpoint/run-identity.h"

namespace doppio {
namespace {

void RequireFinite(const SavedState& state) {
  for (const auto& [name, value] : state) {
    const auto* matrix = std::get_if<Matrix>(&value);
    Require(matrix == nullptr || !FindNonFinite(*matrix), "{} holds NaN or infinity", name);
  }
}

/// `folder` is null on the other ranks, and if there is none.
std::optional<Checkpointer::Checkpoint> ShareNewest(Ranks& ranks, CheckpointFolder* folder,
                                                    bool is_own) {
  std::optional<SavedState> whole = folder != nullptr ? folder->ReadNewest() : std::nullopt;
  std::string name = whole ? folder->current() : "";
  ranks.Broadcast(name);
  if (name.empty()) return std::nullopt;
  return {{name, ScatterState(ranks, std::move(whole).value_or(SavedState())), is_own}};
}

}  // namespace

std::unique_ptr<Checkpointer> Checkpointer::Open(Ranks& ranks, const CheckpointOptions& options) {
  return options.has_folder() ? std::make_unique<Checkpointer>(ranks, options) : nullptr;
}

Checkpointer::Checkpointer(Ranks& ranks, const CheckpointOptions& options)
    : ranks_(ranks),
      folder_(ranks.is_first() ? std::make_unique<CheckpointFolder>(options.folder) : nullptr),
      period_(options.seconds),
      newest_(ShareNewest(ranks, folder_.get(), /*is_own=*/true)) {
  if (newest_ || options.earlier_folder.empty()) return;
  std::unique_ptr<CheckpointFolder> earlier;
  if (ranks.is_first()) {
    Require(std::filesystem::is_directory(options.earlier_folder),
            "--continue-from: there is no folder {}", options.earlier_folder);
    earlier = std::make_unique<CheckpointFolder>(options.earlier_folder);
  }
  newest_ = ShareNewest(ranks, earlier.get(), /*is_own=*/false);
}

std::optional<std::string> Checkpointer::SavedOption(std::string_view name) const {
  if (!newest_ || !newest_->is_own) return std::nullopt;
  return RunIdentity::SavedOption(StateExchange::RestoringFrom(newest_->state), name);
}

bool Checkpointer::IsDue() const { return Clock::now() - last_saved_ >= period_; }

void Checkpointer::Save(SavedState own, bool stops) {
  const SavedState saved = GatherState(ranks_, std::move(own));
  if (folder_) {
    try {
      RequireFinite(saved);
      folder_->Write(saved);
      if (stops) {
        SetBriefLog(false);
        Log("Stopping. The same command resumes from {}", folder_->current());
      }
    } catch (const Error& error) {
      Warn("No checkpoint was saved: {}", error.what());
    }
  }
  ranks_.Barrier();  // a launcher kills all ranks as soon as one has stopped
  last_saved_ = Clock::now();
}

}  // namespace doppio
