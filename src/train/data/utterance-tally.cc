#include "train/data/utterance-tally.h"

#include "base/error.h"
#include "base/log.h"

namespace doppio {
namespace {

// In the order of Outcome.
constexpr std::array kPhrases = {"used whole",
                                 "trimmed within --length-tolerance",
                                 "skipped without targets",
                                 "skipped without weights",
                                 "skipped for a difference in length",
                                 "skipped without frames",
                                 "skipped as longer than --max-frames"};
constexpr int kKeysShown = 3;

}  // namespace

std::string_view UtteranceTally::Describe(Outcome outcome) {
  return kPhrases[static_cast<int>(outcome)];
}

void UtteranceTally::Count(Outcome outcome, const std::string& key, const std::string& detail) {
  Group& group = groups_[static_cast<int>(outcome)];
  ++total_;
  if (++group.count <= kKeysShown) group.first_keys.push_back(key);
  const bool is_skipped = outcome != Outcome::kWhole && outcome != Outcome::kTrimmed;
  if (is_skipped && (group.count <= kKeysShown || Verbosity() > 0)) {
    Warn("Utterance {} is {}{}", key, Describe(outcome), detail.empty() ? "" : ": " + detail);
  }
}

void UtteranceTally::Add(const UtteranceTally& other) {
  total_ += other.total_;
  for (size_t i = 0; i < groups_.size(); ++i) {
    groups_[i].count += other.groups_[i].count;
    for (const std::string& key : other.groups_[i].first_keys) {
      if (groups_[i].first_keys.size() < kKeysShown) groups_[i].first_keys.push_back(key);
    }
  }
}

void UtteranceTally::Exchange(const StateExchange& state) {
  state("total", total_);
  for (size_t i = 0; i < groups_.size(); ++i) {
    const StateExchange group = state.Part(std::to_string(i));
    group("count", groups_[i].count);
    group.ForEach("keys", groups_[i].first_keys,
                  [](const StateExchange& part, std::string& key) { part("key", key); });
  }
}

void UtteranceTally::Check(float max_skipped, bool counts_every_skip) const {
  Require(total_ > 0, "there are no utterances");
  Require(CountOf({Outcome::kWhole, Outcome::kTrimmed}) > 0, "none of {} utterances is usable: {}",
          total_, Details());
  int64_t skipped =
      CountOf({Outcome::kWithoutTargets, Outcome::kWithoutWeights, Outcome::kOtherLength});
  if (counts_every_skip) skipped += CountOf({Outcome::kEmpty, Outcome::kTooLong});
  Require(static_cast<float>(static_cast<double>(skipped) / total_) <= max_skipped,
          "{} of {} utterances can't be used, which is more than --max-skipped={}: {}", skipped,
          total_, max_skipped, Details());
}

std::string UtteranceTally::Summary() const {
  const int64_t used = CountOf({Outcome::kWhole, Outcome::kTrimmed});
  const int64_t without_targets = CountOf({Outcome::kWithoutTargets});
  const std::string details = Details();
  return fmt::format("Done {} files, {} with no tgt_mats, {} with other errors.{}", used,
                     without_targets, total_ - used - without_targets,
                     details.empty() ? "" : " " + details + ".");
}

int64_t UtteranceTally::CountOf(std::initializer_list<Outcome> outcomes) const {
  int64_t count = 0;
  for (const Outcome outcome : outcomes) count += groups_[static_cast<int>(outcome)].count;
  return count;
}

std::string UtteranceTally::Details() const {
  std::string text;
  for (size_t i = 1; i < groups_.size(); ++i) {
    const auto& [count, keys] = groups_[i];
    if (count == 0) continue;
    text += fmt::format("{}{} {} (", text.empty() ? "" : "; ", count, kPhrases[i]);
    for (const std::string& key : keys) text += (&key == &keys.front() ? "" : ", ") + key;
    text += count > kKeysShown ? ", ...)" : ")";
  }
  return text;
}

}  // namespace doppio
