#include "profile/verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <map>

#include "profile/figures.h"

namespace doppio {
namespace {

// A waste is named from this share of the time on. From kMostOfTheTime on, the ops hardly matter.
constexpr double kWorthNaming = 0.15;
constexpr double kMostOfTheTime = 0.6;
constexpr double kHardlySlower = 0.05;
// An op is mostly its launch until it takes this many times the fixed cost.
constexpr double kSmallOp = 5;

/// Time that brought the training no further.
struct Waste {
  double share;
  Finding finding;
};

double ShareOf(const Profile& profile, std::string_view row) {
  return profile.Row(row).critical_s() / profile.wall_s;
}

std::string_view PaddingAdvice(const RunFacts& facts) {
  if (facts.carries_state) return "try a smaller --batch-size, or fewer --num-streams";
  if (!facts.shuffles_chunks) return "try fewer --num-streams";
  // Each shuffled chunk computes its own context, which may cost more than the padding saved.
  return "short utterances cause it; half the --batch-size and twice the --num-streams may be "
         "faster";
}

std::vector<Waste> FindWastes(const Report& report) {
  const Profile& profile = report.profile;
  std::vector<Waste> wastes;
  const auto consider = [&](double share, std::string_view cause, std::string_view before,
                            std::string_view after) {
    if (share < kWorthNaming) return;
    wastes.push_back({share, {cause, fmt::format("{} {} {}", before, Percent(share), after)}});
  };
  consider(profile.data_wait_s / profile.wall_s, "input", "Starved by input: the device waited for",
           "of the time; leave a core free for reading, and write a slow pipe's output to a file.");
  consider(ShareOf(profile, kOutputWaitRow), "output", "Held up by output: writing took",
           "of the time; speed up the program or the disk that takes it.");
  consider(ShareOf(profile, kPackingRow), "packing", "Copying frames on the host took",
           "of the time; only narrower features, or several jobs at once, will help.");
  consider(ShareOf(profile, kSearchRow), "search", "The search took",
           "of the time; a lower --beam or --max-active is faster, but makes more errors.");
  consider(ShareOf(profile, kRecordingRow), "recording", "Recording steps took",
           "of the time, which is paid once for each shape of batch; a longer run will be faster.");
  consider(ShareOf(profile, kCheckpointRow), "checkpoints", "Saving checkpoints took",
           "of the time; raise --checkpoint-seconds, or choose a faster disk.");
  consider(profile.preempted_s / profile.wall_s, "shared",
           "The processor is shared: we waited for a core for",
           report.facts.has_threads
               ? "of the time; lower --num-threads to the free cores, or move the other work away."
               : "of the time; move the other work away.");
  double reducing = ShareOf(profile, kAllReduceRow);
  // Without a critical path, any of the overlap may be the reduction beside the backward pass.
  if (!profile.has_critical_path && report.facts.block_steps == 0)
    reducing = std::max(0.0, reducing - profile.overlap_s / profile.wall_s);
  if (report.facts.block_steps == 0) {
    consider(reducing + ShareOf(profile, kRankWaitRow), "ranks", "Keeping the ranks in step took",
             "of the time; --parallel=bmuf would be faster, since its ranks synchronise seldom.");
  } else {
    consider(reducing, "ranks", "Averaging the ranks' models took",
             "of the time; raise --sync-steps.");
    consider(ShareOf(profile, kRankWaitRow), "ranks", "Waiting for other ranks took",
             "of the time; shuffle the list of features, and see what slows the slowest rank.");
  }
  if (const std::optional<CardState>& card = report.card) {
    consider(card->shared_s / profile.wall_s, "shared",
             "The GPU is shared: other processes took about",
             "of the time; choose a free card with --gpu-id, or run all under MPS.");
    const bool is_hot = card->throttled_by == "heat";
    consider(card->throttled_s / profile.wall_s, "throttled",
             fmt::format("Throttled by {}: the lowered clock cost up to", card->throttled_by),
             is_hot ? "of the time; check the card's cooling."
                    : "of the time; only a higher power limit would win it back.");
  }
  consider(report.padding.value_or(0) * profile.busy_share(), "padding",
           "Wasted on padding:", fmt::format("of the time; {}.", PaddingAdvice(report.facts)));
  if (report.facts.is_fused && profile.Row(kLstmCellRow).calls > 0) {
    // The products between the steps have no row of their own, so this is no measured share.
    wastes.push_back(
        {kWorthNaming,
         {"fallback",
          report.precision == "mixed" || !report.facts.mixed_is_faster
              ? "Off the fast path: an LSTM ran step by step, for the reason above."
              : "Off the fast path: an LSTM ran step by step; try --precision=mixed."}});
  }
  std::ranges::stable_sort(wastes, std::greater(), &Waste::share);
  return wastes;
}

/// The flags that would give each op more to do.
std::string LargerOps(const Report& report) {
  const std::string batch = fmt::format("a larger {}", report.facts.batch_flag);
  return report.facts.is_fused ? batch : fmt::format("--fuse=true, or {}", batch);
}

/// Ops count by their time on the critical path, since speeding up the rest gains nothing.
Finding JudgeOps(const Report& report, const Peaks& peaks) {
  const Profile& profile = report.profile;
  struct Part {
    double seconds = 0;
    double seconds_at_peak = 0;
  };
  double all_seconds = profile.ClosingRows().back().critical_s();
  std::map<std::string_view, Part> parts = {{"launches", {all_seconds}}};
  for (const OpRecord& op : profile.ops) {
    const Standing standing = StandingOf(op, peaks);
    if (standing.bound == Bound::kNone) continue;
    const bool is_small = op.seconds < kSmallOp * peaks.op_seconds * op.calls;
    Part& part = parts[standing.bound == Bound::kLatency && is_small ? "launches"
                                                                     : ToString(standing.bound)];
    part.seconds += op.critical_s();
    part.seconds_at_peak += op.critical_s() * standing.share;
    all_seconds += op.critical_s();
  }
  const auto& [cause, part] =
      *std::ranges::max_element(parts, {}, [](const auto& entry) { return entry.second.seconds; });
  const std::string share = Percent(part.seconds / all_seconds);
  const std::string of_peak = Percent(part.seconds_at_peak / part.seconds);
  const std::string_view work =
      profile.has_critical_path && profile.overlap_s > 0 ? "work on the critical path" : "work";
  const auto say = [&, cause = cause](std::string_view what, std::string_view facts) {
    return Finding{
        cause, fmt::format("Bound by {}: {} of the {} {}; {}.", cause, share, work, what, facts)};
  };

  if (cause == "launches") {
    return say("is starting ops that have little to do", "try " + LargerOps(report));
  }
  if (cause == "latency") {
    return say("is in ops too small, or with too many steps in a row, to fill the device",
               "try " + LargerOps(report));
  }
  if (cause == "memory") {
    return say(fmt::format("moves data, at {} of the peak", of_peak),
               fmt::format("try {}, to use each weight for more frames", LargerOps(report)));
  }
  if (cause == "bus") {
    return say(fmt::format("is copies to or from the card, at {} of the peak", of_peak),
               "only narrower inputs or outputs will help");
  }
  const std::string what = fmt::format("is arithmetic, at {} of the peak", of_peak);
  const bool mixed_would_gain = report.facts.mixed_is_faster && report.precision != "mixed";
  // A higher peak is of little use to ops that can't reach this one.
  if (part.seconds_at_peak < kNearPeak * part.seconds) {
    return say(what, fmt::format("try {}, to come nearer to it{}", LargerOps(report),
                                 mixed_would_gain ? ", and then --precision=mixed" : ""));
  }
  return say(what, mixed_would_gain ? "try --precision=mixed"
                                    : "only a smaller model or a faster device will gain much");
}

/// The training loss goes on falling, but the held-out loss has turned.
std::optional<Finding> FindOverfitting(const Report& report) {
  constexpr double kClearRise = 0.02;
  if (!report.best || !report.loss || !report.cv_loss) return std::nullopt;
  const IterationLosses& best = *report.best;
  if (*report.loss >= best.loss ||
      *report.cv_loss <= best.cv_loss + kClearRise * std::abs(best.cv_loss))
    return std::nullopt;
  return Finding{
      "overfitting",
      fmt::format("Overfitting: since iteration {}, the training loss fell from {:.3g} to "
                  "{:.3g}, but the held-out loss rose from {:.3g} to {:.3g}; try more "
                  "data, more dropout or augmentation, or fewer iterations.",
                  best.iteration, best.loss, *report.loss, best.cv_loss, *report.cv_loss)};
}

}  // namespace

std::vector<Finding> Verdict(const Report& report) {
  if (report.profile.wall_s <= 0) return {};
  std::vector<Finding> findings;
  double wasted = 0;
  bool ops_mislead = false;
  for (Waste& waste : FindWastes(report)) {
    wasted += waste.share;
    // The first stretches the ops' times, and the second wants the opposite of larger batches.
    ops_mislead =
        ops_mislead || waste.finding.cause == "shared" || waste.finding.cause == "padding";
    if (findings.size() < 3) findings.push_back(std::move(waste.finding));
  }
  if (report.peaks && report.profile.busy_share() > 0 && findings.size() < 3 &&
      wasted < kMostOfTheTime && !ops_mislead) {
    findings.push_back(JudgeOps(report, *report.peaks));
  }
  const double if_synchronous = ShareOf(report.profile, kAllReduceRow) * report.facts.block_steps;
  if (report.facts.ranks > 1 && if_synchronous > 0 && if_synchronous < kHardlySlower &&
      findings.size() < 3) {
    findings.push_back(
        {"ranks",
         fmt::format("Reducing after every step would cost only {} of the time; --parallel=sync, "
                     "with a batch {} times as large, would be about as fast.",
                     Percent(if_synchronous), report.facts.ranks)});
  }
  if (std::optional<Finding> finding = FindOverfitting(report))
    findings.push_back(std::move(*finding));
  return findings;
}

}  // namespace doppio
