// The embedding: its two ops, its gradient, its file format and the checks on its ids.
#include <algorithm>
#include <cmath>
#include <limits>
#include <random>
#include <vector>

#include "cumatrix/ops/table-rows.h"
#include "nnet/description.h"
#include "nnet/input/feature-transform.h"
#include "support/device-fixture.h"
#include "support/matrices.h"
#include "train/loop/training-step.h"

namespace doppio {
namespace {

using testing::AllOf;
using testing::HasSubstr;

constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

Nnet Described(std::string_view description) {
  return Nnet::FromPrototype(LoadPrototype(description), 1);
}

/// Ids from 1 up whose frequencies fall as those of words do.
Matrix ZipfIds(int rows, int vocabulary) {
  std::minstd_rand engine(rows);
  std::uniform_real_distribution<double> share(0, 1);
  Matrix ids(rows, 1);
  for (float& id : ids.values()) id = std::floor(std::pow(vocabulary - 1, share(engine)));
  return ids;
}

bool IsPadding(int r, std::span<const StreamPiece> pieces) {
  const int streams = static_cast<int>(pieces.size());
  return streams > 0 && r / streams >= pieces[r % streams].length;
}

/// table - rate * (one-hot ids)^T * diff, in double precision.
Matrix DenseStep(Matrix table, const Matrix& ids, const Matrix& diff, double rate,
                 std::span<const StreamPiece> pieces) {
  std::vector<double> gradient(table.values().size());
  for (int r = 0; r < diff.rows(); ++r) {
    if (IsPadding(r, pieces)) continue;
    const auto id = static_cast<size_t>(ids(r, 0));
    for (int c = 0; c < diff.cols(); ++c) gradient[id * diff.cols() + c] += diff(r, c);
  }
  for (size_t i = 0; i < gradient.size(); ++i) table.values()[i] -= rate * gradient[i];
  return table;
}

class EmbeddingTest : public DeviceTest {
 protected:
  /// The table after `steps` replays of one recorded UpdateRows.
  Matrix Stepped(const Matrix& table, const Matrix& ids, const Matrix& diff, float rate,
                 std::span<const StreamPiece> pieces = {}, int steps = 1) {
    CuArray<StreamPiece> device_pieces;
    if (!pieces.empty()) device_pieces = CuArray<StreamPiece>(device(), pieces);
    CuArray<int> leaders(device(), table.rows());
    BasicCuMatrix<int64_t> sums(device(), diff.rows(), diff.cols());
    const UpdateRows op{
        .ids = {Put(ids), {device_pieces}},
        .diff = Put(diff),
        .scratch = {leaders, sums},
        .target = {.rule = {.learn_rate = Put(MakeMatrix({{rate}})).data()}, .value = Put(table)}};
    const auto replay = device().Record([&] { device().Run(op); });
    for (int i = 0; i < steps; ++i) replay();
    return Get(op.target.value.floats());
  }

