#include <condition_variable>
#include <deque>
#include <exception>
#include <mutex>
#include <thread>

#include "io/archive.h"
#include "io/declared-outputs.h"
#include "io/script.h"
#include "io/table-reader.h"

namespace doppio::untyped {
namespace {

// A script's objects, in the order of its lines.
class ScriptEntries {
 public:
  ScriptEntries(const ReadSpecifier& specifier, Decoder decode, const std::atomic<bool>* cancelled)
      : lines_(specifier.rxfilename, cancelled),
        loader_(lines_.input().name(), decode, specifier.permissive, cancelled) {
    if (!HasScatteredOutput() || !CanReadTwice(specifier.rxfilename)) return;
    for (ScriptReader ahead(specifier.rxfilename); ahead.NextInput();) continue;
  }

  const Input& input() const { return lines_.input(); }

  std::optional<Entry> Next() {
    while (std::optional<ScriptLine> line = lines_.NextInput()) {
      if (Value value = loader_.Load(*line)) return Entry{std::move(line->key), std::move(value)};
    }
    return std::nullopt;
  }

  std::string Skip() { return lines_.Next().value_or(ScriptLine{}).key; }

 private:
  ScriptReader lines_;
  ScriptLoader loader_;
};

// Reads from an ArchiveReader or from ScriptEntries, on the caller's thread.
template <typename Entries>
class DirectReader final : public SequentialReader {
 public:
  DirectReader(const ReadSpecifier& specifier, Decoder decode)
      : entries_(std::make_unique<Entries>(specifier, decode, &cancelled_)),
        name_(entries_->input().name()),
        size_(entries_->input().size()) {}

  const std::string& name() const override { return name_; }

  std::optional<Entry> Next() override {
    if (!entries_) return std::nullopt;
    std::optional<Entry> entry = entries_->Next();
    position_ = entries_->input().position();
    if (!entry) Close();
    return entry;
  }

  std::string Skip() override {
    if constexpr (requires { entries_->Skip(); }) {
      return entries_ ? entries_->Skip() : "";
    } else {
      return SequentialReader::Skip();
    }
  }

  std::optional<double> Progress() const override {
    if (!size_) return std::nullopt;
    return position_ >= *size_ ? 1 : static_cast<double>(position_) / *size_;
  }

  void Cancel() override { cancelled_ = true; }
  void Close() override { entries_.reset(); }

 private:
  std::atomic<bool> cancelled_ = false;
  std::unique_ptr<Entries> entries_;  // null once closed
  std::string name_;
  std::optional<int64_t> size_;
  int64_t position_ = 0;
};

// The flag `bg`: runs another reader a few entries ahead, on a thread of its own. An error reaches
// the caller after the entries that came before it.
class BackgroundReader final : public SequentialReader {
 public:
  explicit BackgroundReader(std::unique_ptr<SequentialReader> table)
      : table_(std::move(table)), progress_(table_->Progress()), thread_([this] { ReadAhead(); }) {}

  ~BackgroundReader() override { Close(); }

  const std::string& name() const override { return table_->name(); }

  std::optional<Entry> Next() override {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !queue_.empty(); });
    if (closed_) return std::nullopt;
    Result& next = queue_.front();
    progress_ = next.progress;
    // The last result stays in the queue, and answers any further call.
    Result result = next.is_last ? next : std::move(next);
    if (!result.is_last) queue_.pop_front();
    changed_.notify_all();
    if (result.error) std::rethrow_exception(result.error);
    return std::move(result.entry);
  }

  std::optional<double> Progress() const override { return progress_; }

  void Cancel() override { table_->Cancel(); }

  void Close() override {
    {
      const std::scoped_lock lock(mutex_);
      closed_ = true;
    }
    changed_.notify_all();
    table_->Cancel();
    if (thread_.joinable()) thread_.join();
    table_->Close();
  }

 private:
  static constexpr size_t kEntriesAhead = 4;

  struct Result {
    std::optional<Entry> entry;
    std::optional<double> progress;
    std::exception_ptr error;
    bool is_last = true;
  };

  void ReadAhead() {
    for (bool more = true; more;) {
      Result result;
      try {
        result.entry = table_->Next();
        result.is_last = !result.entry;
      } catch (const BadEntry&) {
        result.error = std::current_exception();
        result.is_last = false;
      } catch (...) {
        result.error = std::current_exception();
      }
      result.progress = table_->Progress();

      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return closed_ || queue_.size() < kEntriesAhead; });
      more = !result.is_last && !closed_;
      queue_.push_back(std::move(result));
      changed_.notify_all();
    }
  }

  std::unique_ptr<SequentialReader> table_;
  std::optional<double> progress_;  // as of the last entry handed out
  std::mutex mutex_;                // guards queue_ and closed_
  std::condition_variable changed_;
  std::deque<Result> queue_;
  bool closed_ = false;
  std::thread thread_;  // last, since it uses all the others
};

}  // namespace

std::unique_ptr<SequentialReader> SequentialReader::Open(std::string_view rspecifier,
                                                         Decoder decode) {
  // `s`, `cs` and `o` are promises about lookups, and there are none here.
  const ReadSpecifier specifier = ParseReadSpecifier(rspecifier);
  std::unique_ptr<SequentialReader> table;
  if (specifier.is_script) {
    table = std::make_unique<DirectReader<ScriptEntries>>(specifier, decode);
  } else {
    table = std::make_unique<DirectReader<ArchiveReader>>(specifier, decode);
  }
  if (specifier.background) return std::make_unique<BackgroundReader>(std::move(table));
  return table;
}

}  // namespace doppio::untyped
