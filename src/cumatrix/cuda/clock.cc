#include "cumatrix/cuda/clock.h"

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
    for (const Page& page : pages_) clock_.spare_pages_.push_back(page);
  }

  void Start(int stream) override {
    const int op = static_cast<int>(uses_.size());
    if (op == std::ssize(pages_) * Page::kOps) pages_.push_back(clock_.TakePage());
    uint64_t* stamps = StampsOf(op, pages_.back().on_card);
    clock_.streams_[stream].StartStamping({.begin = stamps, .end = stamps + 1});
  }

  void Stop(int stream) override { uses_.push_back(clock_.streams_[stream].StopStamping()); }

  void Fetch() override {
    for (const Page& page : pages_) {
      CheckCuda(cudaMemcpyAsync(page.on_host, page.on_card, Page::kBytes, cudaMemcpyDeviceToHost,
                                clock_.streams_[kMainStream].handle()),
                "reading its clock");
    }
  }

  std::optional<Interval> Read(int op) const override {
    if (!uses_[op].has_work) return std::nullopt;
    const uint64_t* stamps = StampsOf(op, pages_[op / Page::kOps].on_host);
    return Interval{clock_.ToSeconds(stamps[0]) + uses_[op].foreign_runs * stamp_seconds_,
                    clock_.ToSeconds(stamps[1])};
  }

 private:
  static uint64_t* StampsOf(int op, uint64_t* page) {
    return page + ptrdiff_t{2} * (op % Page::kOps);
  }

  Clock& clock_;
  double stamp_seconds_;
  std::vector<Page> pages_;
  std::vector<StampUse> uses_;  // for each op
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
  return stopwatch.Read(0).value_or(Interval()).end;
}

Clock::Page Clock::TakePage() {
  if (spare_pages_.empty()) AllocatePages();
  const Page page = spare_pages_.back();
  spare_pages_.pop_back();
  return page;
}

// Many at once, since allocating is slow and whole utterances need a graph for each length.
void Clock::AllocatePages() {
  constexpr int kPages = 64;
  constexpr size_t kBytes = kPages * Page::kBytes;
  constexpr std::string_view kDoing = "allocating time stamps";
  void* on_card = nullptr;
  CheckCuda(cudaMalloc(&on_card, kBytes), kDoing);
  card_memory_.emplace_back(on_card);
  void* on_host = nullptr;
  CheckCuda(cudaMallocHost(&on_host, kBytes), kDoing);
  host_memory_.emplace_back(on_host);
  // Not on a stream of ours, which may be capturing.
  CheckCuda(cudaMemsetAsync(on_card, 0, kBytes, cudaStreamPerThread), kDoing);
  CheckCuda(cudaStreamSynchronize(cudaStreamPerThread), kDoing);
  for (int i = 0; i < kPages; ++i) {
    spare_pages_.push_back({static_cast<uint64_t*>(on_card) + i * Page::kStamps,
                            static_cast<uint64_t*>(on_host) + i * Page::kStamps});
  }
}

double Clock::ToSeconds(uint64_t stamp) {
  if (epoch_ == 0) epoch_ = stamp;
  return 1e-9 * static_cast<double>(static_cast<int64_t>(stamp - epoch_));
}

}  // namespace doppio
