// Saving and restoring as one function, so that the two can't drift apart.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include "base/text.h"
#include "io/saved-state.h"

namespace doppio {

/// A class lists its members once, in an Exchange() such as `state("rate", rate_)`. That copies
/// them to a SavedState or from one. Restoring throws if a name is missing.
class StateExchange {
 public:
  /// The state must outlive the exchange and its parts.
  static StateExchange SavingTo(SavedState& state) { return {&state, &state, ""}; }
  static StateExchange RestoringFrom(const SavedState& state) { return {nullptr, &state, ""}; }

  bool restores() const { return to_ == nullptr; }
  /// The same exchange, with "<name>/" in front of its names.
  StateExchange Part(std::string_view name) const { return {to_, from_, Whole(name) + '/'}; }
  bool Has(std::string_view name) const { return from_->contains(Whole(name)); }

  void operator()(std::string_view name, std::string& text) const { Copy(name, text); }
  void operator()(std::string_view name, Matrix& matrix) const { Copy(name, matrix); }
  void operator()(std::string_view name, bool& flag) const;
  /// As text that reads back to the same bits.
  template <typename Number>
    requires std::is_arithmetic_v<Number>
  void operator()(std::string_view name, Number& number) const {
    std::string text = fmt::format("{}", number);
    Copy(name, text);
    if (restores()) number = InContext(Whole(name), [&] { return ParseNumber<Number>(text); });
  }

  /// Exchanges the size of a list, and calls `exchange(part, element)` for each element.
  template <typename List, typename Exchange>
  void ForEach(std::string_view name, List& list, const Exchange& exchange) const {
    list.resize(ExchangeCount(name, list.size()));
    for (size_t i = 0; i < list.size(); ++i) exchange(Part(name).Part(std::to_string(i)), list[i]);
  }

 private:
  StateExchange(SavedState* to, const SavedState* from, std::string prefix)
      : to_(to), from_(from), prefix_(std::move(prefix)) {}

  std::string Whole(std::string_view name) const { return prefix_ + std::string(name); }
  size_t ExchangeCount(std::string_view name, size_t count) const;

  template <typename Value>
  void Copy(std::string_view name, Value& value) const {
    if (!restores()) {
      to_->insert_or_assign(Whole(name), value);
      return;
    }
    const auto entry = from_->find(Whole(name));
    Require(entry != from_->end() && std::holds_alternative<Value>(entry->second), "it lacks {}",
            Whole(name));
    value = std::get<Value>(entry->second);
  }

  SavedState* to_;
  const SavedState* from_;
  std::string prefix_;
};

}  // namespace doppio
