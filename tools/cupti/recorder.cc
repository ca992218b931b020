// A library that CUDA and NVTX load into a program, through CUDA_INJECTION64_PATH and
// NVTX_INJECTION64_PATH. It writes these lines to $DOPPIO_CUPTI_RECORDS; tools/bench/cupti_check.py
// builds it and makes sense of them.
//
//   push NAME, pop                 an NVTX range of the program's
//   call ID                        a call of CUDA's, inside a range
//   node ID                        a graph got a node
//   clone ID ORIGINAL              a node was copied, as when a graph is instantiated
//   kernel CALL NODE START END     a kernel ran, in nanoseconds; NODE may be 0
//   memory CALL NODE START END     likewise, a copy or a fill
#include <cupti.h>
#include <nvtx3/nvToolsExt.h>

#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>

namespace {

thread_local int open_ranges = 0;

[[noreturn]] void Die(const char* doing, const char* reason) {
  std::fprintf(stderr, "cupti recorder: %s: %s\n", doing, reason);
  std::_Exit(1);
}

void Check(CUptiResult status, const char* doing) {
  if (status == CUPTI_SUCCESS) return;
  const char* reason = "unknown error";
  cuptiGetResultString(status, &reason);
  Die(doing, reason);
}

/// Several threads write to it, a whole line in each call.
std::FILE* Records() {
  static std::FILE* const file = [] {
    const char* path = std::getenv("DOPPIO_CUPTI_RECORDS");
    std::FILE* opened = path == nullptr ? nullptr : std::fopen(path, "we");
    if (opened == nullptr) Die("DOPPIO_CUPTI_RECORDS", "expected a file that can be written");
    return opened;
  }();
  return file;
}

int Push(const char* name) {
  std::fprintf(Records(), "push %s\n", name);
  return open_ranges++;
}

int Pop() {
  std::fputs("pop\n", Records());
  return --open_ranges;
}

uint64_t IdOf(CUgraphNode node) {
  uint64_t id = 0;
  Check(cuptiGetGraphNodeId(node, &id), "asking for a node's id");
  return id;
}

void OnCallback(void* /*user*/, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                const void* data) {
  if (domain != CUPTI_CB_DOMAIN_RESOURCE) {
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    if (open_ranges > 0 && call.callbackSite == CUPTI_API_ENTER) {
      std::fprintf(Records(), "call %" PRIu32 "\n", call.correlationId);
    }
    return;
  }
  const auto& resource = *static_cast<const CUpti_ResourceData*>(data);
  const auto& graph = *static_cast<const CUpti_GraphData*>(resource.resourceDescriptor);
  if (id == CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED) {
    std::fprintf(Records(), "node %" PRIu64 "\n", IdOf(graph.node));
  } else {
    std::fprintf(Records(), "clone %" PRIu64 " %" PRIu64 "\n", IdOf(graph.node),
                 IdOf(graph.originalNode));
  }
}

/// Later versions of these records only add fields at the end.
template <typename Record>
void WriteWork(const char* kind, const CUpti_Activity* activity) {
  const auto& work = *reinterpret_cast<const Record*>(activity);
  std::fprintf(Records(), "%s %" PRIu32 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", kind,
               work.correlationId, work.graphNodeId, work.start, work.end);
}

void GiveBuffer(uint8_t** buffer, size_t* bytes, size_t* most_records) {
  *bytes = 8 << 20;
  *buffer = static_cast<uint8_t*>(std::calloc(*bytes, 1));
  *most_records = 0;  // as many as fit
}

void TakeBuffer(CUcontext /*context*/, uint32_t /*stream*/, uint8_t* buffer, size_t /*bytes*/,
                size_t used_bytes) {
  CUpti_Activity* activity = nullptr;
  while (cuptiActivityGetNextRecord(buffer, used_bytes, &activity) == CUPTI_SUCCESS) {
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) {
      WriteWork<CUpti_ActivityKernel9>("kernel", activity);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY) {
      WriteWork<CUpti_ActivityMemcpy5>("memory", activity);
    } else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET) {
      WriteWork<CUpti_ActivityMemset4>("memory", activity);
    }
  }
  std::free(buffer);
}

void Finish() {
  cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
  std::fflush(Records());
}

}  // namespace

/// CUDA's driver calls this as it starts. Here and below, 1 means success.
extern "C" int InitializeInjection() {
  CUpti_SubscriberHandle subscriber = nullptr;
  Check(cuptiSubscribe(&subscriber, OnCallback, nullptr), "subscribing");
  for (const auto domain : {CUPTI_CB_DOMAIN_RUNTIME_API, CUPTI_CB_DOMAIN_DRIVER_API}) {
    Check(cuptiEnableDomain(1, subscriber, domain), "subscribing to calls");
  }
  for (const auto id :
       {CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED, CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED}) {
    Check(cuptiEnableCallback(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, id), "subscribing to nodes");
  }
  Check(cuptiActivityRegisterCallbacks(GiveBuffer, TakeBuffer), "offering buffers");
  // The plain kind of kernel record would make the streams take turns.
  for (const auto kind : {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL, CUPTI_ACTIVITY_KIND_MEMCPY,
                          CUPTI_ACTIVITY_KIND_MEMSET}) {
    Check(cuptiActivityEnable(kind), "asking for records");
  }
  return std::atexit(Finish) == 0 ? 1 : 0;
}

/// Each library that uses NVTX calls this once, and we fill in two of its function pointers.
extern "C" int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
  const auto* callbacks =
      static_cast<const NvtxExportTableCallbacks*>(get_table(NVTX_ETID_CALLBACKS));
  NvtxFunctionTable table = nullptr;
  unsigned size = 0;
  if (callbacks == nullptr ||
      callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size) == 0) {
    return 0;
  }
  *table[NVTX_CBID_CORE_RangePushA] = reinterpret_cast<NvtxFunctionPointer>(Push);
  *table[NVTX_CBID_CORE_RangePop] = reinterpret_cast<NvtxFunctionPointer>(Pop);
  return 1;
}
