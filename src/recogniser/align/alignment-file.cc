#include "recogniser/align/alignment-file.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "profile/json.h"
#include "recogniser/timed-text.h"

namespace doppio {
namespace {

using Tier = std::vector<Alignment::Interval>;

std::string PraatQuoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
  return quoted + '"';
}

/// Praat needs intervals that touch, and that cover the whole recording.
Tier WithoutGaps(Tier labelled, double duration) {
  const auto rounded = [](double seconds) { return std::round(seconds * 1e6) / 1e6; };
  std::ranges::stable_sort(labelled, {}, &Alignment::Interval::start);
  Tier tier;
  double time = 0;
  const auto add = [&](const std::string& label, double end) {
    if (rounded(end) > time)
      tier.push_back({label, std::exchange(time, rounded(end)), rounded(end)});
  };
  for (const auto& [label, start, end] : labelled) {
    add("", start);
    add(label, end);
  }
  add("", duration);
  return tier;
}

std::string FormatTier(int number, std::string_view name, const Tier& tier) {
  std::string text = fmt::format(
      "    item [{}]:\n        class = \"IntervalTier\"\n        name = \"{}\"\n        xmin = 0\n"
      "        xmax = {}\n        intervals: size = {}\n",
      number, name, tier.back().end, tier.size());
  for (int i = 0; const auto& [label, start, end] : tier) {
    text += fmt::format(
        "        intervals [{}]:\n            xmin = {}\n            xmax = {}\n            text = "
        "{}\n",
        ++i, start, end, PraatQuoted(label));
  }
  return text;
}

Json JsonOf(const Alignment::Interval& interval, const char* kind = nullptr) {
  Json json;
  if (kind != nullptr) json[kind] = interval.label;
  json["start"] = ToThousandths(interval.start);
  json["end"] = ToThousandths(interval.end);
  return json;
}

}  // namespace

std::string FormatTextGrid(const Alignment& alignment) {
  Tier words;
  Tier phones;
  Tier scores;
  for (const Alignment::Word& word : alignment.words) {
    if (word.phones.empty()) continue;
    words.push_back(word.interval);
    phones.insert(phones.end(), word.phones.begin(), word.phones.end());
    scores.emplace_back(word.interval).label =
        word.is_known ? fmt::format("{:.2f}", word.score) : "unknown";
  }
  for (const Alignment::Interval& interval : alignment.left_out)
    scores.emplace_back(interval).label = "left out";
  const auto whole = [&](const Tier& tier) { return WithoutGaps(tier, alignment.duration); };
  return fmt::format(
      "File type = \"ooTextFile\"\nObject class = \"TextGrid\"\n\nxmin = 0\nxmax = {}\n"
      "tiers? <exists>\nsize = 3\nitem []:\n{}{}{}",
      whole({}).back().end, FormatTier(1, "words", whole(words)),
      FormatTier(2, "phones", whole(phones)), FormatTier(3, "scores", whole(scores)));
}

std::string FormatCtm(const Alignment& alignment, std::string_view key, bool of_phones) {
  std::string text;
  for (const Alignment::Word& word : alignment.words) {
    if (word.phones.empty()) continue;
    for (const auto& [label, start, end] : of_phones ? word.phones : Tier{word.interval})
      text += CtmLine(key, start, end, label, word.score);
  }
  return text;
}

std::string FormatJson(const Alignment& alignment, std::string_view file) {
  Json words = Json::array();
  for (const Alignment::Word& word : alignment.words) {
    Json own = JsonOf(word.interval, "word");
    if (word.phones.empty()) own["start"] = own["end"] = nullptr;
    own["score"] = ToThousandths(word.score);
    own["in_lexicon"] = word.is_known;
    own["phones"] = Json::array();
    for (const Alignment::Interval& phone : word.phones)
      own["phones"].push_back(JsonOf(phone, "phone"));
    words.push_back(std::move(own));
  }
  Json left_out = Json::array();
  for (const Alignment::Interval& interval : alignment.left_out)
    left_out.push_back(JsonOf(interval));
  return OneLine({{"file", file},
                  {"duration", ToThousandths(alignment.duration)},
                  {"score", ToThousandths(alignment.score)},
                  {"words", words},
                  {"left_out", left_out}}) +
         "\n";
}

}  // namespace doppio
