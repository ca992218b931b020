#include "train/checkpoint/checkpoint-folder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <chrono>
#include <thread>

#include "base/log.h"
#include "base/text.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kStem = "checkpoint-";

std::optional<int64_t> NumberIn(std::string_view name) {
  if (!name.starts_with(kStem)) return std::nullopt;
  const std::string_view digits = name.substr(kStem.size());
  const bool is_ours = !digits.empty() && digits.size() < 18 && digits[0] != '0' &&
                       digits.find_first_not_of("0123456789") == std::string_view::npos;
  return is_ours ? std::optional(ParseNumber<int64_t>(digits)) : std::nullopt;
}

}  // namespace

CheckpointFolder::CheckpointFolder(const std::string& path) : path_(fs::path(".") / path) {
  std::error_code error;
  fs::create_directories(path_, error);
  Require(!error, "can't make the folder {} for checkpoints: {}", path, error.message());
  folder_ = Descriptor(open(path_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  Require(folder_.is_open(), "can't open {}: {}", path, LastSystemError());
  Lock();
  for (const fs::directory_entry& entry : fs::directory_iterator(path_)) {
    if (const auto number = NumberIn(entry.path().filename().string())) numbers_.insert(*number);
  }
  CheckWritable(PathOf(0));
}

// A run that was just killed may take a moment to go. Some file systems have no locks.
void CheckpointFolder::Lock() {
  using namespace std::chrono_literals;
  const auto deadline = std::chrono::steady_clock::now() + 3s;
  while (flock(folder_.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    Require(std::chrono::steady_clock::now() < deadline,
            "another run is using the checkpoints in {}", path_.string());
    std::this_thread::sleep_for(20ms);
  }
}

std::optional<SavedState> CheckpointFolder::ReadNewest() {
  for (const int64_t number : numbers_) {
    Input input(PathOf(number));
    try {
      SavedState state = ReadState(input);
      current_ = number;
      return state;
    } catch (const NewerFormat& error) {
      Fail("{}: {}; if it is only damaged, remove it", input.name(), error.what());
    } catch (const Error& error) {
      Warn("{} is damaged, and is passed over: {}", input.name(), error.what());
    }
  }
  Require(numbers_.empty(), "all checkpoints in {} are damaged; remove them to start afresh",
          path_.string());
  return std::nullopt;
}

void CheckpointFolder::Write(const SavedState& state) {
  const int64_t number = numbers_.empty() ? 1 : *numbers_.begin() + 1;
  Output output(PathOf(number));
  WriteState(output, state);
  output.Close();
  fsync(folder_.number());  // the new name must outlast a power cut before an old one goes
  std::erase_if(numbers_,
                [&](int64_t old) { return old != current_ && unlink(PathOf(old).c_str()) == 0; });
  numbers_.insert(current_ = number);
}

std::string CheckpointFolder::PathOf(int64_t number) const {
  return path_ / fmt::format("{}{}", kStem, number);
}

}  // namespace doppio
