#include "train/data/data-digest.h"

#include "base/checksum.h"

namespace doppio {

void DataDigest::AddKey(std::string_view key) {
  ++utterances;
  keys = Checksum(key, keys);
}

void DataDigest::AddValues(const Matrix& its_features, const Posterior& its_targets,
                           ConstVectorView its_weights) {
  features = Checksum(BytesOf(its_features.values()), features);
  targets = Checksum(BytesOf(its_targets.entries()), targets);
  targets = Checksum(BytesOf(its_targets.ends()), targets);
  weights = Checksum(BytesOf(its_weights), weights);
}

void DataDigest::RequireSameAs(const DataDigest& saved) const {
  const auto require = [](bool is_same, const std::string& difference) {
    Require(is_same,
            "the checkpoint was made from other data: {}. Give another --checkpoint-dir, or "
            "--require-same-data=false if that is meant",
            difference);
  };
  const auto others = [&](std::string_view what) {
    return fmt::format("the first {} utterances had other {}", utterances, what);
  };
  require(
      utterances == saved.utterances,
      fmt::format("{} usable utterances, where there are now {}", saved.utterances, utterances));
  require(keys == saved.keys, others("keys, or another order"));
  require(features == saved.features, others("features"));
  require(targets == saved.targets, others("targets"));
  require(weights == saved.weights, others("weights"));
}

void DataDigest::Exchange(const StateExchange& state) {
  state("utterances", utterances);
  state("keys", keys);
  state("features", features);
  state("targets", targets);
  state("weights", weights);
}

}  // namespace doppio
