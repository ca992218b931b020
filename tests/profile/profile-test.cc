#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "profile/ledger.h"
#include "profile/report.h"

namespace doppio {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

double Accounted(const Profile& profile) {
  double seconds = profile.data_wait_s + profile.between_ops_s - profile.overlap_s;
  for (const OpRecord& op : profile.ops) seconds += op.seconds;
  return seconds;
}

void Book(Ledger& ledger, std::string_view name, double seconds) {
  ledger.AddCalls(ledger.Row(name), {.flops = 1'000'000'000, .bytes = 2'000'000}, 1000);
  ledger.AddSeconds(ledger.Row(name), seconds);
}

TEST(StreamModelTest, WhatIsNotOnTheLongestChainOverlaps) {
  StreamModel model(2);
  model.Run(0, 1);
  model.Order(0, 1);
  model.Run(1, 5);
  model.Run(0, 2);
  model.Order(1, 0);
  model.Run(0, 1);
  EXPECT_EQ(model.chain_seconds(), 7);
  EXPECT_EQ(model.overlap_seconds(), 2);
}

TEST(LedgerTest, LeavesTheRestBetweenOpsAndStartsAfresh) {
  Ledger ledger;
  Book(ledger, "Fast", 1);
  Book(ledger, "Slow", 4);
  ledger.AddSeconds(ledger.Row(kDataWaitRow), 2);
  ledger.AddOverlap(0.5);
  const Profile profile = ledger.Close(10);
  ASSERT_EQ(profile.ops.size(), 2);
  EXPECT_EQ(profile.ops[0].name, "Slow");
  EXPECT_EQ(profile.ops[0].flops, 1e12);
  EXPECT_DOUBLE_EQ(profile.between_ops_s, 3.5);
  EXPECT_THAT(ledger.Close(1).ops, testing::IsEmpty());
}

TEST(LedgerTest, AnExcessIsTakenOffInProportionAndReported) {
  Ledger ledger;
  Book(ledger, "Main", 8);
  Book(ledger, "Side", 4);
  ledger.AddOverlap(2);
  const Profile profile = ledger.Close(8);
  EXPECT_DOUBLE_EQ(profile.ops[0].seconds, 6.4);
  EXPECT_THAT(FormatTable({.profile = profile}), HasSubstr("overran the clock by 25.0%"));
}

TEST(LedgerTest, PartsAddUpAndNoneIsNegative) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> unit(0, 1);
  for (int trial = 0; trial < 500; ++trial) {
    Ledger ledger;
    const double side = unit(random);
    Book(ledger, "Main", unit(random));
    Book(ledger, "Side", side);
    ledger.AddOverlap(side * unit(random));
    ledger.AddSeconds(ledger.Row(kDataWaitRow), unit(random));
    const Profile profile = ledger.Close(0.01 + 2 * unit(random));
    ASSERT_NEAR(Accounted(profile), profile.wall_s, 1e-12);
    ASSERT_GE(profile.between_ops_s, 0);
  }
}

Report SampleReport() {
  Ledger ledger;
  Book(ledger, "AddMatMat", 0.5);
  ledger.AddOverlap(0.1);
  ledger.AddSeconds(ledger.Row(kDataWaitRow), 1);
  ledger.AddReplays(1000, 10);
  return {.title = "iteration 3",
          .iteration = 3,
          .device = "A \"card\"",
          .precision = "mixed",
          .frames = 256000,
          .loss = 1.5,
          .profile = ledger.Close(2)};
}

TEST(ReportTest, TableHasRatesAndTheRowsThatCloseIt) {
  const std::string table = FormatTable(SampleReport());
  EXPECT_THAT(table, HasSubstr("iteration 3: A \"card\", mixed, 256,000 frames in 2.000 s "
                               "(128,000 frames/s)"));
  EXPECT_THAT(table, ContainsRegex("AddMatMat +1000 +0.500 +25.0% +500 +2.00 +4.00\n"));
  EXPECT_THAT(table, ContainsRegex("overlap between streams. +-0.100 +-5.0%\n"));
  EXPECT_THAT(table, ContainsRegex("waiting for data. +1.000 +50.0%\n"));
  EXPECT_THAT(table, ContainsRegex("between ops. +0.600 +30.0%\n"));
  EXPECT_THAT(table, ContainsRegex("total +2.000 +100.0%"));
  EXPECT_THAT(table, HasSubstr("10 of 1,000 steps"));
}

TEST(ReportTest, JsonIsOneLineWithThePromisedFields) {
  const std::string line = FormatJson(SampleReport());
  EXPECT_EQ(line.find('\n'), line.size() - 1);
  EXPECT_EQ(nlohmann::json::parse(line), nlohmann::json::parse(R"({
      "format_version": 1, "iteration": 3, "device": "A \"card\"", "precision": "mixed",
      "frames": 256000, "padding": 0, "notes": [],
      "wall_s": 2, "loss": 1.5, "cv_loss": null, "data_wait_s": 1,
      "overlap_s": 0.1, "between_ops_s": 0.6,
      "ops": [{"name": "AddMatMat", "calls": 1000, "seconds": 0.5, "flops": 1e12, "bytes": 2e9}]})"));
}

}  // namespace
}  // namespace doppio
