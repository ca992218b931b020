#include "support/device-fixture.h"

#include <chrono>
#include <thread>

#include "cumatrix/ops/add-mat-mat.h"
#include "support/matrices.h"

namespace doppio {
namespace {

OpRecord Row(const Profile& profile, std::string_view name) {
  const auto row = std::ranges::find(profile.ops, name, &OpRecord::name);
  return row == profile.ops.end() ? OpRecord() : *row;
}

using RecordingTest = DeviceTest;

TEST_P(RecordingTest, ReplaysOpsOnAllStreamsAndCountsThemExactly) {
  for (const char* mode : {"sampled", "full", "off"}) {
    Reopen({.profile = mode});
    const MatrixView one = Put(MakeMatrix({{1, 2}}));
    const MatrixView first = Put(Matrix(1, 2));
    const MatrixView second = Put(Matrix(1, 2));
    const MatrixView sum = Put(Matrix(1, 2));
    const auto replay = device().Record([&] {
      device().Beside([&] { device().Run(AddMat{.x = one, .y = first}); });
      device().Beside([&] { device().Run(AddMat{.alpha = 2, .x = one, .y = second}); });
      device().Join();
      device().Run(CopyD2D{.from = first, .to = sum});
      device().Beside([&] { device().Run(AddMat{.x = second, .y = sum}); });
    });
    device().TakeProfile();
    for (int i = 0; i < 100; ++i) replay();

    const Profile profile = device().TakeProfile();
    const int counted = device().profile_mode() == ProfileMode::kOff ? 0 : 100;
    EXPECT_EQ(Get(sum), MakeMatrix({{300, 600}}));
    EXPECT_EQ(Row(profile, "AddMat").calls, 3 * counted);
    EXPECT_EQ(Row(profile, "AddMat").flops, 3 * 4 * counted);
    EXPECT_EQ(Row(profile, "CopyFromMatD2D").bytes, 16 * counted);
    EXPECT_GE(profile.between_ops_s, 0);
  }
}

TEST_P(RecordingTest, DeviceWorksOnAfterAnErrorInARecording) {
  const AddMat wrong{.x = Blank(1, 2), .y = Blank(2, 1)};
  EXPECT_THAT([&] { device().Record([&] { device().Run(wrong); })(); }, FailsWith("1 x 2"));
  EXPECT_EQ(Get(Put(MakeMatrix({{3}}))), MakeMatrix({{3}}));
}

TEST_P(RecordingTest, AnOpInsideAWaitIsAnError) {
  EXPECT_THAT([&] { device().WaitForData([&] { Blank(1, 1); }); }, FailsWith("inside WaitForData"));
  EXPECT_GT(device().TakeProfile().wall_s, 0);
}

TEST_P(RecordingTest, AnIdleWaitIsChargedToData) {
  device().TakeProfile();
  device().WaitForData([] { std::this_thread::sleep_for(std::chrono::milliseconds(50)); });
  EXPECT_GT(device().TakeProfile().data_wait_s, 0.025);
}

TEST_P(RecordingTest, TheExampleOfTheDocsRuns) {
  const CommandResult result =
      Succeed("DOPPIO_USE_GPU=" + GetParam() + " \"$DOPPIO_BIN/../examples/cumatrix-example\"");
  EXPECT_EQ(result.out, "0.5\n");
  EXPECT_THAT(result.err, testing::ContainsRegex("AddVecToRows.Sigmoid +100 "));
}

DOPPIO_ON_ALL_DEVICES(RecordingTest);

TEST(AddMatMatTest, RefusesToOverwriteAFactor) {
  Device cpu({.use_gpu = "no"});
  for (const bool rounds : {false, true}) {
    MixedMatrix m(cpu, 2, 2, rounds);
    MixedMatrix w(cpu, 2, 2, rounds);
    EXPECT_THAT([&] { cpu.Run(AddMatMat{.a = m.view(), .b = w.view(), .c = m.view()}); },
                FailsWith("c can't be a or b"));
  }
}

TEST(DeviceOptionsTest, NamesAWrongChoice) {
  EXPECT_THAT([] { Device({.use_gpu = "maybe"}); }, FailsWith("--use-gpu", "optional", "'maybe'"));
  EXPECT_THAT([] { Device({.precision = "fp16"}); }, FailsWith("--precision", "mixed", "'fp16'"));
}

}  // namespace
}  // namespace doppio
