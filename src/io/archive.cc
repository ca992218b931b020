#include "io/archive.h"

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace doppio {

ArchiveReader::ArchiveReader(const ReadSpecifier& specifier, untyped::Decoder decode,
                             const std::atomic<bool>* cancelled)
    : input_(specifier.rxfilename, cancelled),
      decode_(decode),
      permissive_(specifier.permissive),
      cancelled_(cancelled) {}

std::optional<untyped::Entry> ArchiveReader::Next() {
  if (ended_) return std::nullopt;
  untyped::Entry entry;
  int64_t offset = 0;
  try {
    entry.key = ReadKey();
    offset = input_.position();
    if (!entry.key.empty()) entry.value = decode_(input_, "");
  } catch (const Error& error) {
    if (!permissive_ || *cancelled_) throw Error(Describe(error, entry.key));
    Warn("{}; taking this for the end, as the flag 'p' allows", Describe(error, entry.key));
  }
  ended_ = entry.value == nullptr;
  if (ended_) return std::nullopt;
  Remember(entry.key, offset);
  return entry;
}

std::string ArchiveReader::ReadKey() {
  // Files that were joined with cat may each bring a byte order mark.
  input_.SkipWhiteSpace();
  input_.SkipByteOrderMark();
  input_.SkipWhiteSpace();
  RejectWrapped(input_);
  if (input_.Peek() == Input::kEnd) return "";

  std::string key;
  while (input_.Peek() > ' ' && key.size() <= KeyIndex::kLongestKey)
    key += static_cast<char>(input_.Get());
  CheckKeyLength(key);
  const int after = input_.Peek();
  if (after != Input::kEnd && !IsSpace(after)) {
    const std::string found = key + std::string(input_.Lookahead(1).substr(0, 16));
    Fail("expected a key but found {}{}", Quoted(found),
         found.starts_with(std::string_view("\0B", 2)) ? "; a single object takes no 'ark:'" : "");
  }
  // A line break is left, since it is all there is of an empty list in text.
  if (after == ' ' || after == '\t') input_.Skip(1);
  if (input_.Peek() == Input::kEnd) {
    Fail("the data are cut short: expected an object after {} but found 0 bytes", Quoted(key));
  }
  return key;
}

void ArchiveReader::Remember(const std::string& key, int64_t offset) {
  if (const std::optional<size_t> first = keys_.Add(key)) {
    throw BadEntry(
        fmt::format("{}: the key {} occurs twice, in entry {} (offset {}) and entry {} (offset {})",
                    input_.name(), key, *first + 1, offsets_[*first], keys_.size() + 1, offset));
  }
  offsets_.push_back(offset);
  last_key_ = key;
}

std::string ArchiveReader::Describe(const Error& error, const std::string& key) {
  std::string place = input_.name();
  if (!key.empty()) {
    place += ", utterance " + key;
  } else if (!last_key_.empty()) {
    place += ", after utterance " + last_key_;
  }
  const bool is_script = offsets_.empty() && input_.name().ends_with(".scp");
  return input_.Diagnose(place, error) +
         (is_script ? "; a script needs 'scp:' and not 'ark:'" : "");
}

untyped::Value ArchiveReader::Reread(const std::string& key) {
  const int64_t frontier = input_.position();
  try {
    input_.Seek(offsets_.at(keys_.Find(key).value_or(offsets_.size())));
    untyped::Value value = decode_(input_, "");
    input_.Seek(frontier);
    return value;
  } catch (const Error& error) {
    throw Error(Describe(error, key));
  }
}

}  // namespace doppio
