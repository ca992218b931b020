// Chooses a card, and perhaps waits for one.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "base/log.h"
#include "cumatrix/card/card-ranking.h"
#include "cumatrix/cuda/cuda-backend.h"
#include "cumatrix/cuda/cuda-check.h"

namespace doppio {
namespace {

/// Makes the card the current one. False if it is full, or in exclusive mode and taken.
bool TryToSelect(int card, const cudaDeviceProp& properties) {
  size_t free_bytes = 0;
  size_t total_bytes = 0;
  cudaError_t status = cudaSetDevice(card);
  if (status == cudaSuccess) status = cudaMemGetInfo(&free_bytes, &total_bytes);
  cudaGetLastError();
  if (status == cudaErrorDevicesUnavailable || status == cudaErrorMemoryAllocation) return false;
  CheckCuda(status, "being selected");
  return HasRoomToStart(free_bytes, properties.integrated != 0);
}

cudaDeviceProp Describe(int card) {
  cudaDeviceProp properties{};
  CheckCuda(cudaGetDeviceProperties(&properties, card), "describing itself");
  return properties;
}

Precision ChoosePrecision(const cudaDeviceProp& properties, std::optional<Precision> asked) {
  if (properties.major >= 8) return asked.value_or(Precision::kMixed);
  Require(asked.value_or(Precision::kFp32) == Precision::kFp32,
          "the {} has tensor cores for neither tf32 nor mixed; use --precision=fp32",
          properties.name);
  return Precision::kFp32;
}

// Our own context makes a card look taken, so a later Device would otherwise move on to another.
std::atomic<int> card_in_use = -1;

std::vector<int> CardsToTry(int cards, const GpuRequest& request) {
  if (const std::optional<int> asked = request.card) {
    Require(*asked < cards, "--gpu-id is {}, but CUDA shows only {} card{}, counted from 0", *asked,
            cards, cards == 1 ? "" : "s");
    return {*asked};
  }
  if (request.local_rank >= 0 && cards > 0) return {request.local_rank % cards};
  std::vector<std::string> ids(cards);
  for (int card = 0; card < cards; ++card) ids[card] = PciBusId(card);
  std::vector<int> order = FreestFirst(ids);
  std::ranges::stable_partition(order, [](int card) { return card == card_in_use; });
  return order;
}

}  // namespace

GpuOrReason OpenGpu(const GpuRequest& request) {
  int driver = 0;
  if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0) {
    if (!HasNvidiaDevices()) return {.reason = "no NVIDIA driver is installed"};
    return {.reason =
                "the driver's libcuda.so.1 can't be loaded. Install it, or add its folder to "
                "LD_LIBRARY_PATH",
            .has_card = true};
  }
  int cards = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&cards); status != cudaSuccess) {
    return {.reason = Explain(status), .has_card = status != cudaErrorNoDevice};
  }
  const std::string taken =
      request.card ? fmt::format("GPU {} is taken", *request.card) : "every GPU is taken";
  for (bool is_first_try = true;; is_first_try = false) {
    std::string reason = taken;
    bool is_worth_waiting = false;
    for (const int card : CardsToTry(cards, request)) {
      const cudaDeviceProp properties = Describe(card);
      const Precision chosen = ChoosePrecision(properties, request.precision);
      try {
        if (!TryToSelect(card, properties)) {
          is_worth_waiting = true;
          continue;
        }
        auto gpu = MakeCudaBackend(card, properties, chosen, request);
        if (card_in_use.exchange(card) != card && cards > 1) Log("Taking GPU {}", card);
        return {.gpu = std::move(gpu)};
      } catch (const Error& error) {
        reason = error.what();
      }
    }
    if (!request.waits || !is_worth_waiting) return {.reason = reason, .has_card = cards > 0};
    if (is_first_try) Log("Waiting, because {}", taken);
    std::this_thread::sleep_for(std::chrono::seconds(5));
  }
}

}  // namespace doppio
