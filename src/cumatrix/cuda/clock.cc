#include "cumatrix/cuda/clock.h"

#include <algorithm>
#include <deque>

#include "cumatrix/cuda/captured-nodes.h"

namespace doppio {
namespace {

class CudaEvent final : public Event {
 public:
  explicit CudaEvent(std::vector<CudaStream>& streams) : streams_(streams) {
    CheckCuda(cudaGetDevice(&card_), "making an event");
  }

  void Record(int stream) override {
    CheckCuda(cudaEventRecord(event_.get(), streams_[stream].handle()), "recording an event");
  }

  bool Reached() const override {
    const cudaError_t status = cudaEventQuery(event_.get());
    if (status != cudaErrorNotReady) CheckCuda(status, "running ops");
    return status == cudaSuccess;
  }

  void Wait() const override {
    CheckCuda(cudaSetDevice(card_), "being selected");  // or a new thread might open the first card
    CheckCuda(cudaEventSynchronize(event_.get()), "running ops");
  }

  double SecondsSince(const Event& earlier) const override {
    float milliseconds = 0;
    cudaEvent_t start = static_cast<const CudaEvent&>(earlier).event_.get();
    CheckCuda(cudaEventElapsedTime(&milliseconds, start, event_.get()), "reading its clock");
    return 1e-3 * milliseconds;
  }

 private:
  std::vector<CudaStream>& streams_;
  int card_ = 0;
  EventHandle event_ = MakeEventHandle(cudaEventDefault);
};

}  // namespace

class Clock::CudaStopwatch final : public Stopwatch {
 public:
  CudaStopwatch(Clock& clock, double stamp_seconds)
      : clock_(clock), stamp_seconds_(stamp_seconds) {}
  ~CudaStopwatch() override {
    for (uint64_t* page : pages_) clock_.on_card_.Give(page);
    for (uint64_t* page : fetched_) clock_.on_host_.Give(page);
  }

  void Start(int stream) override {
    ops_.push_back({.first_stamp = stamp_count_});
    uint64_t* begin = NewStamp();
    clock_.streams_[stream].StartStamping({.begin = begin, .end = NewStamp()});
    nodes_before_ = CapturedLast(clock_.streams_[stream].handle());
  }

  void Stop(int stream) override {
    CudaStream& queue = clock_.streams_[stream];
    Op& op = ops_.back();
    op.use = queue.StopStamping();
    const std::vector<CapturedNode> nodes = CapturedSince(queue.handle(), nodes_before_);
    op.parts = {nodes.empty() ? Footprint() : nodes.front().footprint};
    if (op.use.foreign_runs == 0) return;
    // One product of cuBLAS's may be several kernels, each of which waits for room.
    for (size_t i = 1; i < nodes.size(); ++i) {
      StampBetween(queue.handle(), nodes[i - 1].handle, nodes[i].handle, NewStamp());
      op.parts.push_back(nodes[i].footprint);
    }
  }

  void Fetch() override {
    for (size_t page = 0; page < pages_.size(); ++page) {
      const size_t stamps = std::min(stamp_count_ - page * kStampsInPage, kStampsInPage);
      CheckCuda(cudaMemcpyAsync(fetched_.emplace_back(clock_.on_host_.Take()), pages_[page],
                                stamps * sizeof(uint64_t), cudaMemcpyDeviceToHost,
                                clock_.streams_[kMainStream].handle()),
                "reading its clock");
    }
  }

  std::vector<StampedParts> Take() override {
    std::vector<StampedParts> stamped;
    stamped.reserve(ops_.size());
    for (const Op& op : ops_) stamped.push_back(op.use.has_work ? Read(op) : StampedParts());
    for (size_t page = 0; page < pages_.size(); ++page) {
      clock_.on_host_.Give(fetched_.front());
      fetched_.pop_front();
    }
    return stamped;
  }

 private:
  struct Op {
    size_t first_stamp;  // of its beginning; then come its end, and those between its parts
    StampUse use;
    std::vector<Footprint> parts;
  };

