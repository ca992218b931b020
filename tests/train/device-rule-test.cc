#include "train/device-rule.h"

#include <gmock/gmock.h>

#include "nnet/description.h"

namespace doppio {
namespace {

DevicePreference PreferenceOf(const std::string& model, const BatchingOptions& batching = {}) {
  TrainerOptions options;
  options.batching = batching;
  return DeviceOptionsFor(options, Nnet::FromPrototype(LoadPrototype(model), 1)).preference;
}

TEST(DeviceRuleTest, ASmallBatchOfASmallNetworkStaysOnTheCpu) {
  const std::string tiny = "net:40,sigmoid:50,sigmoid:25,softmax:10";
  EXPECT_TRUE(PreferenceOf(tiny).wants_gpu);
  const DevicePreference small_batch = PreferenceOf(tiny, {.minibatch_size = 4});
  EXPECT_FALSE(small_batch.wants_gpu);
  EXPECT_THAT(small_batch.reason, testing::HasSubstr("3,585 weights x 4 frames"));
  EXPECT_TRUE(PreferenceOf(tiny, {.kind = "utterances", .num_streams = 1}).wants_gpu);
}

TEST(DeviceRuleTest, SequencesCountTheirStreamsAndNoEmbedding) {
  const std::string model = "net:1,embed:10000/8,lstm:8,softmax:2";
  EXPECT_FALSE(PreferenceOf(model, {.num_streams = 1}).wants_gpu);
  EXPECT_TRUE(PreferenceOf(model, {.num_streams = 64}).wants_gpu);
}

}  // namespace
}  // namespace doppio
