#include "cumatrix/device.h"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/process-stats.h"
#include "base/scope-exit.h"
#include "cumatrix/card/device-choice.h"
#include "cumatrix/gpu-limits.h"
#include "cumatrix/runtime/backend.h"
#include "cumatrix/runtime/op-timer.h"
#include "cumatrix/runtime/recorded-step.h"
#include "profile/kernel-facts.h"

namespace doppio {
namespace {

bool IsDropped(const std::shared_ptr<RecordedStep>& step) { return step.use_count() == 1; }

}  // namespace

void BufferDeleter::operator()(std::byte* data) const noexcept {
  backend->Free(memory, data);
  if (memory == Memory::kDevice) backend->allocated_bytes -= static_cast<int64_t>(bytes);
}

Device::Device(const DeviceOptions& options) {
  const ProfileMode mode = ParseProfileMode(options);
  backend_ = OpenBackend(options);
  timer_ = std::make_unique<OpTimer>(*backend_, mode);
  SwitchTo(kMainStream);
  const char* doubled = std::getenv("DOPPIO_DOUBLE_OP");
  if (doubled == nullptr || *doubled == '\0' || options.is_worker) return;
  Require(mode != ProfileMode::kOff, "DOPPIO_DOUBLE_OP needs the profile, to know the op's time");
  timer_->DoubleTimeOf(doubled);
  Note(fmt::format("DOPPIO_DOUBLE_OP doubles the time of any op called {} after its first profile.",
                   doubled));
}

Device::~Device() = default;

bool Device::HasGpu(int gpu_id) {
  return OpenGpu({.card = gpu_id < 0 ? std::nullopt : std::optional(gpu_id)}).gpu != nullptr;
}

std::string Device::name() const { return backend_->name(); }

Precision Device::precision() const { return backend_->precision(); }

ProfileMode Device::profile_mode() const { return timer_->mode(); }

GpuLimits Device::gpu_limits() const { return backend_->gpu_limits(); }

int Device::threads() const { return backend_->threads(); }

bool Device::has_fast_bf16() const { return backend_->has_fast_bf16(); }

std::string Device::pci_bus_id() const { return backend_->pci_bus_id(); }

Recording Device::Record(std::function<void()> body, bool in_lockstep) {
  if (!backend_->is_asynchronous()) {
    return Recording([body = std::move(body)](int times) {
      for (int i = 0; i < times; ++i) body();
    });
  }
  // A recording that the caller has dropped stays until its replays are in the profile.
  if (std::ranges::any_of(recordings_, IsDropped)) SettleRecordings(/*only_dropped=*/true);
  auto step = std::make_shared<RecordedStep>(*backend_, *timer_, in_lockstep,
                                             [this, body = std::move(body)] {
                                               is_capturing_ = true;
                                               const ScopeExit leave([&] {
                                                 is_capturing_ = false;
                                                 forks_ = 0;
                                               });
                                               body();
                                               Join();
                                             });
  recordings_.push_back(step);
  return Recording([step](int times) { step->Replay(times); });
}

void Device::Beside(const std::function<void()>& body) {
  if (!is_capturing_ || stream_ != kMainStream) return body();
  const int side = 1 + forks_++ % (kStreamCount - 1);
  Order(kMainStream, side);
  SwitchTo(side);
  const NvtxRange range("beside", std::to_string(side));
  const ScopeExit back([&] { SwitchTo(kMainStream); });
  body();
}

void Device::Join() {
  if (stream_ != kMainStream) return;
  const int used = std::min(std::exchange(forks_, 0), kStreamCount - 1);
  if (used == 0) return;
  const NvtxRange range("join");
  for (int side = 1; side <= used; ++side) Order(side, kMainStream);
}

void Device::Ahead(const std::function<void()>& early, const std::function<void()>& then) {
  if (!backend_->is_asynchronous() || is_capturing_) {
    early();
    return then();
  }
  constexpr int kSide = 1;
  {
    SwitchTo(kSide);
    const ScopeExit back([&] { SwitchTo(kMainStream); });
    early();
  }
  Order(kSide, kMainStream);
  then();
  Order(kMainStream, kSide);
}

void Device::WaitForData(const std::function<void()>& body) { WaitForHost(kDataWaitRow, body); }

void Device::WaitForHost(std::string_view name, const std::function<void()>& body) {
  BeginOp(name, {});
  const NvtxRange range(name);
  is_waiting_ = true;
  const ScopeExit leave([&] { is_waiting_ = false; });
  body();
  EndOp();
}

void Device::PauseFor(std::string_view name, const std::function<void()>& body) {
  Synchronize();
  BeginOp(name, {});
  const NvtxRange range(name);
  WithoutProfile(body);
  EndOp();
}

void Device::Synchronize() { backend_->Synchronize(); }

void Device::SettleRecordings(bool only_dropped) {
  Synchronize();
  for (const auto& step : recordings_) {
    if (!only_dropped || IsDropped(step)) step->Settle();
  }
  std::erase_if(recordings_, IsDropped);
}

Profile Device::TakeProfile() {
  const NvtxRange range("closing a profile");
  SettleRecordings(/*only_dropped=*/false);
  return timer_->Close();
}

Report Device::TakeReport(std::string title) {
  const NvtxRange range("report", title);
  Profile profile = TakeProfile();
  timer_->NameLastProfile(title, profile.wall_s);
  return {.title = std::move(title),
          .device = name(),
          .precision = std::string(ToString(precision())),
          .notes = notes_,
          .peak_device_bytes = peak_bytes_,
          .peak_host_bytes = PeakResidentBytes(),
          .profile = std::move(profile)};
}

void Device::WithoutProfile(const std::function<void()>& body) {
  const ScopeExit restore([this, mode = timer_->mode(), peak_bytes = peak_bytes_] {
    timer_->set_mode(mode);
    peak_bytes_ = std::max(peak_bytes, backend_->allocated_bytes);
  });
  timer_->set_mode(ProfileMode::kOff);
  body();
}

void Device::StartTimeline() { timer_->StartTimeline(); }

Timeline* Device::timeline() const { return timer_->timeline(); }

void Device::WatchKernels() { timer_->WatchKernels(); }

std::vector<KernelOfOp> Device::TakeKernels() { return timer_->TakeKernels(); }

double Device::MeasureAwayShare() { return backend_->MeasureAwayShare(); }

void Device::Note(const std::string& sentence) {
  if (std::ranges::find(notes_, sentence) == notes_.end()) notes_.push_back(sentence);
}

Buffer Device::Allocate(Memory memory, size_t bytes) {
  if (bytes == 0) return nullptr;
  Buffer buffer(static_cast<std::byte*>(backend_->Allocate(memory, bytes)),
                {backend_, memory, bytes});
  if (memory == Memory::kDevice) {
    backend_->allocated_bytes += static_cast<int64_t>(bytes);
    peak_bytes_ = std::max(peak_bytes_, backend_->allocated_bytes);
  }
  return buffer;
}

void Device::BeginOp(std::string_view name, OpCost cost) {
  Require(!is_waiting_, "{} can't run inside WaitForData() or WaitForHost()", name);
  timer_->Begin(name, cost, stream_);
}

void Device::EndOp() { timer_->End(stream_); }

void Device::SwitchTo(int stream) {
  stream_ = stream;
  cuda_stream_ = backend_->cuda_stream(stream);
}

void Device::Order(int signaller, int waiter) {
  backend_->Order(signaller, waiter);
  timer_->NoteOrder(signaller, waiter);
}

InLayer::InLayer(Device& device, std::string_view layer, Phase phase)
    : timer_(*device.timer_),
      place_before_(timer_.ledger().GoTo(layer, phase)),
      range_(layer, ToString(phase)) {}

InLayer::~InLayer() { timer_.ledger().GoBackTo(place_before_); }

Fence::Fence(Device& device) : event_(device.backend_->NewEvent()) {}

Fence::~Fence() = default;

void Fence::Set() { event_->Record(kMainStream); }

void Fence::Wait() const { event_->Wait(); }

}  // namespace doppio
