#include "base/thread-pool.h"

#include <gmock/gmock.h>
#include <pthread.h>

#include <csignal>
#include <latch>
#include <vector>

#include "support/matrices.h"

namespace doppio {
namespace {

TEST(ThreadPoolTest, RunsEachPartOnce) {
  ThreadPool pool;
  for (int job = 0; job < 2000; ++job) {
    std::vector<int> runs(1 + job % 13);
    pool.Run(static_cast<int>(runs.size()), 1 + job % 5, [&](int part) { ++runs[part]; });
    ASSERT_THAT(runs, testing::Each(1));
  }
}

TEST(ThreadPoolTest, PassesOnAnErrorAndWorksOn) {
  ThreadPool pool;
  const auto fail = [](int part) { Require(part != 2, "part {} fails", part); };
  EXPECT_THAT([&] { pool.Run(4, 4, fail); }, FailsWith("part 2 fails"));
  EXPECT_NO_THROW(pool.Run(2, 4, fail));
}

std::atomic<bool> is_held = false;

TEST(ThreadPoolTest, DoesNotWaitForAHelperThatHasNoCore) {
  ThreadPool pool;
  std::array<pthread_t, 2> threads{};
  std::latch both(2);
  pool.Run(2, 2, [&](int part) {
    threads[part] = pthread_self();
    both.arrive_and_wait();
  });
  // A signal's handler stops the helper, as the scheduler would.
  const auto old_handler = std::signal(SIGUSR1, [](int) {
    for (is_held = true; is_held;) continue;
  });
  std::this_thread::sleep_for(std::chrono::milliseconds(50));  // until it sleeps, without its lock
  pthread_kill(threads[1], SIGUSR1);
  while (!is_held) std::this_thread::yield();

  pool.Run(2, 2, [&](int part) { threads[part] = pthread_self(); });
  is_held = false;
  std::signal(SIGUSR1, old_handler);
  EXPECT_THAT(threads, testing::Each(pthread_self()));
}

}  // namespace
}  // namespace doppio
