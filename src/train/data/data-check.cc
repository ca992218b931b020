#include "train/data/data-check.h"

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "io/table-reader.h"
#include "io/targets.h"

namespace doppio {
namespace {

using Outcome = UtteranceTally::Outcome;

/// A table that is looked up by key.
template <typename T>
struct Table {
  std::string name;  // empty if there is none
  std::map<std::string, T> entries;
  bool is_whole = true;

  std::optional<T> Take(const std::string& key) {
    auto node = entries.extract(key);
    return node ? std::optional(std::move(node.mapped())) : std::nullopt;
  }
};

class Checker {
 public:
  Checker(const ReaderOptions& options, const DataLimits& limits, int factor,
          const std::function<void(const std::string&)>& print)
      : options_(options), limits_(limits), factor_(factor), print_(print) {}

  Findings Check(const DataSet& data) {
    for (const std::string& table : {data.targets, data.frame_weights, data.utt_weights}) {
      if (table.empty()) continue;
      const ReadSpecifier specifier = ParseReadSpecifier(table);
      if (specifier.called_sorted && !specifier.is_script) wants_order_ = table;
    }
    targets_ = Load<Targets>(data.targets);
    frame_weights_ = Load<Vector>(data.frame_weights);
    utt_weights_ = Load<float>(data.utt_weights);
    const bool is_whole = Read<Matrix>(data.features, features_name_,
                                       [&](const auto& key, Matrix& frames) { Join(key, frames); });
    if (is_whole && !targets_.entries.empty()) {
      Note(fmt::format("{}: {} utterance(s) have targets but no features, such as {}",
                       targets_.name, targets_.entries.size(), targets_.entries.begin()->first));
    }
    if (findings_.utterances + findings_.problems == 0)
      Problem(features_name_ + ": there are no utterances");
    if (findings_.utterances > 0 && !has_weight_)
      Problem("no frame has both a target and a weight above 0");
    return findings_;
  }

 private:
  void Problem(const std::string& text) {
    ++findings_.problems;
    print_("problem: " + text);
  }

  void Note(const std::string& text) {
    ++findings_.notes;
    print_("note: " + text);
  }

  /// Returns whether `check` passed.
  bool Passes(const std::string& table, const std::string& key,
              const std::function<void()>& check) {
    try {
      InContext(UtterancePlace(table, key), check);
      return true;
    } catch (const Error& error) {
      Problem(error.what());
      return false;
    }
  }

  /// Returns whether it got to the end.
  template <typename T, typename Visit>
  bool Read(const std::string& rspecifier, std::string& name, const Visit& visit) {
    ReadSpecifier specifier = ParseReadSpecifier(rspecifier);
    // Without its flags, some of which would hide problems.
    const std::string plain = (specifier.is_script ? "scp:" : "ark:") + specifier.rxfilename;
    std::string last_key;
    try {
      SequentialReader<T> table(plain);
      name = table.name();
      while (std::optional<TableEntry<T>> entry = NextGood(table)) {
        if (specifier.sorted && entry->key < last_key) {
          Problem(fmt::format("{}: the flag 's' promises sorted keys, but {} comes after {}", name,
                              entry->key, last_key));
          specifier.sorted = false;
        }
        last_key = entry->key;
        visit(entry->key, entry->value);
      }
      return true;
    } catch (const Error& error) {
      Problem(fmt::format("{}; nothing after this can be read", error.what()));
      return false;
    }
  }

  template <typename T>
  std::optional<TableEntry<T>> NextGood(SequentialReader<T>& table) {
    while (true) {
      try {
        return table.Next();
      } catch (const BadEntry& error) {
        Problem(error.what());
      }
    }
  }

  template <typename T>
  Table<T> Load(const std::string& rspecifier) {
    Table<T> table{.name = rspecifier};
    if (rspecifier.empty()) return table;
    table.is_whole = Read<T>(rspecifier, table.name, [&](const std::string& key, T& value) {
      table.entries.emplace(key, std::move(value));
    });
    return table;
  }

  std::optional<Vector> WeightsOf(const std::string& key, int rows, bool& is_sound) {
    std::optional<Vector> weights =
        frame_weights_.name.empty() ? Vector(rows, 1) : frame_weights_.Take(key);
    const std::optional<float> weight = utt_weights_.name.empty() ? 1 : utt_weights_.Take(key);
    if (!weights || !weight) return std::nullopt;
    is_sound &= Passes(frame_weights_.name, key, [&] { CheckWeights(*weights); });
    is_sound &= Passes(utt_weights_.name, key, [&] { CheckWeights({&*weight, 1}); });
    for (float& frame_weight : *weights) frame_weight *= *weight;
    return weights;
  }

  void Join(const std::string& key, const Matrix& features) {
    if (std::exchange(last_key_, key) > key && !wants_order_.empty()) {
      Problem(fmt::format(
          "{}: the flag 'cs' promises lookups in sorted order, but in {}, {} is out of order",
          std::exchange(wants_order_, ""), features_name_, key));
    }
    const int rows = features.rows();
    bool is_sound =
        rows == 0 || Passes(features_name_, key, [&] { limits_.check_features(features); });
    const std::optional<Targets> targets = targets_.Take(key);
    const Posterior posterior = targets ? targets->ToPosterior() : Posterior();
    const std::optional<Vector> weights = WeightsOf(key, rows, is_sound);
    const Candidate candidate{rows, targets ? &posterior : nullptr,
                              targets && targets->form() == Targets::Form::kPosterior,
                              weights ? &*weights : nullptr, !frame_weights_.name.empty()};
    Fit fit{};
    if (!Passes(targets_.name, key, [&] { fit = FitOf(candidate, options_, limits_, factor_); }))
      return;
    if (is_sound && fit.rows > 0) {
      ++findings_.utterances;
      findings_.frames += fit.rows;
      const auto counts = [](float weight) { return weight > 0; };
      has_weight_ |= (!limits_.has_frame_targets() || !posterior.entries().empty()) && weights &&
                     std::ranges::any_of(*weights, counts);
    }
    if (fit.outcome == Outcome::kWhole || FollowsFromDamage(fit.outcome)) return;
    const std::string text = fmt::format(
        "{}: it would be {}{}", UtterancePlace(features_name_, key),
        UtteranceTally::Describe(fit.outcome), fit.detail.empty() ? "" : ": " + fit.detail);
    fit.outcome == Outcome::kTrimmed ? Note(text) : Problem(text);
  }

  bool FollowsFromDamage(Outcome outcome) const {
    if (outcome == Outcome::kWithoutTargets) return !targets_.is_whole;
    return outcome == Outcome::kWithoutWeights &&
           !(frame_weights_.is_whole && utt_weights_.is_whole);
  }

  const ReaderOptions& options_;
  const DataLimits& limits_;
  int factor_;
  const std::function<void(const std::string&)>& print_;
  std::string features_name_;
  Table<Targets> targets_;
  Table<Vector> frame_weights_;
  Table<float> utt_weights_;
  std::string wants_order_;  // a table with the flag 'cs'
  std::string last_key_;
  bool has_weight_ = false;
  Findings findings_;
};

}  // namespace

Findings CheckData(const DataSet& data, const ReaderOptions& options, const DataLimits& limits,
                   int subsampling_factor, const std::function<void(const std::string&)>& print) {
  return Checker(options, limits, subsampling_factor, print).Check(data);
}

}  // namespace doppio
