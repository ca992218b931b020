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
                             DataShare share, FeatureCache* cache)
    : rspecifier_(rspecifier),
      cache_(cache),
      cached_(cache != nullptr ? cache->Find(rspecifier) : nullptr),
      room_(cache != nullptr ? cache->RoomFor(rspecifier) : 0),
      check_(check) {
  if (cached_ != nullptr) return;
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
        [](const Entry& entry) { return entry.features->rows(); });
  }
}

std::optional<FeatureStream::Entry> FeatureStream::Next() {
  if (cached_ != nullptr) {
    if (next_cached_ == cached_->entries.size()) return std::nullopt;
    return cached_->entries[next_cached_++];
  }
  std::optional<Entry> entry = readers_[turn_].Take();
  if (entry) turn_ = (turn_ + 1) % readers_.size();
  if (room_ > 0) Record(entry);
  return entry;
}

void FeatureStream::Record(const std::optional<Entry>& entry) {
  if (!entry) {
    room_ = 0;
    recording_.name = name();
    recording_.order = order();
    return cache_->Keep(rspecifier_, std::move(recording_));
  }
  constexpr size_t kBookkeeping = 200;  // bytes
  recording_.bytes +=
      static_cast<double>(entry->features->view().bytes() + entry->key.size() + kBookkeeping);
  recording_.entries.push_back(*entry);
  if (recording_.bytes <= room_) return;
  room_ = 0;
  recording_ = {};
  cache_->Refuse(rspecifier_);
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
  return Entry{std::move(entry->key), std::make_shared<Matrix>(std::move(entry->value)),
               table.Progress()};
}

}  // namespace doppio
