#include "io/table-writer.h"

#include <unordered_map>

#include "base/error.h"
#include "io/filename.h"
#include "io/object-writer.h"
#include "io/script.h"
#include "io/table-entry.h"

namespace doppio::untyped {
namespace {

// `ark:` and `ark,scp:`.
class ArchiveWriter final : public TableWriter {
 public:
  ArchiveWriter(std::string_view archive, const WriteSpecifier& specifier, Encoder encode)
      : archive_(archive),
        encode_(encode),
        binary_(specifier.binary),
        flush_(specifier.flush.value_or(archive_.is_stream())) {
    if (!specifier.script) return;
    Require(ParseWxfilename(archive).kind == Filename::Kind::kFile,
            "a script can't point into {}; 'ark,scp:' needs a file for the archive",
            archive_.name());
    Require(*specifier.script != archive, "{} can't be both the archive and its script", archive);
    holds_script_ = script_.emplace(*specifier.script).is_pipe();
  }

  void Write(std::string_view key, const void* value) override {
    CheckWord(key, "key");
    archive_.Write(key);
    archive_.Write(" ");
    const int64_t offset = archive_.position();
    encode_(archive_, value, binary_);
    if (flush_) archive_.Flush();
    if (!script_) return;
    const std::string line = fmt::format("{} {}:{}\n", key, archive_.name(), offset);
    if (holds_script_) {
      held_lines_ += line;
    } else {
      script_->Write(line);
      if (flush_) script_->Flush();
    }
  }

  void Finish() override {
    archive_.Finish();
    if (script_ && !holds_script_) script_->Finish();
  }

  void Close() override {
    Finish();
    archive_.Close();
    if (!script_) return;
    script_->Write(std::exchange(held_lines_, ""));
    script_->Close();
  }

 private:
  Output archive_;
  Encoder encode_;
  bool binary_;
  bool flush_;
  std::optional<Output> script_;
  // A program that reads the script would follow a line at once, so it gets none until the archive
  // has appeared.
  bool holds_script_ = false;
  std::string held_lines_;
};

// `scp:`, where an existing script names a file or pipe for each key.
class ScatteringWriter final : public TableWriter {
 public:
  ScatteringWriter(std::string_view script_name, const WriteSpecifier& specifier, Encoder encode)
      : encode_(encode), binary_(specifier.binary), permissive_(specifier.permissive) {
    ScriptReader script(script_name);
    name_ = script.input().name();
    while (std::optional<ScriptLine> line = script.Next()) {
      wxfilenames_.emplace(std::move(line->key), std::move(line->location));
    }
  }

  void Write(std::string_view key, const void* value) override {
    const auto listed = wxfilenames_.find(std::string(key));
    if (listed == wxfilenames_.end()) {
      Require(permissive_,
              "{} does not say where to write utterance {}; the flag 'p' drops such entries", name_,
              key);
      return;
    }
    InContext(UtterancePlace(name_, key), [&] {
      Output output(listed->second);
      encode_(output, value, binary_);
      output.Close();
    });
  }

  // Write() has closed each file.
  void Finish() override {}
  void Close() override {}

 private:
  Encoder encode_;
  bool binary_;
  bool permissive_;
  std::string name_;
  std::unordered_map<std::string, std::string> wxfilenames_;
};

}  // namespace

std::unique_ptr<TableWriter> TableWriter::Open(std::string_view wspecifier, Encoder encode) {
  const WriteSpecifier specifier = ParseWriteSpecifier(wspecifier);
  if (specifier.archive) {
    return std::make_unique<ArchiveWriter>(*specifier.archive, specifier, encode);
  }
  return std::make_unique<ScatteringWriter>(specifier.script.value_or(""), specifier, encode);
}

}  // namespace doppio::untyped
