// Names, and the numbers that stand for them.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace doppio {

/// Numbers names from 0, in the order in which they are first added.
class SymbolTable {
 public:
  int Add(std::string_view name) {
    const auto [entry, is_new] = ids_.emplace(name, size());
    if (is_new) names_.emplace_back(name);
    return entry->second;
  }

  std::optional<int> Find(std::string_view name) const {
    const auto entry = ids_.find(std::string(name));
    return entry == ids_.end() ? std::nullopt : std::optional(entry->second);
  }

  int size() const { return static_cast<int>(names_.size()); }
  const std::string& operator[](int id) const { return names_[id]; }
  const std::vector<std::string>& names() const { return names_; }

 private:
  std::vector<std::string> names_;
  std::unordered_map<std::string, int> ids_;
};

}  // namespace doppio
