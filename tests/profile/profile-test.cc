#include <gmock/gmock.h>

#include <nlohmann/json.hpp>
#include <random>

#include "base/error.h"
#include "base/text.h"
#include "profile/ledger.h"
#include "profile/report.h"
#include "profile/timeline.h"

namespace doppio {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;

double Accounted(const Profile& profile) {
  double seconds = profile.data_wait_s + profile.between_ops_s - profile.overlap_s;
  for (const OpRecord& op : profile.ops) seconds += op.seconds;
  return seconds;
}

double CriticalPath(const Profile& profile) {
  double seconds = 0;
  for (const OpRecord& op : profile.ops) seconds += op.critical_s();
  for (const OpRecord& row : profile.ClosingRows()) seconds += row.critical_s();
  return seconds;
}

void Book(Ledger& ledger, std::string_view name, double seconds, double hidden_s = 0) {
  ledger.AddCalls(ledger.Row(name), {.flops = 1'000'000'000, .bytes = 2'000'000}, 1000);
  ledger.AddSeconds(ledger.Row(name), seconds, hidden_s);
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

TEST(LedgerTest, BooksACallUnderItsOpAndUnderItsLayer) {
  Ledger ledger;
  for (const auto& [layer, phase] : {std::pair{"2", Phase::kForward},
                                     {"1", Phase::kForward},
                                     {"1", Phase::kUpdate},
                                     {"2", Phase::kUpdate},
                                     {"2", Phase::kBackward}}) {
    const int before = ledger.GoTo(layer, phase);
    Book(ledger, "Product", 1);
    ledger.GoBackTo(before);
  }
  Book(ledger, "Copy", 2);
  const Profile profile = ledger.Close(10);
  EXPECT_EQ(profile.Row("Product").seconds, 5);
  std::vector<std::string> labels(profile.layers.size());
  std::ranges::transform(profile.layers, labels.begin(), &OpRecord::label);
  EXPECT_THAT(labels, testing::ElementsAre("2, forward", "2, backward", "2, update", "1, forward",
                                           "1, update", "Copy"));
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
    const double hidden = side * unit(random);
    Book(ledger, "Side", side, hidden);
    ledger.AddOverlap(hidden * unit(random));
    ledger.AddSeconds(ledger.Row(kDataWaitRow), unit(random));
    const Profile profile = ledger.Close(0.01 + 2 * unit(random));
    ASSERT_NEAR(Accounted(profile), profile.wall_s, 1e-12);
    ASSERT_NEAR(CriticalPath(profile), profile.wall_s, 1e-12);
    ASSERT_GE(profile.between_ops_s, 0);
  }
}

Report SampleReport() {
  Ledger ledger;
  Book(ledger, "AddMatMat", 0.5, /*hidden_s=*/0.25);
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
  EXPECT_THAT(table, ContainsRegex("AddMatMat +1000 +0.500 +25.0% +12.5% +500 +2.00 +4.00\n"));
  EXPECT_THAT(table, ContainsRegex("overlap between streams. +-0.100 +-5.0%\n"));
  EXPECT_THAT(table, ContainsRegex("waiting for data. +1.000 +50.0% +50.0%\n"));
  EXPECT_THAT(table, ContainsRegex("between ops. +0.600 +30.0% +37.5%\n"));
  EXPECT_THAT(table, ContainsRegex("total +2.000 +100.0% +100.0%"));
  EXPECT_THAT(table, HasSubstr("10 of 1,000 steps"));
}

TEST(ReportTest, JsonIsOneLineWithThePromisedFields) {
  const std::string line = FormatJson(SampleReport());
  EXPECT_EQ(line.find('\n'), line.size() - 1);
  const auto promised = nlohmann::json::parse(R"({
      "format_version": 1, "iteration": 3, "device": "A \"card\"", "precision": "mixed",
      "frames": 256000, "padding": null, "notes": [],
      "wall_s": 2, "loss": 1.5, "cv_loss": null, "data_wait_s": 1,
      "overlap_s": 0.1, "between_ops_s": 0.6, "critical_between_ops_s": 0.75,
      "ops": [{"name": "AddMatMat", "calls": 1000, "seconds": 0.5, "flops": 1e12, "bytes": 2e9,
               "critical_s": 0.25}]})");
  const auto written = nlohmann::json::parse(line);
  for (const auto& field : promised.items()) EXPECT_EQ(written.at(field.key()), field.value());
}

TEST(ReportTest, JsonIsReadBackWhole) {
  Report report = SampleReport();
  report.peaks = {4e12, 1e11, 2e11, 1e10, 1e-6};
  report.padding = 0.5;
  report.notes = {"A note."};
  report.facts = {"--flag", false, true, true};
  report.profile.layers[0].phase = Phase::kUpdate;
  const std::string line = FormatJson(report);
  EXPECT_EQ(FormatJson(ParseReport(line)), line);
}

TEST(ReportTest, AProfileWithoutACriticalPathIsGivenNone) {
  auto json = nlohmann::json::parse(FormatJson(SampleReport()));
  json.erase("critical_between_ops_s");
  for (const char* rows : {"ops", "layers"}) json[rows][0].erase("critical_s");
  const Report report = ParseReport(json.dump());
  EXPECT_THAT(FormatTable(report), ContainsRegex("share +us/call.*AddMatMat .* 25.0% +500 "));
  EXPECT_FALSE(ParseReport(FormatJson(report)).profile.has_critical_path);
}

TEST(ReportTest, RefusesMoreCriticalTimeThanTime) {
  auto json = nlohmann::json::parse(FormatJson(SampleReport()));
  json["ops"][0]["critical_s"] = 0.51;
  EXPECT_THAT([&] { ParseReport(json.dump()); },
              testing::ThrowsMessage<Error>(HasSubstr("'critical_s' can't be more")));
}

TEST(ReportTest, TheTableOfAnyRunFitsAHundredColumns) {
  std::mt19937 random(1);
  const auto up_to = [&](double most) {
    return std::pow(most, std::generate_canonical<double, 32>(random));
  };
  for (int trial = 0; trial < 300; ++trial) {
    Report report = SampleReport();
    report.peaks = {1e15, 4e12, 8e12, 5e10, 2e-6};
    report.device = std::string(40, 'x') + " " + std::string(40, 'y');
    report.profile.wall_s = up_to(1e6);
    for (const int length : {9, 42, 70}) {
      const double seconds = report.profile.wall_s / up_to(1e3);
      report.profile.ops.push_back({std::string(length, 'n'), static_cast<int64_t>(up_to(1e10)),
                                    seconds, seconds * up_to(1e15), seconds * up_to(8e12)});
    }
    const std::string table = FormatTable(report);
    for (const std::string_view line : Split(table, "\n")) ASSERT_LE(line.size(), 100) << table;
  }
}

TEST(TimelineTest, StopsGrowingAndCountsTheRest) {
  Timeline timeline;
  for (size_t i = 0; i < Timeline::kMostSpans + 5; ++i) timeline.Add({"lane", "op", 0, 1});
  EXPECT_EQ(timeline.dropped(), 5);
}

}  // namespace
}  // namespace doppio
