// nnet-report on made-up profiles, and its page in a real browser.
#include "profile/report.h"

#include <nlohmann/json.hpp>

#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::ContainsRegex;
using testing::HasSubstr;

constexpr std::string_view kHostile = R"(</title><script>document.title='ran'</script> & "x")";

class ReportProgramTest : public SandboxTest {
 protected:
  /// Three iterations of 1,000 frames, in which the update takes `update_s` and the product 1 s.
  void WriteRun(const std::string& name, double update_s, std::string_view device = "Card") {
    std::string lines;
    for (const int iteration : {1, 2, 3}) {
      const OpRecord product{"AddMatMat", 10, 1, 5e11, 1e9};
      const OpRecord update{"Update", 10, update_s, 1e9, 4e10};
      const std::vector<OpRecord> layers = {{"1 Affine", 10, 1, 5e11, 1e9, Phase::kForward},
                                            {"1 Affine", 10, update_s, 1e9, 4e10, Phase::kUpdate}};
      lines +=
          FormatJson({.title = "a pass",
                      .kind = "training",
                      .iteration = iteration,
                      .device = std::string(device),
                      .precision = "fp32",
                      .frames = 1000,
                      .loss = 3.0 / iteration,
                      .cv_loss = 3.5 / iteration,
                      .notes = {std::string(device)},
                      .peaks = Peaks{1e12, 1e11, 4e11, 0, 1e-6},
                      .card = CardState{.peak_celsius = 60 + iteration, .watts = 100 * iteration},
                      .profile = {{product, update}, layers, 1 + update_s}});
    }
    WriteFile(name, lines);
  }
};

TEST_F(ReportProgramTest, AddsARunUp) {
  WriteRun("run", 0.5);
  EXPECT_THAT(Succeed("nnet-report run").out,
              AllOf(HasSubstr("3 passes: Card, fp32, 3,000 frames in 4.500 s"),
                    ContainsRegex("AddMatMat +30 +3.000 +66.7% .* 50% +compute\n"),
                    HasSubstr("Card: up to 63 C, 200 W, 900 J."), HasSubstr("Bound by compute")));
  EXPECT_THAT(Succeed("cat run | nnet-report --profile-by=layer -").out,
              ContainsRegex("1 Affine, update +30 +1.500 "));
}

TEST_F(ReportProgramTest, ShowsTheCriticalPathOnlyIfEveryPassHasOne) {
  WriteRun("serial", 0.5);
  Succeed(R"(sed 's/"critical_s":0.5/"critical_s":0.0/g; s/"overlap_s":0.0/"overlap_s":0.5/;)"
          R"(s/"wall_s":1.5/"wall_s":1.0/' serial >run)");
  EXPECT_THAT(Succeed("nnet-report run").out, ContainsRegex("Update +30 +1.500 +50.0% +0.0% "));
  EXPECT_THAT(Succeed("nnet-report --page=- run").out, HasSubstr("hidden behind other ops"));
  EXPECT_THAT(Succeed(R"(sed '2s/"critical_[a-z_]*"/"other"/g' run | nnet-report -)").out,
              testing::Not(HasSubstr("critical")));
}

TEST_F(ReportProgramTest, ValidationBesideTrainingGivesItsLossAlone) {
  WriteRun("run", 0.5);
  Succeed("sed '2s/training/validation/; 2s/\"loss\":1.5/\"loss\":7.25/' run >joined");
  EXPECT_THAT(Succeed("nnet-report joined").out, HasSubstr("2 passes: Card, fp32, 2,000 frames"));
  EXPECT_THAT(Succeed("nnet-report --page=- joined").out, HasSubstr("iteration 1: 7.25"));
  EXPECT_THAT(Failure("sed 2s/training/forward/ run | nnet-report -"),
              HasSubstr("line 2: a forward pass"));
}

TEST_F(ReportProgramTest, ComparesRunsOfDifferentLengthsByTheFrame) {
  WriteRun("first", 0.5);
  WriteRun("second", 2);
  EXPECT_THAT(Succeed("nnet-report first 'head -n 2 second |'").out,
              AllOf(ContainsRegex("ratio\nUpdate +500000 +2000000 +.1500000 +4.00\n"),
                    HasSubstr("2.00 times as long for a frame; the largest rise is in Update")));
}

TEST_F(ReportProgramTest, BlamesNoOpWhenOnlyOneRunFuses) {
  WriteRun("first", 0.5);
  WriteRun("second", 2);
  Succeed(R"(sed -i 's/"is_fused":true/"is_fused":false/' second)");
  for (const std::string flags : {"", "--page=-"}) {
    EXPECT_THAT(
        Succeed("nnet-report " + flags + " first second").out,
        AllOf(HasSubstr("only one run fuses ops"), testing::Not(HasSubstr("largest rise"))));
  }
  EXPECT_THAT(Succeed("nnet-report --profile-by=layer first second").out,
              HasSubstr("the largest rise is in 1 Affine"));
}

