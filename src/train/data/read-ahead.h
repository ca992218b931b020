// One stage of the input pipeline, on a thread of its own.
#pragma once

#include <condition_variable>
#include <deque>
#include <exception>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>

namespace doppio {

/// Calls `produce` until it gives nothing, and keeps the results for Take(), in order. Waking a
/// thread costs as much as reading a short utterance, so they are handed over in bundles.
template <typename T>
class ReadAhead {
 public:
  /// `frames_of` tells an item's size. Before this is destroyed, `produce` must be made to return.
  ReadAhead(std::function<std::optional<T>()> produce, std::function<int(const T&)> frames_of)
      : produce_(std::move(produce)),
        frames_of_(std::move(frames_of)),
        thread_([this] { Run(); }) {}

  ~ReadAhead() {
    {
      const std::scoped_lock lock(mutex_);
      must_stop_ = true;
    }
    changed_.notify_all();
    thread_.join();
  }

  /// Throws what `produce` threw, after the items that came before.
  std::optional<T> Take() {
    while (current_.items.empty()) {
      if (current_.error) std::rethrow_exception(current_.error);
      if (current_.is_last) return std::nullopt;
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return !bundles_.empty(); });
      current_ = std::move(bundles_.front());
      bundles_.pop_front();
      changed_.notify_all();
    }
    std::optional<T> item = std::move(current_.items.front());
    current_.items.pop_front();
    return item;
  }

 private:
  static constexpr int kBundleFrames = 8192;
  static constexpr size_t kBundles = 4;

  struct Bundle {
    std::deque<T> items;
    std::exception_ptr error;
    bool is_last = false;
  };

  Bundle Fill() {
    Bundle bundle;
    try {
      for (int64_t frames = 0; frames < kBundleFrames && !bundle.is_last;) {
        std::optional<T> item = produce_();
        bundle.is_last = !item;
        if (!item) break;
        frames += frames_of_(*item) + 1;
        bundle.items.push_back(std::move(*item));
      }
    } catch (...) {
      bundle.error = std::current_exception();
      bundle.is_last = true;
    }
    return bundle;
  }

  void Run() {
    for (bool is_last = false; !is_last;) {
      Bundle bundle = Fill();
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return must_stop_ || bundles_.size() < kBundles; });
      is_last = bundle.is_last || must_stop_;
      bundles_.push_back(std::move(bundle));
      changed_.notify_all();
    }
  }

  std::function<std::optional<T>()> produce_;
  std::function<int(const T&)> frames_of_;
  Bundle current_;  // the taker's own

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<Bundle> bundles_;
  bool must_stop_ = false;
  std::thread thread_;
};

}  // namespace doppio
