#include <limits>
#include <numeric>
#include <random>
#include <ranges>

#include "cumatrix/ops/randomize.h"
#include "io/table-writer.h"
#include "support/matrices.h"
#include "support/sandbox.h"
#include "train/batching/batching.h"
#include "train/batching/chunk-shuffler.h"
#include "train/batching/frame-shuffler.h"
#include "train/loop/newbob.h"
#include "train/loop/progress-meter.h"

namespace doppio {
namespace {

using testing::ElementsAre;

class BatchingTest : public SandboxTest {
 protected:
  /// Frame n of the corpus has the value n, the label n % 5, and the weight 0 if n % 7 == 3.
  /// Returns the frames whose weight is not 0.
  std::vector<int> WriteCorpus(const std::vector<int>& lengths) {
    TableWriter<Matrix> features("ark,scp:" + Path("feats") + "," + Path("scp"));
    TableWriter<std::vector<int>> labels("ark:" + Path("ali"));
    TableWriter<Vector> weights("ark:" + Path("weights"));
    std::vector<int> wanted;
    int n = 0;
    for (const int length : lengths) {
      const std::string key = std::to_string(n);
      Matrix frames(length, 1);
      std::vector<int> alignment;
      Vector weight;
      for (int t = 0; t < length; ++t, ++n) {
        frames(t, 0) = n;
        alignment.push_back(n % 5);
        weight.push_back(n % 7 == 3 ? 0 : 1);
        if (n % 7 != 3) wanted.push_back(n);
      }
      features.Write(key, frames);
      labels.Write(key, alignment);
      weights.Write(key, weight);
    }
    features.Close();
    labels.Close();
    weights.Close();
    return wanted;
  }

  /// The frames in the order of training.
  std::vector<int> Drain(const ShuffleOptions& options, int seed) {
    UtteranceReader reader = Open();
    FrameShuffler shuffler(reader, options, seed);
    BatchGroup group(device_);
    ThreadPool pool;
    std::vector<int> order;
    do {
      group.Clear();
      shuffler.Fill(group);
      group.Pack(pool, 1);
      if (!group.batches.empty()) {
        EXPECT_EQ(order.size() % options.minibatch_size, 0) << "only the last batch may be short";
      }
      size_t used = 0;
      for (const Batch& batch : group.batches) used += batch.shape.rows;
      EXPECT_EQ(used, group.examples.size());
      for (const Example& example : group.examples.view()) {
        order.push_back(static_cast<int>(group.frames.view()[example.row]));
        EXPECT_EQ(group.entries.view()[example.target.first].id, order.back() % 5);
      }
    } while (!group.batches.empty());
    return order;
  }

  /// The frames of all batches of sequences, and checks that each stream's follow each other.
  std::vector<int> DrainSequences(const BatchSourceSettings& settings) {
    UtteranceReader reader = Open();
    const std::unique_ptr<BatchSource> source = MakeBatchSource(reader, settings);
    BatchGroup group(device_);
    ThreadPool pool;
    std::vector<int> seen;
    std::vector<int> last_frames(settings.batching.num_streams);
    do {
      group.Clear();
      source->Fill(group);
      group.Pack(pool, 2);
      std::span<const StreamPiece> pieces = group.pieces.view();
      for (const auto& [shape, frames] : group.batches) {
        for (int s = 0; s < shape.streams; ++s) {
          EXPECT_LE(pieces[s].length * shape.streams, shape.rows);
          AddPiece(group, pieces[s], last_frames.at(s), seen);
        }
        pieces = pieces.subspan(shape.streams);
        rows += shape.rows;
      }
    } while (!group.batches.empty());
    return seen;
  }

  int64_t rows = 0;  // with padding

  static void AddPiece(const BatchGroup& group, const StreamPiece& piece, int& last_frame,
                       std::vector<int>& seen) {
    for (int t = 0; t < piece.length; ++t) {
      const Example& example = group.examples.view()[piece.first_example + t];
      seen.push_back(static_cast<int>(group.frames.view()[example.row]));
      const bool starts = t == 0 && piece.continues == 0;
      ASSERT_TRUE(starts ? example.row == example.first_row : seen.back() == last_frame + 1);
      last_frame = seen.back();
    }
  }

  UtteranceReader Open() {
    return {{"scp:" + Path("scp"), "ark:" + Path("ali"), "ark:" + Path("weights")},
            {},
            {FeatureCheck(Nnet(), Nnet()), &objective_},
            /*threads=*/3};
  }