TEST_F(ReportProgramTest, BadInputIsNamedAndLeavesTheOldPage) {
  WriteRun("run", 1);
  WriteRun("other", 1, "Another");
  WriteFile("page", "old");
  const auto error = [&](const std::string& filter) {
    return Failure(fmt::format("{} >bad && nnet-report --page=page bad", filter));
  };
  EXPECT_THAT(error("head -c -20 run"), HasSubstr("bad, line 3: expected a line that"));
  EXPECT_THAT(error("sed '2s/\"calls\":10/\"calls\":\"x\"/' run"),
              HasSubstr("line 2: entry 1 of 'ops': 'calls' must be a number"));
  EXPECT_THAT(error("sed 's/\"format_version\":1/\"format_version\":2/' run"),
              HasSubstr("format_version 1, not 2"));
  EXPECT_THAT(error("cat run other"), HasSubstr("line 4: this is from 'Another'"));
  EXPECT_THAT(error("printf '%.0s[' {1..99}"), HasSubstr("nested too deeply"));
  EXPECT_THAT(error("true"), HasSubstr("holds no profile"));
  EXPECT_THAT(Failure("nnet-report --page=run run"), HasSubstr("would overwrite"));
  EXPECT_EQ(ReadFile("page"), "old");
}

TEST_F(ReportProgramTest, ThePageShowsUsersTextAsTextAndFitsInABrowser) {
  WriteRun("<b>first", 0.5, kHostile);
  WriteRun("second", 2);
  Succeed("nnet-report --page=page.html '<b>first' second");
  EXPECT_THAT(ReadFile("page.html"), testing::Not(HasSubstr("<script")));
  if (Shell("command -v chromium").status != 0) GTEST_SKIP() << "chromium is not on PATH";

  // A page of our own loads it at the width of a phone, and writes down what the browser made of
  // it.
  WriteFile("probe.html", R"html(<iframe src="page.html" width="400" onload="
      const page = this.contentDocument, all = query => [...page.querySelectorAll(query)];
      const inside = dot => {
        const a = dot.getBoundingClientRect(), b = dot.ownerSVGElement.getBoundingClientRect();
        return a.left >= b.left && a.right <= b.right && a.top >= b.top && a.bottom <= b.bottom;
      };
      document.body.textContent = encodeURIComponent(JSON.stringify({
        notes: all('section > p').map(p => p.textContent),
        headings: all('h2').map(h => h.textContent),
        captions: all('figcaption').map(c => c.textContent.split(' (')[0]),
        foreign: all('script, b, [src], [href]').length,
        dots: all('circle').length,
        stray_dots: all('circle').filter(dot => !inside(dot)).length,
        bars: all('.bar').slice(0, 2).map(bar => bar.firstChild.offsetWidth),
        overflows: page.documentElement.scrollWidth > this.contentWindow.innerWidth,
      }))"></iframe>)html");
  const nlohmann::json seen = nlohmann::json::parse(
      Succeed("chromium --headless --disable-gpu --no-first-run --disable-background-networking "
              "--disable-component-update --disable-sync --disable-quic --user-data-dir=browser "
              "$( ((EUID)) || echo --no-sandbox) --allow-file-access-from-files --dump-dom "
              "\"file://$PWD/probe.html\" | python3 -c 'import re, sys, urllib.parse; "
              "print(urllib.parse.unquote(re.search(\"%7B.*%7D\", sys.stdin.read())[0]))'")
          .out);
  EXPECT_THAT(seen["notes"].get<std::vector<std::string>>(), testing::Contains(kHostile));
  EXPECT_EQ(seen["headings"][0], "<b>first");
  EXPECT_THAT(seen["captions"].get<std::vector<std::string>>(),
              testing::IsSupersetOf({"Loss", "Speed", "Power", "Temperature", "Time by op",
                                     "Time by layer", "Roofline", "Op by op"}));
  EXPECT_EQ(seen["foreign"], 0);
  EXPECT_GE(seen["dots"], 2 * (3 * 3 + 2));
  EXPECT_EQ(seen["stray_dots"], 0);
  EXPECT_NEAR(seen["bars"][0], 2 * int{seen["bars"][1]}, 2);
  EXPECT_GT(seen["bars"][1], 10);
  EXPECT_FALSE(seen["overflows"]);
}

}  // namespace
}  // namespace doppio
