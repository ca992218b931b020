#include "convert/nnet3/descriptor.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/text.h"

namespace doppio {
namespace {

class Parser {
 public:
  explicit Parser(std::string_view text) : rest_(text) {}

  Descriptor ParseAll() {
    Descriptor descriptor = Parse(0);
    Require(rest_.empty(), "expected the descriptor's end but found {}", Quoted(rest_));
    return descriptor;
  }

 private:
  bool Accept(char mark) {
    if (!rest_.starts_with(mark)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void Expect(char mark) {
    if (!Accept(mark)) Fail("expected '{}' but found {}", mark, Quoted(rest_));
  }

  std::string_view TakeWord() {
    const std::string_view word = rest_.substr(0, rest_.find_first_of("(),"));
    Require(!word.empty(), "expected a name or a number but found {}", Quoted(rest_));
    rest_.remove_prefix(word.size());
    return word;
  }

  std::string_view TakeArgument() {
    Expect(',');
    return TakeWord();
  }

  Descriptor Parse(int depth) {
    constexpr int kDeepest = 100;
    Require(depth < kDeepest, "a descriptor can be nested at most {} deep", kDeepest);
    const std::string_view word = TakeWord();
    if (!Accept('(')) return {{{std::string(word)}}};
    Descriptor result = ParseCall(word, depth + 1);
    Expect(')');
    return result;
  }

  Descriptor ParseCall(std::string_view function, int depth) {
    if (function == "Append") return ParseAppend(depth);
    if (function == "Sum") return ParseSum(depth);
    if (function == "Scale") return ParseScale(depth);
    if (function == "Offset") return ParseOffset(depth);
    Require(function == "ReplaceIndex", "doppio has no descriptor {}", Quoted(function));
    Descriptor inner = Parse(depth);
    bool is_ivector = TakeArgument() == "t" && TakeArgument() == "0";
    for (const DescriptorTerm& term : Only(inner))
      is_ivector = is_ivector && term.node == kIvectorInput;
    Require(is_ivector, "doppio has ReplaceIndex only as in ReplaceIndex(ivector, t, 0)");
    return inner;
  }

  static std::vector<DescriptorTerm>& Only(Descriptor& descriptor) {
    Require(descriptor.size() == 1, "an Append must be the outermost function of a descriptor");
    return descriptor.front();
  }

  Descriptor ParseAppend(int depth) {
    Descriptor parts;
    do {
      std::ranges::move(Parse(depth), std::back_inserter(parts));
    } while (Accept(','));
    return parts;
  }

  Descriptor ParseSum(int depth) {
    Descriptor sum(1);
    do {
      Descriptor next = Parse(depth);
      std::ranges::move(Only(next), std::back_inserter(sum.front()));
    } while (Accept(','));
    return sum;
  }

  Descriptor ParseScale(int depth) {
    const auto scale = ParseNumber<float>(TakeWord());
    Expect(',');
    Descriptor inner = Parse(depth);
    for (DescriptorTerm& term : Only(inner)) term.scale *= scale;
    return inner;
  }

  Descriptor ParseOffset(int depth) {
    constexpr int kFarthest = 1'000'000;  // keeps the sums of offsets within an int
    Descriptor inner = Parse(depth);
    const int offset = ParseNumber<int>(TakeArgument());
    Require(offset >= -kFarthest && offset <= kFarthest, "the offset {} is beyond {}", offset,
            kFarthest);
    for (DescriptorTerm& term : Only(inner)) term.offset += term.node == kIvectorInput ? 0 : offset;
    return inner;
  }

  std::string_view rest_;
};

}  // namespace

Descriptor ParseDescriptor(std::string_view text) { return Parser(text).ParseAll(); }

}  // namespace doppio
