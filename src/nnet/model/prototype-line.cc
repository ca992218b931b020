#include "nnet/model/prototype-line.h"

#include <cmath>
#include <cstdint>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

void Parse(std::string_view word, std::string& value) { value = word; }

void Parse(std::string_view word, int& value) { value = ParseNumber<int>(word); }

void Parse(std::string_view word, float& value) {
  value = ParseNumber<float>(word);
  Require(std::isfinite(value), "the value is {}", value);
}

void Parse(std::string_view word, bool& value) {
  Require(word == "T" || word == "F", "expected T or F but found {}", Quoted(word));
  value = word == "T";
}

}  // namespace

PrototypeLine::PrototypeLine(std::string_view line) : words_(Split(line)) {}

std::string_view PrototypeLine::Take() {
  Require(!AtEnd(), "the line ends too soon");
  return words_[next_++];
}

bool PrototypeLine::Accept(std::string_view word) {
  if (AtEnd() || words_[next_] != word) return false;
  ++next_;
  return true;
}

int PrototypeLine::TakeInt(std::string_view token) {
  if (!Accept(token)) Fail("expected {} but found {}", token, Quoted(Take()));
  return InContext(token, [&] { return ParseNumber<int>(Take()); });
}

std::vector<std::string_view> PrototypeLine::TakeUntil(std::string_view end) {
  std::vector<std::string_view> words;
  while (!Accept(end)) {
    Require(!AtEnd(), "the line ends before {}", end);
    words.push_back(Take());
  }
  return words;
}

void PrototypeLine::ReadOptions(std::span<const Option> options, std::initializer_list<Option> more,
                                const std::function<bool()>& read_other) {
  std::vector<Option> all(options.begin(), options.end());
  all.insert(all.end(), more);
  while (!AtEnd()) {
    if (read_other && read_other()) continue;
    const std::string_view token = Take();
    const Option* option = FindOption(all, token);
    if (option == nullptr) FailOnUnknownOption(all, token);
    InContext(token,
              [&] { std::visit([&](auto* value) { Parse(Take(), *value); }, option->value); });
  }
}

std::vector<int> PrototypeLine::ReadIntVector(int most) {
  const bool is_list = Accept("<ReadVector>") && Accept("[");
  Require(is_list || Accept("<BuildVector>"),
          "expected <ReadVector> [ ... ] or <BuildVector> ... </BuildVector>");
  std::vector<int> values;
  while (!Accept(is_list ? "]" : "</BuildVector>")) {
    const std::string_view item = Take();
    const std::vector<std::string_view> parts = Split(item, ":");
    Require(!parts.empty() && parts.size() <= 3, "expected a, a:b or a:step:b but found {}",
            Quoted(item));
    const int first = ParseNumber<int>(parts.front());
    const int last = ParseNumber<int>(parts.back());
    const int step = parts.size() == 3 ? ParseNumber<int>(parts[1]) : 1;
    Require(step > 0 && first <= last, "the range {} must ascend", Quoted(item));
    for (int64_t value = first; value <= last; value += step) {
      Require(std::ssize(values) < most, "the vector has more than the {} values that fit", most);
      values.push_back(static_cast<int>(value));
    }
  }
  return values;
}

}  // namespace doppio
