#include "train/parallel/data-parallel.h"

#include <algorithm>
#include <cstdlib>

#include "base/cores.h"
#include "base/log.h"
#include "ranks/shared-state.h"

namespace doppio {
namespace {

// Synchronous ranks meet only to see whether one wants to pause.
constexpr int kStepsBetweenVotes = 32;

void RequireAgreement(Ranks& ranks, std::string_view what, const std::string& own) {
  const std::vector<std::string> all = ranks.AllGather(own);
  for (size_t rank = 1; rank < all.size(); ++rank) {
    Require(all[rank] == all[0],
            "the ranks must have the same {}, but rank 0 has {} and rank {} has {}", what, all[0],
            rank, all[rank]);
  }
}

struct Effort {
  std::string host;
  double seconds = 0;  // without the time that went to the others
  int64_t frames = 0;

  void Exchange(const StateExchange& state) {
    state("host", host);
    state("seconds", seconds);
    state("frames", frames);
  }
};

}  // namespace

DeviceOptions PlacedAmong(Ranks& ranks, DeviceOptions options) {
  if (ranks.size() == 1) return options;
  const std::vector<std::string> hosts = ranks.AllGather(HostName());
  options.local_rank =
      static_cast<int>(std::count(hosts.begin(), hosts.begin() + ranks.rank(), HostName()));
  const std::vector<std::string> places = ranks.AllGather(HostName() + AffinityMask());
  const auto neighbours = static_cast<int>(std::ranges::count(places, places[ranks.rank()]));
  if (options.num_threads == 0 && std::getenv("OMP_NUM_THREADS") == nullptr)
    options.num_threads = std::max(1, UsableCores() / neighbours);
  return options;
}

Team::Team(Ranks& ranks, const ParallelOptions& options, Device& device, const Nnet& nnet,
           const std::function<std::string()>& settings)
    : ranks_(ranks), options_(options), device_(device), nnet_(nnet) {
  if (!options.WantedLaunch()) {
    if (options.mode != "auto" && options.mode != "no")
      Warn("--parallel changes nothing without mpirun or srun");
    return;
  }
  RequireAgreement(ranks, "settings", settings());
  RequireAgreement(
      ranks, "kind of device",
      fmt::format("a {} in {}", device.is_gpu() ? "GPU" : "CPU", ToString(device.precision())));
  reducer_ = std::make_unique<Reducer>(device, ranks);
  Log("Training on {} rank(s), {}, by {}", ranks.size(),
      shares_batches() ? "synchronously"
                       : fmt::format("in blocks of {}{} steps with a momentum of {:g}",
                                     options.sync_steps > 0 ? "" : "up to ", meeting_steps(),
                                     options.MomentumFor(ranks.size())),
      reducer_->way());
}

DataShare Team::data_share() const {
  return shares_data() ? DataShare{ranks_.rank(), ranks_.size()} : DataShare{};
}

int Team::meeting_steps() const {
  if (!shares_data()) return kStepsBetweenVotes;
  return options_.sync_steps > 0 ? options_.sync_steps : ParallelOptions::kLongestAutomaticBlock;
}

BlockAverager* Team::averager() {
  if (shares_data() && !averager_) {
    averager_ = std::make_unique<BlockAverager>(device_, *reducer_, nnet_.Parameters(),
                                                ranks_.size(), options_);
  }
  return averager_.get();
}

void Team::Sum(std::span<double> values) {
  if (!is_alone()) device_.WaitForHost(kRankWaitRow, [&] { ranks_.Sum(values); });
}

std::vector<LossSums> Team::Sum(std::vector<LossSums> totals) {
  std::vector<double> flat;
  for (const auto& [loss, entropy, correct, frames] : totals)
    flat.insert(flat.end(), {loss, entropy, correct, frames});
  Sum(flat);
  auto next = flat.begin();
  for (LossSums& sums : totals) sums = {*next++, *next++, *next++, *next++};
  return totals;
}

void Team::RequireSameOrder(uint64_t checksum) {
  RequireAgreement(ranks_, "data in the same order",
                   fmt::format("keys with the checksum {:x}", checksum));
}

void Team::RequireSame(const BatchGroup* group) {
  if (!shares_batches()) return;
  const std::string own = group == nullptr
                              ? "no more"
                              : fmt::format("{} frames next, and keys with the checksum {:x}",
                                            group->rows, group->data.keys);
  device_.WaitForHost(kRankWaitRow,
                      [&] { RequireAgreement(ranks_, "data in the same order", own); });
}

void Team::Complete(Report& report) {
  if (ranks_.size() == 1) return;
  const Profile& profile = report.profile;
  const double lost = profile.Row(kRankWaitRow).seconds + profile.Row(kAllReduceRow).seconds;
  const std::vector<Effort> all = AllGatherValues(
      ranks_, Effort{HostName(), std::max(0.0, profile.wall_s - lost), report.frames});
  if (shares_data()) {
    report.frames = 0;
    for (const Effort& effort : all) report.frames += effort.frames;
  }
  const auto [fastest, slowest] = std::ranges::minmax_element(all, {}, &Effort::seconds);
  report.notes.push_back(fmt::format(
      "The rows are rank 0's, and the frames those of all {}. The slowest is rank {} on {}, with "
      "{:.3f} s of its own work; the fastest has {:.3f} s.",
      all.size(), slowest - all.begin(), slowest->host, slowest->seconds, fastest->seconds));
}

}  // namespace doppio
