#include "cumatrix/cpu/threads.h"

#include <atomic>

namespace doppio {
namespace {

std::atomic<int> cpu_threads = 1;

}  // namespace

int CpuThreads() { return cpu_threads; }

void SetCpuThreads(int threads) { cpu_threads = threads; }

ThreadPool& CpuPool() {
  thread_local ThreadPool pool;
  return pool;
}

}  // namespace doppio
