#include <deque>
#include <map>

#include "base/error.h"
#include "io/archive.h"
#include "io/script.h"
#include "io/table-reader.h"

namespace doppio::untyped {
namespace {

void RequireSorted(std::string_view table, std::string_view previous, std::string_view key) {
  Require(previous <= key,
          "{}: the flag 's' promises sorted keys, but {} comes after {}; remove 's' and 'cs', or "
          "sort the table as 'LC_ALL=C sort' does",
          table, key, previous);
}

// Holds on to the last value found, which keeps it valid for the caller and answers a run of
// lookups of one key, such as a speaker's.
class CachingReader : public RandomAccessReader {
 public:
  Value Find(const std::string& key, bool keep) final {
    if (!last_value_ || key != last_key_) {
      last_value_ = Load(key);
      last_key_ = key;
    }
    if (keep) return last_value_;
    Forget(key);
    return std::move(last_value_);
  }

  void Cancel() final { cancelled_ = true; }

 protected:
  virtual Value Load(const std::string& key) = 0;
  /// Drops any copy of the value that Load() has kept.
  virtual void Forget(const std::string& /*key*/) {}

  const std::string& last_key() const { return last_key_; }
  const std::atomic<bool>* cancelled() const { return &cancelled_; }

 private:
  std::atomic<bool> cancelled_ = false;
  std::string last_key_;
  Value last_value_;
};

// Reads all the lines at once, and each object when it is asked for.
class ScriptLookup final : public CachingReader {
 public:
  ScriptLookup(const ReadSpecifier& specifier, Decoder decode)
      : script_(specifier.rxfilename), loader_(name(), decode, specifier.permissive, cancelled()) {
    std::string previous;
    while (std::optional<ScriptLine> line = script_.NextInput()) {
      if (specifier.sorted) RequireSorted(name(), previous, line->key);
      previous = line->key;
      locations_.insert(locations_.end(), line->location.begin(), line->location.end());
      starts_.push_back(std::ssize(locations_));
    }
  }

  const std::string& name() const override { return script_.input().name(); }

  // The script was read to its end at the start, and each object's pipe when it was loaded.
  void Close() override {}

 private:
  Value Load(const std::string& key) override {
    const std::optional<size_t> i = script_.keys().Find(key);
    if (!i) return nullptr;
    return loader_.Load({script_.LineOf(*i),
                         key,
                         {locations_.begin() + starts_[*i], locations_.begin() + starts_[*i + 1]}});
  }

  ScriptReader script_;
  ScriptLoader loader_;
  std::deque<char> locations_;  // end to end, since a string for each would take twice the memory
  std::deque<int64_t> starts_ = {0};
};

// Reads forward as far as each lookup needs. What it has passed is read again from a regular file,
// and held in memory for a pipe.
class ArchiveLookup final : public CachingReader {
 public:
  ArchiveLookup(const ReadSpecifier& specifier, Decoder decode)
      : specifier_(specifier), archive_(specifier, decode, cancelled()) {}

  const std::string& name() const override { return archive_.input().name(); }

  void Close() override {
    held_.clear();
    while (Advance()) continue;
  }

 private:
  Value Load(const std::string& key) override {
    if (specifier_.called_sorted) {
      Require(last_key() <= key,
              "{}: the flag 'cs' promises lookups in sorted order, but {} is wanted after {}; "
              "remove 'cs', or sort the other table as 'LC_ALL=C sort' does",
              name(), key, last_key());
      held_.erase(held_.begin(), held_.lower_bound(key));
    }
    Value value = archive_.HasPassed(key) ? Recall(key) : Search(key);
    if (specifier_.once) Forget(key);
    return value;
  }

  void Forget(const std::string& key) override { held_.erase(key); }

  Value Recall(const std::string& key) {
    if (archive_.can_reread()) return archive_.Reread(key);
    const auto held = held_.find(key);
    Require(held != held_.end(), "{}: utterance {} is wanted again after it was let go{}", name(),
            key, specifier_.once ? "; remove the flag 'o'" : "");
    return held->second;
  }

  Value Search(const std::string& key) {
    while (!specifier_.sorted || furthest_key_ < key) {
      const std::optional<Entry> entry = Advance();
      if (!entry) break;
      const bool may_be_wanted = !specifier_.called_sorted || entry->key >= key;
      if (may_be_wanted && !archive_.can_reread()) held_.emplace(entry->key, entry->value);
      if (entry->key == key) return entry->value;
    }
    return nullptr;
  }

  std::optional<Entry> Advance() {
    std::optional<Entry> entry = archive_.Next();
    if (entry && specifier_.sorted) {
      RequireSorted(name(), furthest_key_, entry->key);
      furthest_key_ = entry->key;
    }
    return entry;
  }

  ReadSpecifier specifier_;
  ArchiveReader archive_;
  std::map<std::string, Value> held_;
  std::string furthest_key_;  // of a sorted archive
};

}  // namespace

std::unique_ptr<RandomAccessReader> RandomAccessReader::Open(std::string_view rspecifier,
                                                             Decoder decode) {
  const ReadSpecifier specifier = ParseReadSpecifier(rspecifier);
  if (specifier.is_script) return std::make_unique<ScriptLookup>(specifier, decode);
  return std::make_unique<ArchiveLookup>(specifier, decode);
}

}  // namespace doppio::untyped