  Device device_{{.use_gpu = "no"}};
  Objective objective_ = Objective::Parse("xent", std::array{OutputFacts{.dim = 5}});
};

TEST_F(BatchingTest, UsesEveryFrameOnceForAnySizes) {
  std::mt19937 random(1);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int trial = 0; trial < 60; ++trial) {
    std::vector<int> lengths(up_to(20));
    const int longest = up_to(50);
    std::ranges::generate(lengths, [&] { return up_to(longest); });
    const std::vector<int> wanted = WriteCorpus(lengths);
    ShuffleOptions options{.minibatch_size = up_to(20), .randomizer_size = up_to(60)};
    std::vector<int> shuffled = Drain(options, trial);
    std::ranges::sort(shuffled);
    ASSERT_EQ(shuffled, wanted);
    options.randomize = false;
    ASSERT_EQ(Drain(options, trial), wanted);
  }
}

TEST_F(BatchingTest, SequencesHoldEveryFrameOnceOverSeveralGroupsWithLittlePadding) {
  std::mt19937 random(1);
  std::vector<int> lengths(400);
  std::ranges::generate(lengths, [&] { return 1 + static_cast<int>(random() % 400); });
  WriteCorpus(lengths);
  std::vector<int> all(std::reduce(lengths.begin(), lengths.end()));
  std::iota(all.begin(), all.end(), 0);
  for (const char* batching : {"chunks", "utterances"}) {
    rows = 0;
    std::vector<int> seen =
        DrainSequences({.batching = {.kind = batching, .num_streams = 7, .batch_size = 20},
                        .max_frames = 2000,
                        .wants_few_shapes = true});
    std::ranges::sort(seen);
    EXPECT_TRUE(seen == all) << batching;
    EXPECT_LT(rows, 1.12 * all.size()) << batching;
  }
}

TEST_F(BatchingTest, ShuffledChunksHoldEveryFrameOnceInFullBatches) {
  std::mt19937 random(2);
  const auto up_to = [&](int most) { return 1 + static_cast<int>(random() % most); };
  for (int trial = 0; trial < 40; ++trial) {
    std::vector<int> lengths(up_to(20));
    std::ranges::generate(lengths, [&, longest = up_to(300)] { return up_to(longest); });
    WriteCorpus(lengths);
    const ChunkShuffleOptions options{up_to(6), up_to(20), up_to(3), /*randomize=*/true};
    UtteranceReader reader = Open();
    ChunkShuffler shuffler(reader, options, trial);
    BatchGroup group(device_);
    ThreadPool pool;
    std::vector<int> seen;
    size_t chunks = 0;
    for (shuffler.Fill(group); !group.batches.empty(); group.Clear(), shuffler.Fill(group)) {
      ASSERT_EQ(chunks % options.streams, 0) << "only the last batch may be short";
      chunks += group.pieces.size();
      group.Pack(pool, 1);
      for (const StreamPiece& chunk : group.pieces.view()) {
        for (const Example& example :
             group.examples.view().subspan(chunk.first_example, chunk.length))
          seen.push_back(static_cast<int>(group.frames.view()[example.row]));
      }
    }
    std::ranges::sort(seen);
    ASSERT_TRUE(
        std::ranges::equal(seen, std::views::iota(0, std::reduce(lengths.begin(), lengths.end()))));
  }
}

TEST_F(BatchingTest, OrderFollowsTheSeed) {
  WriteCorpus({40, 50});
  EXPECT_EQ(Drain({}, 1), Drain({}, 1));
  EXPECT_NE(Drain({}, 1), Drain({}, 2));
}

/// The rate of each iteration that runs, negated if the iteration is rejected.
std::vector<float> Rates(const NewbobOptions& options, const std::vector<double>& losses) {
  Newbob newbob(options, 8, 10);
  std::vector<float> rates;
  for (const double loss : losses) {
    if (newbob.is_finished()) break;
    const float rate = newbob.learn_rate();
    rates.push_back(newbob.Judge(loss) ? rate : -rate);
  }
  return rates;
}

TEST(NewbobTest, HalvesAfterASmallGainAndStopsAfterATinyOne) {
  EXPECT_THAT(Rates({}, {5, 4.99, 4, 3.9999, 1}), ElementsAre(8, 8, 4, 2));
}

TEST(NewbobTest, ARejectionStartsHalvingAndTheNextOneEndsIt) {
  EXPECT_THAT(Rates({}, {5, 6, 4, 4.5, 1}), ElementsAre(8, -8, 4, -2));
}

TEST(NewbobTest, ForcedIterationsKeepAWorseModelButNotADivergedOne) {
  constexpr double kDiverged = std::numeric_limits<double>::infinity();
  EXPECT_THAT(Rates({.keep_lr_iters = 2}, {11, kDiverged, 12, 5}), ElementsAre(8, -8, -4, 2));
  EXPECT_THAT(Rates({.min_iters = 3}, {11, 12, 13, 14, 1}), ElementsAre(8, 4, 4, -4));
}

TEST(ProgressTest, ShowsTheTimeLeftWhereTheTotalIsKnown) {
  EXPECT_EQ(
      FormatProgress("It", {.frames = 60000, .seconds = 30, .share = 0.25, .loss = 1.5}, true),
      "It: [###         ] 25%, 2,000 frames/s, loss 1.500, 1:30 left");
  EXPECT_EQ(FormatProgress("It", {.frames = 60000, .seconds = 30}, false),
            "It: 60,000 frames, 2,000 frames/s");
}

TEST(NewbobTest, TakesASlowWarmUpForNoPlateau) {
  Newbob newbob({}, 1, 10);
  EXPECT_TRUE(newbob.Judge(9.999, /*was_warming_up=*/true));
  EXPECT_EQ(newbob.learn_rate(), 1);
  EXPECT_TRUE(newbob.Judge(9.998));
  EXPECT_EQ(newbob.learn_rate(), 0.5F);
}

}  // namespace
}  // namespace doppio
