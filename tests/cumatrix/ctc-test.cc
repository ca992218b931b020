// CTC against the sum over every path, and on long sequences against its recursion in doubles.
#include "cumatrix/ops/ctc.h"

#include <cmath>

#include "support/device-fixture.h"
#include "support/matrices.h"

namespace doppio {
namespace {

using Labels = std::vector<int>;

Matrix RandomPosteriors(int rows, int cols, int seed) {
  Matrix y = RandomMatrix(rows, cols, seed, 2);
  for (int r = 0; r < rows; ++r) {
    float sum = 0;
    for (float& value : y.Row(r)) sum += value = std::exp(value);
    for (float& value : y.Row(r)) value /= sum;
  }
  return y;
}

struct Result {
  double loss;
  Matrix diff;
};

Result TryEveryPath(const Matrix& y, const Labels& labels) {
  std::vector<double> through(y.values().size());
  double total = 0;
  for (int code = 0; code < std::pow(y.cols(), y.rows()); ++code) {
    Labels path;
    Labels said;
    double probability = 1;
    for (int t = 0, rest = code; t < y.rows(); ++t, rest /= y.cols()) {
      const int output = rest % y.cols();
      if (output != kBlank && (t == 0 || output != path.back())) said.push_back(output);
      path.push_back(output);
      probability *= y(t, output);
    }
    if (said != labels) continue;
    total += probability;
    for (int t = 0; t < y.rows(); ++t) through[t * y.cols() + path[t]] += probability;
  }
  Matrix diff = y;
  for (size_t i = 0; i < through.size(); ++i) diff.values()[i] -= through[i] / total;
  return {-std::log(total), diff};
}

/// Follows the paths that have said i labels, and end in a blank or in the last of those.
double LossByRecursion(const Matrix& y, const Labels& labels) {
  std::vector<long double> in_blank(labels.size() + 1);
  std::vector<long double> in_label(labels.size() + 1);
  in_blank[0] = 1;
  for (int t = 0; t < y.rows(); ++t) {
    for (size_t i = labels.size(); i > 0; --i) {
      const bool differs = i > 1 && labels[i - 1] != labels[i - 2];
      in_blank[i] = (in_blank[i] + in_label[i]) * y(t, kBlank);
      in_label[i] =
          (in_label[i] + in_blank[i - 1] + (differs ? in_label[i - 1] : 0)) * y(t, labels[i - 1]);
    }
    in_blank[0] *= y(t, kBlank);
  }
  return static_cast<double>(-std::log(in_blank.back() + in_label.back()));
}

class CtcTest : public DeviceTest {
 protected:
  /// Runs the utterances as one batch, with `weight`.
  std::vector<Result> Run(const std::vector<Matrix>& ys, const std::vector<Labels>& labels,
                          float weight = 1) {
    const int streams = static_cast<int>(ys.size());
    const int cols = ys[0].cols();
    const int rows = streams * (std::ranges::max(ys, {}, &Matrix::rows).rows() + 1);
    const int most = static_cast<int>(std::ranges::max(labels, {}, &Labels::size).size());
    Matrix y(rows, cols);
    std::vector<FrameTarget> frames(rows);
    std::vector<PosteriorEntry> entries;
    std::vector<StreamPiece> pieces;
    for (int s = 0; s < streams; ++s) {
      pieces.push_back({.length = ys[s].rows()});
      for (int t = 0; t < ys[s].rows(); ++t) {
        std::ranges::copy(ys[s].Row(t), y.Row(t * streams + s).begin());
        frames[t * streams + s] = {int(entries.size()), int(labels[s].size()), weight};
      }
      for (const int id : labels[s]) entries.push_back({id, 1});
    }
    const CuArray<FrameTarget> device_frames(device(), frames);
    const CuArray<PosteriorEntry> device_entries(device(), entries);
    const CuArray<StreamPiece> device_pieces(device(), pieces);
    BasicCuMatrix<LabelLink> links(device(), streams, most);
    CuArray<LossSums> sums(device(), rows);
    const CtcBatch batch{Put(y),
                         {device_frames, device_entries},
                         {device_pieces},
                         Blank(rows, 2 * most + 1),
                         Blank(rows, 2 * most + 1),
                         links};
    const MatrixView diff = Blank(rows, cols);
    device().Run(CtcPaths{batch});
    device().Run(DiffCtc{batch, diff, sums});

    const Matrix all = Get(diff);
    const std::vector<LossSums> totals = ToHost(device(), sums);
    std::vector<Result> results(streams);
    for (int s = 0; s < streams; ++s) results[s] = {0, Matrix(ys[s].rows(), cols)};
    for (int r = 0; r < rows; ++r) {
      Result& result = results[r % streams];
      const bool is_real = r / streams < result.diff.rows();
      result.loss += totals[r].loss / weight;
      EXPECT_EQ(totals[r].frames, is_real ? weight : 0);
      for (int c = 0; c < cols; ++c) {
        if (is_real) result.diff(r / streams, c) = all(r, c) / weight;
        if (!is_real) {
          EXPECT_EQ(all(r, c), 0);
        }
      }
    }
    return results;
  }
};

TEST_P(CtcTest, LossAndGradientAreThoseOfEveryPath) {
  // With repeats, no labels at all, one frame, and not a frame to spare.
  const std::vector<Labels> labels = {{1, 2, 1}, {3, 3}, {}, {2}, {1, 1, 2, 2}, {3, 1, 2, 3, 1}};
  std::vector<Matrix> ys;
  for (const int frames : {7, 5, 3, 1, 6, 5}) ys.push_back(RandomPosteriors(frames, 4, frames));
  const std::vector<Result> results = Run(ys, labels, 0.5F);
  for (size_t s = 0; s < ys.size(); ++s) {
    const Result expected = TryEveryPath(ys[s], labels[s]);
    // A few roundings of logarithms near 20.
    EXPECT_NEAR(results[s].loss, expected.loss, 2e-5) << s;
    EXPECT_THAT(results[s].diff, MatrixNear(expected.diff, 2e-5)) << s;
  }
}

// The longer has more states than a GPU's block has threads.
TEST_P(CtcTest, LongSequencesKeepTheirPrecision) {
  for (const int count : {150, 520}) {
    std::minstd_rand engine(count);
    Labels labels(count);
    for (int& label : labels) label = 1 + static_cast<int>(engine() % 8);
    const Matrix y = RandomPosteriors(2 * count + 3, 9, count);
    const Result result = Run({y}, {labels})[0];
    const double loss = LossByRecursion(y, labels);
    EXPECT_NEAR(result.loss, loss, 1e-5 * loss);
    // The probability is linear in each posterior, so doubling one adds that one's share.
    for (int c = 0; c < y.cols(); ++c) {
      Matrix doubled = y;
      doubled(count, c) *= 2;
      const double share = std::expm1(loss - LossByRecursion(doubled, labels));
      EXPECT_NEAR(result.diff(count, c), y(count, c) - share, 2e-3) << count << ", " << c;
    }
  }
}

DOPPIO_ON_ALL_DEVICES(CtcTest);

}  // namespace
}  // namespace doppio