  /// One training step on three streams of up to four ids. Returns the summed loss.
  double Train(Nnet& nnet, const OptimizerOptions& sgd) {
    // Id 0 is in the padding alone, and id 4 nowhere.
    const Matrix ids = MakeMatrix({{1}, {2}, {1}, {3}, {0}, {1}, {5}, {0}, {2}, {1}, {0}, {0}});
    const std::vector<StreamPiece> pieces = {{.length = 4}, {.length = 1}, {.length = 3}};
    std::vector<FrameTarget> frames;
    std::vector<PosteriorEntry> entries;
    for (int r = 0; r < ids.rows(); ++r) {
      frames.push_back({r, 1, IsPadding(r, pieces) ? 0.0F : 1.0F});
      entries.push_back({r % nnet.output_dim(), 1});
    }
    const CuArray<FrameTarget> device_frames(device(), frames);
    const CuArray<PosteriorEntry> device_entries(device(), entries);
    const CuArray<StreamPiece> device_pieces(device(), pieces);

    TrainingStep step(device(), nnet, ObjectiveFor("xent", nnet), sgd, {});
    step.Reserve({ids.rows() + 5, 3});
    CopyAndRound(device(), Put(ids), step.Input(ids.rows(), 3));
    step.Run({device_frames, device_entries}, {.sequences = {device_pieces}, .is_training = true});
    PinnedVector<LossSums> sums(device());
    step.loss().Fetch(sums);
    device().Synchronize();
    return step.loss().Totals(sums)[0].loss;
  }
};

TEST_P(EmbeddingTest, CopiesRowsWithTheirRoundedCopiesAndZerosForPadding) {
  const std::vector<StreamPiece> lengths = {{.length = 1}, {.length = 2}};
  const CuArray<StreamPiece> pieces(device(), lengths);
  MixedMatrix y(device(), 4, 2, /*with_rounded=*/true);
  device().Run(Set{.value = 9, .y = y.view()});
  device().Run(CopyRows{.table = Put(MakeMatrix({{1, 2}, {3, 4}, {5, 6}})),
                        .ids = {Put(MakeMatrix({{2}, {0}, {1}, {2}})), {pieces}},
                        .y = y.view()});
  const Matrix expected = MakeMatrix({{5, 6}, {1, 2}, {0, 0}, {5, 6}});
  EXPECT_THAT(Get(y.values()), MatrixNear(expected, 0));
  EXPECT_THAT(RoundedToHost(device(), y.view()), MatrixNear(expected, 0));
}

TEST_P(EmbeddingTest, OpsPassOverValuesThatAreNoIds) {
  const Matrix table = RandomMatrix(3, 2, 1);
  const Matrix ids = MakeMatrix({{-1}, {3}, {0.5}, {1e30}, {kNan}});
  const MatrixView y = Blank(5, 2);
  device().Run(CopyRows{.table = Put(table), .ids = {Put(ids)}, .y = y});
  EXPECT_THAT(Get(y), MatrixNear(Matrix(5, 2), 0));
  EXPECT_THAT(Stepped(table, ids, RandomMatrix(5, 2, 2), 1), MatrixNear(table, 0));
}

TEST_P(EmbeddingTest, UpdateAgreesWithTheDenseOneOnRaggedStreams) {
  const std::vector<StreamPiece> pieces = {{.length = 111}, {.length = 0}, {.length = 37}};
  for (const int dim : {1, 7, 50, 301}) {
    const Matrix table = RandomMatrix(23, dim, 1);
    const Matrix ids = ZipfIds(333, table.rows());
    Matrix diff = RandomMatrix(ids.rows(), dim, 2);
    for (int r = 0; r < diff.rows(); ++r) {
      if (IsPadding(r, pieces)) diff(r, 0) = kNan;
    }
    // The second step shows that the first leaves its sums at zero. Each rounds values below 8.
    EXPECT_THAT(Stepped(table, ids, diff, 0.05F, pieces, /*steps=*/2),
                MatrixNear(DenseStep(table, ids, diff, 0.1, pieces), 2e-6))
        << dim;
  }
}

TEST_P(EmbeddingTest, UpdateGivesTheSameBitsForAnyOrderOfALargeBatch) {
  const Matrix table = RandomMatrix(10000, 50, 1);
  Matrix ids = ZipfIds(20000, table.rows());
  Matrix diff = RandomMatrix(ids.rows(), table.cols(), 2, 0.01F);
  const Matrix stepped = Stepped(table, ids, diff, 1);
  EXPECT_THAT(stepped, MatrixNear(DenseStep(table, ids, diff, 1, {}), 1e-6));

  std::ranges::reverse(ids.values());
  for (int r = 0; r < diff.rows() / 2; ++r) {
    std::ranges::swap_ranges(diff.Row(r), diff.Row(diff.rows() - 1 - r));
  }
  EXPECT_THAT(Stepped(table, ids, diff, 1), MatrixNear(stepped, 0));
}

TEST_P(EmbeddingTest, UpdateClipsHugeDerivativesAndPassesNanOn) {
  const Matrix diff = MakeMatrix({{1e30, -1e30, kNan}, {1e30, -1e30, 1}});
  const Matrix stepped = Stepped(Matrix(1, 3), MakeMatrix({{0}, {0}}), diff, 1);
  EXPECT_EQ(stepped(0, 0), -UpdateRows::kLargestSum);
  EXPECT_EQ(stepped(0, 1), UpdateRows::kLargestSum);
  EXPECT_TRUE(std::isnan(stepped(0, 2)));
}

TEST_P(EmbeddingTest, GradientAgreesWithFiniteDifferences) {
  Nnet nnet = Described("net:1,embed:6/3,softmax:4");
  Parameter& table = *nnet.Parameters().front();
  const Matrix initial = table.ToHost();
  Matrix expected = initial;
  // The distance balances fp32's noise in a loss near 10 against its curvature.
  constexpr float kDistance = 0.02F;
  for (size_t i = 0; i < initial.values().size(); ++i) {
    const auto loss_at = [&](float offset) {
      Matrix moved = initial;
      moved.values()[i] += offset;
      table.Assign(moved);
      return Train(nnet, {.learn_rate = 0});
    };
    expected.values()[i] -= (loss_at(kDistance) - loss_at(-kDistance)) / (2 * kDistance);
  }
  table.Assign(initial);
  Train(nnet, {.learn_rate = 1});
  EXPECT_THAT(table.ToHost(), MatrixNear(expected, 5e-4));
}

TEST_P(EmbeddingTest, RowsOutsideTheBatchKeepTheirBitsDespitePenalties) {
  Nnet nnet = Described("net:1,embed:6/3,blstm:5,softmax:4");
  const Matrix before = nnet.Parameters().front()->ToHost();
  Train(nnet, {.learn_rate = 0.1F, .momentum = 0.9F, .l1_penalty = 0.01F, .l2_penalty = 0.01F});
  const Matrix after = nnet.Parameters().front()->ToHost();
  for (int id = 0; id < before.rows(); ++id) {
    EXPECT_EQ(std::ranges::equal(before.Row(id), after.Row(id)), id == 0 || id == 4) << id;
  }
}

TEST_P(EmbeddingTest, ProgramsNameTheUtteranceFrameAndId) {
  WriteFile("ids", "good [ 0\n 5 ]\nbad [ 1\n 6 ]\n");
  WriteFile("ali", "good 0 1\nbad 0 1\n");
  Succeed("nnet-initialize net:1,embed:6/3,softmax:2 nnet");
  for (const char* command :
       {"nnet-forward {} nnet ark:ids ark:out", "nnet-train {} ark:ids ark:ali nnet out"}) {
    EXPECT_THAT(Failure(fmt::format(fmt::runtime(command), GpuFlag())),
                AllOf(HasSubstr("utterance bad: frame 1 has the id 6"), HasSubstr("0 to 5")));
  }
}

DOPPIO_ON_ALL_DEVICES(EmbeddingTest);

TEST(EmbeddingCheckTest, TakesOnlyWholeNumbersInRange) {
  const FeatureCheck in_model(Nnet(), Described("net:1,embed:6/3"));
  const FeatureCheck in_transform(Described("net:1,embed:6/3"), Described("net:3,softmax:2"));
  for (const FeatureCheck& check : {in_model, in_transform}) {
    EXPECT_NO_THROW(check(MakeMatrix({{0}, {5}})));
    for (const float id : {-1.0F, 6.0F, 2.5F, kNan}) {
      EXPECT_THAT([&] { check(MakeMatrix({{0}, {id}})); },
                  FailsWith(fmt::format("frame 1 has the id {}", id)));
    }
  }
}

TEST(EmbeddingCheckTest, RefusesIdsThatAComponentComputes) {
  Nnet front = Described("net:4,linear:1");
  EXPECT_THAT([&] { FeatureCheck(front, Described("net:1,embed:6/3")).dim(); },
              FailsWith("follows <AffineTransform>"));
  front.Append(Described("net:1,embed:6/3"));
  EXPECT_THAT([&] { FeatureCheck(Nnet(), front).dim(); }, FailsWith("follows <AffineTransform>"));
  EXPECT_THAT([] { Described("net:4,linear:1,embed:6/3"); }, FailsWith("comes first"));
  EXPECT_THAT([] { Described("net:1,embed:6"); }, FailsWith("expected two sizes"));
}

using EmbeddingFileTest = SandboxTest;

TEST_F(EmbeddingFileTest, SurvivesBothForms) {
  const Nnet nnet = Nnet::Read(WriteFile(
      "in", "<Embedding> 2 1 <Version> 1 <VocabularySize> 2 <LearnRateCoef> 4 [ 1 2\n 3 4 ]"));
  for (const bool binary : {false, true}) {
    nnet.Write(Path("out"), binary);
    const Nnet copy = Nnet::Read(Path("out"));
    EXPECT_THAT(copy.Parameters().front()->ToHost(), MatrixNear(MakeMatrix({{1, 2}, {3, 4}}), 0));
    EXPECT_THAT(copy.Describe(), AllOf(HasSubstr("vocabulary-size 2"), HasSubstr("lr-coef 4")));
    EXPECT_THAT(ReadFile("out"), HasSubstr("<Version>"));
  }
}

TEST_F(EmbeddingFileTest, RefusesOtherVersionsAndShapes) {
  const auto reading = [&](std::string_view text) {
    return [path = WriteFile("in", text)] { Nnet::Read(path); };
  };
  EXPECT_THAT(reading("<Embedding> 1 1 <Version> 2 <VocabularySize> 1 [ 1 ]"), FailsWith("not 2"));
  EXPECT_THAT(reading("<Embedding> 1 1 [ 1 ]"), FailsWith("<VocabularySize> must be"));
  EXPECT_THAT(reading("<Embedding> 1 1 <VocabularySize> 2 [ 1 ]"), FailsWith("should be 2 x 1"));
  EXPECT_THAT(reading("<Embedding> 1 3 <VocabularySize> 1 [ 1 ]"), FailsWith("one column of ids"));
}

}  // namespace
}  // namespace doppio
