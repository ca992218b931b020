#pragma once

#include <map>
#include <vector>

namespace doppio {

/// For each list, the index of the first that equals it.
inline std::vector<int> FirstEquals(const std::vector<std::vector<int>>& lists) {
  std::map<std::vector<int>, int> first_with;
  std::vector<int> firsts(lists.size());
  for (int i = 0; i < std::ssize(lists); ++i)
    firsts[i] = first_with.emplace(lists[i], i).first->second;
  return firsts;
}

}  // namespace doppio
