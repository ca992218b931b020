// The roofline and the verdict's rules, on made-up profiles of ten seconds.
#include "profile/verdict.h"

#include <gmock/gmock.h>

namespace doppio {
namespace {

using testing::ElementsAre;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;

constexpr Peaks kPeaks{.flops_per_s = 100e12,
                       .memory_bytes_per_s = 1e12,
                       .cache_bytes_per_s = 4e12,
                       .bus_bytes_per_s = 50e9,
                       .op_seconds = 2e-6};

/// A row of calls of 100 us each, at these shares of the peaks of arithmetic and memory.
OpRecord Op(const std::string& name, double seconds, double of_flops, double of_memory) {
  return {name, static_cast<int64_t>(seconds * 1e4), seconds,
          seconds * of_flops * kPeaks.flops_per_s, seconds * of_memory * kPeaks.memory_bytes_per_s};
}

/// What the ops leave of the time is between them.
Report ReportOf(std::vector<OpRecord> ops, double data_wait_s = 0) {
  Profile profile{.ops = std::move(ops), .wall_s = 10, .data_wait_s = data_wait_s};
  profile.between_ops_s = profile.wall_s - data_wait_s;
  for (const OpRecord& op : profile.ops) profile.between_ops_s -= op.seconds;
  return {.precision = "mixed",
          .peaks = kPeaks,
          .facts = {.batch_flag = "--minibatch-size", .mixed_is_faster = true},
          .profile = profile};
}

std::vector<std::string_view> Causes(const Report& report) {
  std::vector<std::string_view> causes;
  for (const Finding& finding : Verdict(report)) causes.push_back(finding.cause);
  return causes;
}

std::string FirstSentence(const Report& report) { return Verdict(report).front().sentence; }

TEST(RooflineTest, TheNearestPeakBoundsARow) {
  const auto expect = [](const OpRecord& row, Bound bound, double share) {
    EXPECT_EQ(StandingOf(row, kPeaks).bound, bound) << row.name;
    EXPECT_NEAR(StandingOf(row, kPeaks).share, share, 1e-9) << row.name;
  };
  expect(Op("Product", 1, 0.7, 0.3), Bound::kCompute, 0.7);
  expect(Op("Update", 1, 0.1, 0.8), Bound::kMemory, 0.8);
  expect(Op("Recurrence", 1, 0.05, 0.1), Bound::kLatency, 0.1);
  expect(Op(std::string(kUploadRow), 1, 0, 0.04), Bound::kBus, 0.8);
  expect(Op("(writing output)", 1, 0, 0), Bound::kNone, 0);
  expect({"Brief", 1'000'000, 3, 0, 1.5e12}, Bound::kLatency, 0.5);
}

TEST(VerdictTest, NamesTheHostsCopiesOfWideOutputs) {
  const Report report =
      ReportOf({Op(std::string(kPackingRow), 7, 0, 0), Op("Product", 2, 0.7, 0.3)});
  EXPECT_THAT(Causes(report), ElementsAre("packing"));
}

TEST(RooflineTest, WhatOutrunsTheMemoryIsHeldAgainstTheCache) {
  const Standing standing = StandingOf(Op("Sigmoid", 1, 0, 2), kPeaks);
  EXPECT_TRUE(standing.is_cached);
  EXPECT_EQ(standing.bound, Bound::kMemory);
  EXPECT_DOUBLE_EQ(standing.share, 0.5);
}

TEST(RooflineTest, APeakRisesToWhatALongOpDidButNotToABriefOne) {
  const Profile profile = ReportOf({Op("Product", 5, 1.2, 0), Op("Glitch", 0.01, 9, 9)}).profile;
  const Peaks peaks = RaisedBy(profile, kPeaks);
  EXPECT_DOUBLE_EQ(peaks.flops_per_s, 120e12);
  EXPECT_EQ(peaks.cache_bytes_per_s, kPeaks.cache_bytes_per_s);
  for (const OpRecord& op : profile.ops) EXPECT_DOUBLE_EQ(StandingOf(op, peaks).share, 1);
}

TEST(VerdictTest, AStarvedRunIsToldNothingElse) {
  const Report report = ReportOf({Op("Product", 2, 0.7, 0)}, 8);
  EXPECT_THAT(Causes(report), ElementsAre("input"));
  EXPECT_THAT(FirstSentence(report), HasSubstr("80% of the time"));
}

TEST(VerdictTest, AShortWaitIsNotNamed) {
  EXPECT_THAT(Causes(ReportOf({Op("Product", 9, 0.7, 0)}, 1)), ElementsAre("compute"));
}

TEST(VerdictTest, SmallOpsAndTheGapsBetweenThemAreLaunches) {
  Report report = ReportOf({{"Sigmoid", 1'000'000, 3, 1e9, 1e9}, Op("Product", 4, 0.7, 0)});
  EXPECT_THAT(Causes(report), ElementsAre("launches"));
  EXPECT_THAT(FirstSentence(report), HasSubstr("try a larger --minibatch-size"));
  report.facts.is_fused = false;
  EXPECT_THAT(FirstSentence(report), HasSubstr("try --fuse=true"));
}

TEST(VerdictTest, LongOpsFarFromThePeaksAreLatency) {
  EXPECT_THAT(Causes(ReportOf({Op("LstmSequence", 9, 0.05, 0.1)})), ElementsAre("latency"));
}

TEST(VerdictTest, TheBoundWithMostTimeWins) {
  const Report report = ReportOf({Op("Update", 6, 0.1, 0.8), Op("Product", 4, 0.7, 0.3)});
  EXPECT_THAT(Causes(report), ElementsAre("memory"));
  EXPECT_THAT(FirstSentence(report), HasSubstr("60% of the work moves data, at 80% of the peak"));
}

TEST(VerdictTest, OpsCountByTheirTimeOnTheCriticalPath) {
  Report report = ReportOf({Op("Update", 9, 0.1, 0.8), Op("Product", 8, 0.7, 0.3)});
  report.profile.between_ops_s = 0;
  report.profile.ops[0].hidden_s = report.profile.overlap_s = 7;
  EXPECT_THAT(Causes(report), ElementsAre("compute"));
  EXPECT_THAT(FirstSentence(report), HasSubstr("80% of the work on the critical path"));
}

TEST(VerdictTest, AReductionIsAWasteOnlyWhereTheStepWaitsForIt) {
  Report report = ReportOf({Op("Product", 7, 0.7, 0.3), Op("Update", 5, 0.1, 0.8),
                            Op(std::string(kAllReduceRow), 3, 0, 0)});
  report.profile.between_ops_s = 0;
  report.profile.ops[1].hidden_s = report.profile.overlap_s = 5;
  EXPECT_THAT(Causes(report), ElementsAre("ranks", "compute"));
  report.profile.ops[1].hidden_s = 2;
  report.profile.ops[2].hidden_s = 3;
  EXPECT_THAT(Causes(report), ElementsAre("compute"));
}

TEST(VerdictTest, MixedIsSuggestedOnlyWhereItWouldGain) {
  Report report = ReportOf({Op("Product", 10, 0.7, 0.3)});
  EXPECT_THAT(FirstSentence(report), Not(HasSubstr("--precision")));
  report.precision = "fp32";
  EXPECT_THAT(FirstSentence(report), HasSubstr("--precision=mixed"));
  report.facts.mixed_is_faster = false;
  EXPECT_THAT(FirstSentence(report), Not(HasSubstr("--precision")));
}

TEST(VerdictTest, ArithmeticFarBelowThePeakNeedsLargerOpsBeforeMixed) {
  Report report = ReportOf({Op("Product", 10, 0.4, 0.3)});
  EXPECT_THAT(FirstSentence(report),
              EndsWith("try a larger --minibatch-size, to come nearer to it."));
  report.precision = "fp32";
  report.facts.is_fused = false;
  EXPECT_THAT(FirstSentence(report),
              EndsWith("try --fuse=true, or a larger --minibatch-size, to come "
                       "nearer to it, and then --precision=mixed."));
}

TEST(VerdictTest, StepByStepIsAFallbackUnlessItWasAskedFor) {
  Report report = ReportOf({Op("Product", 9, 0.7, 0), Op("LstmCell", 1, 0, 0.1)});
  EXPECT_THAT(Causes(report), ElementsAre("fallback", "compute"));
  report.facts.is_fused = false;
  EXPECT_THAT(Causes(report), ElementsAre("compute"));
}

TEST(VerdictTest, PaddingAndSharingComeWithoutAdviceOnTheOps) {
  Report report = ReportOf({Op("Update", 10, 0.1, 0.8)});
  report.padding = 0.3;
  EXPECT_THAT(Causes(report), ElementsAre("padding"));
  report.padding = 0;
  report.profile.preempted_s = 3;
  EXPECT_THAT(Causes(report), ElementsAre("shared"));
  EXPECT_THAT(FirstSentence(report), Not(HasSubstr("--num-threads")));
  report.facts.has_threads = true;
  EXPECT_THAT(FirstSentence(report), HasSubstr("lower --num-threads"));
}

TEST(VerdictTest, AdviceOnPaddingSuitsTheBatching) {
  Report report = ReportOf({Op("Update", 10, 0.1, 0.8)});
  report.padding = 0.3;
  const auto advice_for = [&](const RunFacts& facts) {
    report.facts = facts;
    return Verdict(report).front().sentence;
  };
  EXPECT_THAT(advice_for({.batch_flag = "--num-streams", .carries_state = true}),
              testing::HasSubstr("try a smaller --batch-size"));
  EXPECT_THAT(advice_for({.batch_flag = "--num-streams"}),
              testing::EndsWith("; try fewer --num-streams."));
  EXPECT_THAT(advice_for({.shuffles_chunks = true}),
              testing::HasSubstr("half the --batch-size and twice the --num-streams"));
}

TEST(VerdictTest, KeepsTheThreeCostliestInOrder) {
  Report report = ReportOf({Op("Product", 5, 0.7, 0), Op(std::string(kOutputWaitRow), 3, 0, 0)}, 2);
  report.padding = 0.8;
  report.profile.preempted_s = 1.6;
  EXPECT_THAT(Causes(report), ElementsAre("padding", "output", "input"));
}

TEST(VerdictTest, SaysNothingOfTheOpsWithoutPeaksOrOps) {
  Report report = ReportOf({Op("Product", 10, 0.7, 0)});
  report.peaks.reset();
  EXPECT_THAT(Causes(report), ElementsAre());
  EXPECT_THAT(Causes(ReportOf({})), ElementsAre());
}

}  // namespace
}  // namespace doppio
