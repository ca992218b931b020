// Public header. Names a stretch of the host's work for Nsight and other NVTX tools.
#pragma once

#include <string_view>

namespace doppio {

/// The range lasts as long as this does. Unless a tool is attached, it costs the test of a flag.
class NvtxRange {
 public:
  /// The range is called "<name>, <detail>" if there is a detail.
  explicit NvtxRange(std::string_view name, std::string_view detail = {}) {
    if (kIsWatched) Push(name, detail);
  }
  ~NvtxRange() {
    if (kIsWatched) Pop();
  }
  NvtxRange(const NvtxRange&) = delete;
  NvtxRange& operator=(const NvtxRange&) = delete;

 private:
  static void Push(std::string_view name, std::string_view detail);
  static void Pop();

  static const bool kIsWatched;
};

}  // namespace doppio
