#pragma once

#include <condition_variable>
#include <exception>
#include <functional>
#include <mutex>
#include <thread>
#include <utility>

namespace doppio {

/// A thread that works ahead of its owner, and the lock that the two share. Make it the owner's
/// last member, so that the thread starts after the others are made, and ends before they go.
class Producer {
 public:
  /// `cancel` makes a `body` that waits for input return.
  Producer(std::function<void()> body, std::function<void()> cancel)
      : cancel_(std::move(cancel)), thread_([this, body = std::move(body)] { Run(body); }) {}

  ~Producer() {
    {
      const std::scoped_lock lock(mutex);
      must_stop = true;
      if (!has_ended) cancel_();
    }
    changed.notify_all();
    thread_.join();
  }

  std::mutex mutex;  // guards the rest, and whatever the body hands over
  std::condition_variable changed;
  bool must_stop = false;  // for the body to heed whenever it waits
  bool has_ended = false;
  std::exception_ptr error;  // that ended it

 private:
  void Run(const std::function<void()>& body) {
    std::exception_ptr thrown;
    try {
      body();
    } catch (...) {
      thrown = std::current_exception();
    }
    const std::scoped_lock lock(mutex);
    error = thrown;
    has_ended = true;
    changed.notify_all();
  }

  std::function<void()> cancel_;
  std::thread thread_;
};

}  // namespace doppio
