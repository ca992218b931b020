#include "train/parallel/data-parallel.h"

#include <algorithm>
#include <cstdlib>

#include "base/cores.h"
#include "base/log.h"
#include "ranks/shared-state.h"
#include "train/parallel/batch-dealer.h"
#include "train/parallel/block-averager.h"

namespace doppio {
namespace {

void RequireAgreement(Ranks& ranks, std::string_view what, const std::string& own) {
  const std::vector<std::string> all = ranks.AllGather(own);
  for (size_t rank = 1; rank < all.size(); ++rank) {
    Require(all[rank] == all[0],
            "the ranks must have the same {}, but rank 0 has {} and rank {} has {}", what, all[0],
            rank, all[rank]);
  }
}

struct RankSpeed {
  std::string host;
  double seconds = 0;  // without the time that went to the others
  int64_t frames = 0;

  void Exchange(const StateExchange& state) {
    state("host", host);
    state("seconds", seconds);
    state("frames", frames);
  }
};

/// What the two modes of several ranks share.
class MultiRank : public DataParallel {
 public:
  MultiRank(Ranks& ranks, Device& device)
      : DataParallel(ranks), device_(device), reducer_(device, ranks) {}

  bool can_pause_anywhere() const final { return false; }
  void Sum(std::span<double> values) final {
    device_.WaitForHost(kRankWaitRow, [&] { ranks().Sum(values); });
  }

 protected:
  Device& device() { return device_; }
  Reducer& reducer() { return reducer_; }

 private:
  Device& device_;
  Reducer reducer_;
};

/// All ranks read all data, each takes a part of every batch, and they add their gradients up.
class Synchronous final : public MultiRank {
 public:
  Synchronous(Ranks& ranks, Device& device) : MultiRank(ranks, device) {
    Log("Training on {} rank(s), synchronously, by {}", ranks.size(), reducer().way());
  }

  std::unique_ptr<BatchSource> Divide(std::unique_ptr<BatchSource> whole) override {
    return std::make_unique<BatchDealer>(std::move(whole), ranks().rank(), ranks().size());
  }
  Reducer* batch_reducer() override { return &reducer(); }

  // These points only serve to see whether a rank wants to pause.
  int StepsBetweenSyncs(bool /*is_training*/) override { return 32; }
  bool syncs_for_each_group() const override { return true; }

  // The ranks would hang if their batches differed.
  void CheckGroup(const BatchGroup* group) override {
    const std::string own = group == nullptr
                                ? "no more"
                                : fmt::format("{} frames next, and keys with the checksum {:x}",
                                              group->rows, group->data.keys);
    device().WaitForHost(kRankWaitRow,
                         [&] { RequireAgreement(ranks(), "data in the same order", own); });
  }
};

/// Each rank trains on its share of the data, and they join their models after each block of steps.
class Blockwise final : public MultiRank {
 public:
  Blockwise(Ranks& ranks, Device& device, const Nnet& nnet, ParallelOptions options)
      : MultiRank(ranks, device), nnet_(nnet), options_(std::move(options)) {
    Log("Training on {} rank(s), in blocks of {}{} steps with a momentum of {:g}, by {}",
        ranks.size(), options_.sync_steps > 0 ? "" : "up to ", options_.LongestBlock(),
        options_.MomentumFor(ranks.size()), reducer().way());
  }

  bool has_own_data() const override { return true; }
  int StepsBetweenSyncs(bool is_training) override {
    return is_training ? averager().block_steps() : options_.LongestBlock();
  }

  void BeginTraining() override { averager().Begin(); }
  void JoinModels() override { averager().Merge(); }
  void EndTraining() override { averager().End(); }
  void Exchange(const StateExchange& state) override { averager().Exchange(state.Part("blocks")); }

  UtteranceTally TallyOf(const UtteranceReader& reader) override {
    // Shares of tables in different orders would overlap, and leave utterances out.
    RequireAgreement(ranks(), "data in the same order",
                     fmt::format("keys with the checksum {:x}", reader.order()));
    UtteranceTally all;
    for (const UtteranceTally& tally : AllGatherValues(ranks(), reader.tally())) all.Add(tally);
    reader.Check(all);
    return all;
  }

 private:
  /// It is made late, when the model is on the device.
  BlockAverager& averager() {
    if (!averager_) {
      averager_ = std::make_unique<BlockAverager>(device(), reducer(), nnet_.Parameters(),
                                                  ranks().size(), options_);
    }
    return *averager_;
  }

  const Nnet& nnet_;
  ParallelOptions options_;
  std::unique_ptr<BlockAverager> averager_;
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

std::unique_ptr<DataParallel> DataParallel::Make(Ranks& ranks, const ParallelOptions& options,
                                                 Device& device, const Nnet& nnet,
                                                 const std::function<std::string()>& settings) {
  if (!options.WantedLaunch()) {
    if (options.mode != "auto" && options.mode != "no")
      Warn("--parallel changes nothing without mpirun or srun");
    return std::make_unique<DataParallel>(ranks);
  }
  RequireAgreement(ranks, "settings", settings());
  RequireAgreement(
      ranks, "kind of device",
      fmt::format("a {} in {}", device.is_gpu() ? "GPU" : "CPU", ToString(device.precision())));
  if (options.has_blocks()) return std::make_unique<Blockwise>(ranks, device, nnet, options);
  return std::make_unique<Synchronous>(ranks, device);
}

std::vector<LossSums> DataParallel::SumTotals(std::vector<LossSums> totals) {
  std::vector<double> flat;
  for (const auto& [loss, entropy, correct, frames] : totals)
    flat.insert(flat.end(), {loss, entropy, correct, frames});
  Sum(flat);
  auto next = flat.begin();
  for (LossSums& sums : totals) sums = {*next++, *next++, *next++, *next++};
  return totals;
}

void DataParallel::Complete(Report& report) {
  if (ranks_.size() == 1) return;
  const Profile& profile = report.profile;
  const double lost = profile.Row(kRankWaitRow).seconds + profile.Row(kAllReduceRow).seconds;
  const std::vector<RankSpeed> all = AllGatherValues(
      ranks_, RankSpeed{HostName(), std::max(0.0, profile.wall_s - lost), report.frames});
  if (has_own_data()) {
    report.frames = 0;
    for (const RankSpeed& speed : all) report.frames += speed.frames;
  }
  const auto [fastest, slowest] = std::ranges::minmax_element(all, {}, &RankSpeed::seconds);
  report.notes.push_back(fmt::format(
      "The rows are rank 0's, and the frames those of all {}. The slowest is rank {} on {}, with "
      "{:.3f} s of its own work; the fastest has {:.3f} s.",
      all.size(), slowest - all.begin(), slowest->host, slowest->seconds, fastest->seconds));
}

}  // namespace doppio