  uint64_t* NewStamp() {
    if (stamp_count_ % kStampsInPage == 0) pages_.push_back(clock_.on_card_.Take());
    return pages_.back() + stamp_count_++ % kStampsInPage;
  }

  /// From the oldest copy. A kernel's time includes its start, which takes as long as a stamp's
  /// kernel does: stamps from inside miss that, and two from outside hold it twice.
  StampedParts Read(const Op& op) const {
    const auto at = [&](size_t offset) {
      const size_t stamp = op.first_stamp + offset;
      return clock_.ToSeconds(fetched_[stamp / kStampsInPage][stamp % kStampsInPage]);
    };
    if (op.use.foreign_runs == 0) return {{{at(0) - stamp_seconds_, at(1)}, op.parts.front()}};
    // A fill before a kernel is over at once, and the rest is the delay of going from one to the
    // other.
    const bool has_kernel = std::ranges::max(op.parts, {}, &Footprint::blocks).blocks > 0;
    StampedParts parts;
    for (size_t i = 0; i < op.parts.size(); ++i) {
      if (has_kernel && op.parts[i].blocks == 0) continue;
      const Interval ran{at(i == 0 ? 0 : i + 1) + stamp_seconds_,
                         at(i + 1 == op.parts.size() ? 1 : i + 2)};
      parts.push_back({ran, op.parts[i], /*is_foreign=*/true});
    }
    return parts;
  }

  Clock& clock_;
  double stamp_seconds_;
  std::vector<Op> ops_;
  size_t stamp_count_ = 0;
  std::vector<uint64_t*> pages_;               // on the card
  std::deque<uint64_t*> fetched_;              // their copies on the host, the oldest first
  std::vector<cudaGraphNode_t> nodes_before_;  // the op that is being captured
};

EventHandle MakeEventHandle(unsigned flags) {
  cudaEvent_t event = nullptr;
  CheckCuda(cudaEventCreateWithFlags(&event, flags), "making an event");
  return EventHandle(event);
}

std::unique_ptr<Event> Clock::NewEvent() { return std::make_unique<CudaEvent>(streams_); }

std::unique_ptr<Stopwatch> Clock::NewStopwatch(double stamp_seconds) {
  return std::make_unique<CudaStopwatch>(*this, stamp_seconds);
}

double Clock::Now() {
  CudaStream& stream = streams_[kMainStream];
  CudaStopwatch stopwatch(*this, 0);
  stopwatch.Start(kMainStream);
  stream.RunForeign([] {});
  stopwatch.Stop(kMainStream);
  stopwatch.Fetch();
  CheckCuda(cudaStreamSynchronize(stream.handle()), "running ops");
  return stopwatch.Take().front().front().ran.end;
}

uint64_t* Clock::PagePool::Take() {
  if (spare_.empty()) Grow();
  uint64_t* page = spare_.back();
  spare_.pop_back();
  return page;
}

// By many pages, since allocating is slow and whole utterances need a graph for each length.
void Clock::PagePool::Grow() {
  constexpr size_t kPages = 64;
  constexpr size_t kBytes = kPages * kStampsInPage * sizeof(uint64_t);
  constexpr std::string_view kDoing = "allocating time stamps";
  void* block = nullptr;
  if (memory_ == Memory::kHost) {
    CheckCuda(cudaMallocHost(&block, kBytes), kDoing);
    blocks_.emplace_back(block, cudaFreeHost);
  } else {
    CheckCuda(cudaMalloc(&block, kBytes), kDoing);
    blocks_.emplace_back(block, cudaFree);
    // Not on a stream of ours, which may be capturing.
    CheckCuda(cudaMemsetAsync(block, 0, kBytes, cudaStreamPerThread), kDoing);
    CheckCuda(cudaStreamSynchronize(cudaStreamPerThread), kDoing);
  }
  for (size_t page = 0; page < kPages; ++page)
    Give(static_cast<uint64_t*>(block) + page * kStampsInPage);
}

double Clock::ToSeconds(uint64_t stamp) {
  if (epoch_ == 0) epoch_ = stamp;
  return 1e-9 * static_cast<double>(static_cast<int64_t>(stamp - epoch_));
}

}  // namespace doppio
