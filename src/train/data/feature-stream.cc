#include "train/data/feature-stream.h"

#include <filesystem>
#include <utility>

#include "base/checksum.h"

namespace doppio {
namespace {

// With `p` an entry may vanish, and with it the turns; `bg` loads what would be skipped.
bool CanBeShared(const std::string& rspecifier) {
  const ReadSpecifier specifier = ParseReadSpecifier(rspecifier);
  std::error_code ignored;
  return specifier.is_script && !specifier.permissive && !specifier.background &&
         CanReadTwice(specifier.rxfilename) &&
         std::filesystem::is_regular_file(specifier.rxfilename, ignored);
}

}  // namespace

FeatureStream::FeatureStream(const std::string& rspecifier, const FeatureCheck& check, int threads,
                             DataShare share)
    : check_(check) {
  Require(share.count == 1 || !ParseReadSpecifier(rspecifier).permissive,
          "{}: with the flag 'p', the ranks could not agree on their shares", rspecifier);
  if (!CanBeShared(rspecifier)) threads = 1;
  const int stride = threads * share.count;
  for (int i = 0; i < threads; ++i) tables_.emplace_back(rspecifier);
  orders_.resize(threads);
  for (int i = 0; i < threads; ++i) {
    readers_.emplace_back(
        [this, i, skipped = share.first + i * share.count, stride]() mutable {
          return Read(i, std::exchange(skipped, stride - 1));
        },
        [](const Entry& entry) { return entry.features.rows(); });
  }
}

std::optional<FeatureStream::Entry> FeatureStream::Next() {
  std::optional<Entry> entry = readers_[turn_].Take();
  if (entry) turn_ = (turn_ + 1) % readers_.size();
  return entry;
}

void FeatureStream::Cancel() {
  for (SequentialReader<Matrix>& table : tables_) table.Cancel();
}

std::optional<FeatureStream::Entry> FeatureStream::Read(int thread, int skipped) {
  SequentialReader<Matrix>& table = tables_[thread];
  const auto note = [&](const std::string& key) {
    if (!key.empty()) orders_[thread] = Checksum(key, orders_[thread]);
  };
  for (int i = 0; i < skipped; ++i) note(table.Skip());
  std::optional<TableEntry<Matrix>> entry = table.Next();
  if (!entry) return std::nullopt;
  note(entry->key);
  if (entry->value.rows() > 0) {
    InContext(UtterancePlace(table.name(), entry->key), [&] { check_(entry->value); });
  }
  return Entry{std::move(entry->key), std::move(entry->value), table.Progress()};
}

}  // namespace doppio
