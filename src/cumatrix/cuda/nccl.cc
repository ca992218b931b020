// NCCL, loaded when several ranks need it.
#include "cumatrix/runtime/gpu-link.h"

#if __has_include(<nccl.h>)
#include <nccl.h>

#include "base/load-function.h"
#include "cumatrix/cuda/cuda-library.h"
#include "cumatrix/cuda/cuda-stream.h"

namespace doppio {
namespace {

void* Library() {
  static void* const library = OpenCudaLibrary("libnccl.so.2");
  return library;
}

template <typename Function>
Function* Load(const char* name) {
  return LoadFunction<Function>(Library(), "NCCL", name);
}

void Check(ncclResult_t result, std::string_view doing) {
  if (result == ncclSuccess) return;
  Fail("NCCL failed while {}: {}. NCCL_DEBUG=WARN says more", doing,
       Load<decltype(ncclGetErrorString)>("ncclGetErrorString")(result));
}

// The communicator is left to the end of the process: destroying it would wait for every graph
// that uses it to go, and the device keeps those.
class Nccl final : public GpuLink {
 public:
  explicit Nccl(Ranks& ranks) {
    ncclUniqueId id{};
    if (ranks.is_first())
      Check(Load<decltype(ncclGetUniqueId)>("ncclGetUniqueId")(&id), "starting");
    std::string bytes(id.internal, sizeof(id.internal));
    ranks.Broadcast(bytes);
    bytes.copy(id.internal, sizeof(id.internal));
    Check(Load<decltype(ncclCommInitRank)>("ncclCommInitRank")(&communicator_, ranks.size(), id,
                                                               ranks.rank()),
          "connecting the ranks");
  }

  void Sum(VectorView values, CudaStream& stream) override {
    static auto* const all_reduce = Load<decltype(ncclAllReduce)>("ncclAllReduce");
    stream.RunForeign([&] {
      Check(all_reduce(values.data(), values.data(), values.size(), ncclFloat, ncclSum,
                       communicator_, stream.handle()),
            "adding up");
    });
  }

 private:
  ncclComm_t communicator_ = nullptr;
};

}  // namespace

bool GpuLink::HasNccl() { return Library() != nullptr; }

std::unique_ptr<GpuLink> GpuLink::OpenNccl(Ranks& ranks) { return std::make_unique<Nccl>(ranks); }

}  // namespace doppio

#else

bool doppio::GpuLink::HasNccl() { return false; }

std::unique_ptr<doppio::GpuLink> doppio::GpuLink::OpenNccl(Ranks& /*ranks*/) { return nullptr; }

#endif
