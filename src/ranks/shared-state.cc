#include "ranks/shared-state.h"

#include "base/checksum.h"

namespace doppio {
namespace {

std::string PrefixOf(size_t rank) { return fmt::format("rank/{}/", rank); }

std::string FingerprintOf(const SavedState::mapped_type& value) {
  const auto* matrix = std::get_if<Matrix>(&value);
  if (matrix == nullptr) return std::to_string(Checksum(std::get<std::string>(value)));
  return std::to_string(Checksum(BytesOf(matrix->values()), matrix->rows()));
}

SavedState Broadcast(Ranks& ranks, const SavedState& state) {
  std::string bytes = ToBytes(state);
  ranks.Broadcast(bytes);
  return FromBytes(bytes);
}

}  // namespace

SavedState GatherState(Ranks& ranks, SavedState own) {
  if (ranks.size() == 1) return own;
  SavedState prints;
  if (ranks.is_first()) {
    for (const auto& [name, value] : own) prints[name] = FingerprintOf(value);
  }
  prints = Broadcast(ranks, prints);
  if (!ranks.is_first()) {
    std::erase_if(own, [&](const auto& entry) {
      const auto first = prints.find(entry.first);
      return first != prints.end() &&
             std::get<std::string>(first->second) == FingerprintOf(entry.second);
    });
    ranks.Gather(ToBytes(own));
    return {};
  }
  std::vector<std::string> parts = ranks.Gather("");
  for (size_t rank = 1; rank < parts.size(); ++rank) {
    for (auto& [name, value] : FromBytes(std::exchange(parts[rank], {})))
      own[PrefixOf(rank) + name] = std::move(value);
  }
  return own;
}

SavedState ScatterState(Ranks& ranks, SavedState whole) {
  if (ranks.size() == 1) return whole;
  std::vector<std::string> parts;
  for (int rank = 0; rank < ranks.size(); ++rank) {
    const std::string prefix = PrefixOf(rank);
    SavedState part;
    for (auto entry = whole.lower_bound(prefix);
         entry != whole.end() && entry->first.starts_with(prefix); entry = whole.erase(entry)) {
      part[entry->first.substr(prefix.size())] = std::move(entry->second);
    }
    parts.push_back(ToBytes(part));
  }
  SavedState own = FromBytes(ranks.Scatter(std::move(parts)));
  own.merge(Broadcast(ranks, whole));
  return own;
}

std::string ToBytes(const SavedState& state) {
  std::string bytes;
  Output output(&bytes);
  WriteState(output, state);
  output.Close();
  return bytes;
}

SavedState FromBytes(std::string_view bytes) {
  Input input(std::vector<char>(bytes.begin(), bytes.end()));
  return ReadState(input);
}

}  // namespace doppio
