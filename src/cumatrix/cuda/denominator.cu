// The denominator's forward-backward. The directions don't depend on each other, so each has its
// own blocks, and a block runs all frames of one or two streams with its states in shared memory.
// The arcs come from L2 in every frame, and two streams share that cost. DiffLfMmi multiplies the
// directions' results.
#include <array>
#include <bit>

#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/denominator.h"

namespace doppio {
namespace {

constexpr int kWarps = kMostThreads / kWarpSize;
static_assert(kSliceLanes == kWarpSize);

/// The caches drop it first. Without a clobber, later loads need not wait for it.
__device__ void StoreForLater(float* place, float value) {
  asm volatile("st.global.cs.f32 [%0], %1;" ::"l"(place), "f"(value));
}

/// A float for each of a block's streams.
template <int kStreams>
struct alignas(kStreams * sizeof(float)) Floats {
  float of[kStreams];

  template <typename Function>
  __device__ static Floats From(const Function& function) {
    Floats result;
#pragma unroll
    for (int i = 0; i < kStreams; ++i) result.of[i] = function(i);
    return result;
  }
  __device__ Floats operator+(Floats b) const {
    return From([&](int i) { return of[i] + b.of[i]; });
  }
  __device__ Floats operator*(Floats b) const {
    return From([&](int i) { return of[i] * b.of[i]; });
  }
  __device__ Floats operator+(float b) const {
    return From([&](int i) { return of[i] + b; });
  }
  __device__ Floats operator*(float b) const {
    return From([&](int i) { return of[i] * b; });
  }

  /// Over each group of so many neighbouring threads.
  __device__ Floats SumOfLanes(int lanes) const {
    Floats sum = *this;
    for (int away = lanes >> 1; away > 0; away >>= 1)
      sum = sum + From([&](int i) { return __shfl_xor_sync(kWholeWarp, sum.of[i], away); });
    return sum;
  }
};

/// One direction of a block's streams. The states' values and then their sums form one array, whose
/// first `room` elements are in shared memory, in front of a frame's likelihoods. If it `kSpills`,
/// the rest are in global memory.
template <int kStreams, bool kSpills, bool kIsBackward>
class Sweep {
 public:
  static_assert(kStreams <= 2);
  using T = Floats<kStreams>;

  __device__ Sweep(const DenominatorPaths& op, T* shared, int room)
      : op_(op),
        first_stream_(blockIdx.x / 2 * kStreams),
        states_(static_cast<int>(op.graph.states.size())),
        room_(room),
        in_shared_(shared),
        likelihoods_(shared + room),
        spilt_(reinterpret_cast<T*>(&op.scratch.spill(blockIdx.x, 0))) {
#pragma unroll
    for (int i = 0; i < kStreams; ++i) {
      lengths_[i] = LengthOf(i);
      steps_ = max(steps_, lengths_[i]);
    }
  }

  __device__ void Run() const {
    __shared__ T totals[kWarps];
#pragma unroll 1
    for (int s = thread_; s < states_; s += kMostThreads) {
      Value(s) = T{} + op_.graph.states[s].initial;
      Sum(s) = T{} + (kIsBackward ? 1 : 0);
    }
    __syncthreads();
    DenominatorFrame<T> frame{T{} + 1, likelihoods_, op_.leak};
    // Thread i keeps the scale of stream i.
    const int own_length = thread_ < kStreams ? LengthOf(thread_) : 0;
    double log_scale = 0;
    // Up to the first barrier, threads read any values and write sums and likelihoods. Up to the
    // second, each keeps to its own states.
    for (int n = 0; n < steps_; ++n) {
      Lane first;
      Load(thread_, first);
      LoadLikelihoods(n);
      if (!kIsBackward || n > 0) AddProduct(first);
      __syncthreads();
      const T of_warp = Step(frame, n).SumOfLanes(kWarpSize);
      if (thread_ % kWarpSize == 0) totals[thread_ / kWarpSize] = of_warp;
      __syncthreads();
      const T total = totals[thread_ % kWarpSize].SumOfLanes(kWarpSize);
      frame.scale = T::From([&](int i) { return Quotient(1, total.of[i]); });
      if (n >= own_length) continue;
      op_.scratch.log_scales(RowOf(n, thread_, own_length), kIsBackward ? 1 : 0) =
          static_cast<float>(log_scale);
      log_scale += logf(thread_ == 0 ? total.of[0] : total.of[kStreams - 1]);
    }
    const int stream = first_stream_ + thread_;
    if (!kIsBackward && thread_ < kStreams && stream < op_.sequences.streams())
      op_.log_totals[stream] = static_cast<float>(log_scale + log1pf(op_.leak));
  }

 private:
  __device__ T& At(int i) const { return !kSpills || i < room_ ? in_shared_[i] : spilt_[i]; }
  __device__ T& Value(int state) const { return At(state); }
  __device__ T& Sum(int state) const { return At(states_ + state); }
  __device__ int LengthOf(int i) const {
    const int stream = first_stream_ + i;
    return stream < op_.sequences.streams() ? op_.sequences.Length(stream, op_.y.rows()) : 0;
  }
  /// Of stream i's n-th step.
  __device__ int RowOf(int n, int i, int length) const {
    return (kIsBackward ? length - 1 - n : n) * op_.sequences.streams() + first_stream_ + i;
  }

  template <typename Element>
  using Rows = std::array<Element*, kStreams>;
  /// A stream that has ended gets the first row.
  template <typename Element>
  __device__ Rows<Element> RowsOf(BasicMatrixView<Element> matrix, int n) const {
    Rows<Element> rows;
#pragma unroll
    for (int i = 0; i < kStreams; ++i)
      rows[i] = &matrix(n < lengths_[i] ? RowOf(n, i, lengths_[i]) : 0, 0);
    return rows;
  }

  __device__ void LoadLikelihoods(int n) const {
    constexpr int kFloatsInLine = 32;
    const Rows<const float> rows = RowsOf(op_.y.products, n);
    constexpr int kAtOnce = 3;
#pragma unroll 1
    for (int first = thread_; first < op_.y.cols(); first += kAtOnce * kMostThreads) {
      T outputs[kAtOnce];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        const int pdf = min(first + k * kMostThreads, op_.y.cols() - 1);
        outputs[k] = T::From([&](int i) { return __ldcg(rows[i] + pdf); }) + op_.y.Bias(pdf);
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (const int pdf = first + k * kMostThreads; pdf < op_.y.cols())
          likelihoods_[pdf] = T::From([&](int i) { return LikelihoodOf(outputs[k].of[i]); });
      }
    }
    // The next frame's outputs can come from memory while this one runs.
    if (thread_ * kFloatsInLine >= op_.y.cols()) return;
    for (const float* row : RowsOf(op_.y.products, n + 1))
      asm volatile("prefetch.global.L2 [%0];" ::"l"(row + thread_ * kFloatsInLine));
  }

  /// A thread's part of a slice.
  struct Lane {
    Slice slice;
    int row;
    EntryGroup groups[kUsualSliceDepth];
  };

  __device__ const SlicedMatrixView& Arcs() const {
    return kIsBackward ? op_.graph.arcs_out : op_.graph.arcs_in;
  }
  /// Entries go past L1, which then keeps the states and the slices.
  __device__ EntryGroup LoadGroup(const Slice& slice, int k) const {
    const EntryGroup* group = &Arcs().groups[slice.first + k * kSliceLanes + thread_ % kWarpSize];
    return std::bit_cast<EntryGroup>(__ldcg(reinterpret_cast<const uint4*>(group)));
  }
  __device__ void Load(int i, Lane& lane) const {
    if (i >= static_cast<int>(Arcs().rows.size())) return;
    lane.slice = Arcs().slices[static_cast<unsigned>(i) / kSliceLanes];
    lane.row = Arcs().rows[i];
#pragma unroll
    for (int k = 0; k < kUsualSliceDepth; ++k) {
      if (k == 0 || k < lane.slice.depth) lane.groups[k] = LoadGroup(lane.slice, k);
    }
  }

  // The analyser misses that only a lane that Load() has filled gets here.
  // NOLINTBEGIN(clang-analyzer-core.*)
  __device__ void AddToSum(const Lane& lane) const {
    const EntryFormat format = Arcs().format;
    T sum{};
    const auto add = [&](const EntryGroup& group) {
#pragma unroll
      for (const uint32_t entry : group.entries)
        sum = sum + Value(format.ColumnOf(entry)) * format.ValueOf(entry);
    };
#pragma unroll
    for (int k = 0; k < kUsualSliceDepth; ++k) {
      if (k == 0 || k < lane.slice.depth) add(lane.groups[k]);
    }
#pragma unroll 2
    for (int k = kUsualSliceDepth; k < lane.slice.depth; ++k) add(LoadGroup(lane.slice, k));
    sum = sum.SumOfLanes(lane.slice.lanes_per_row);
    if (lane.row >= 0 && (thread_ & (lane.slice.lanes_per_row - 1)) == 0)
      Sum(lane.row) = Sum(lane.row) + sum;
  }
  // NOLINTEND(clang-analyzer-core.*)

  /// `even` comes loaded. Each slice is on its way from L2 while the one before is multiplied.
  __device__ void AddProduct(Lane& even) const {
    const int lanes = static_cast<int>(Arcs().rows.size());
    Lane odd;
#pragma unroll 1
    for (int i = thread_; i < lanes; i += 2 * kMostThreads) {
      Load(i + kMostThreads, odd);
      AddToSum(even);
      Load(i + 2 * kMostThreads, even);
      if (i + kMostThreads < lanes) AddToSum(odd);
    }
  }

  /// Returns this thread's part of the frame's total.
  __device__ T Step(const DenominatorFrame<T>& frame, int n) const {
    const Rows<float> results = RowsOf(kIsBackward ? op_.scratch.beta : op_.scratch.entering, n);
    const Rows<float> loops = RowsOf(op_.scratch.looping, n);
    T total{};
    DenominatorState next = op_.graph.states[min(thread_, states_ - 1)];
#pragma unroll 1
    for (int s = thread_; s < states_; s += kMostThreads) {
      const auto store = [&](const Rows<float>& rows, T values) {
#pragma unroll
        for (int i = 0; i < kStreams; ++i) {
          if (n < lengths_[i]) StoreForLater(rows[i] + s, values.of[i]);
        }
      };
      const DenominatorState state = next;
      next = op_.graph.states[min(s + kMostThreads, states_ - 1)];
      T value = Value(s), sum = Sum(s), result, looping;
      if constexpr (kIsBackward) {
        state.StepBackward(frame, value, sum, result, total);
      } else {
        state.StepForward(frame, value, sum, result, looping, total);
        store(loops, looping);
      }
      store(results, result);
      Value(s) = value;
      Sum(s) = sum;
    }
    return total;
  }

  const DenominatorPaths& op_;
  int thread_ = static_cast<int>(threadIdx.x);
  int first_stream_;
  int states_;
  int room_;
  T* in_shared_;
  T* likelihoods_;
  T* spilt_;
  int lengths_[kStreams];
  int steps_ = 0;
};

template <int kStreams, bool kSpills>
__global__ void __launch_bounds__(kMostThreads, 1)
    DenominatorSweepKernel(Stamps stamps, const __grid_constant__ DenominatorPaths op, int room) {
  const Stamper stamper(stamps);
  extern __shared__ float2 shared[];
  WaitForLastKernel();
  auto* memory = reinterpret_cast<Floats<kStreams>*>(shared);
  if (blockIdx.x % 2 == 0) return Sweep<kStreams, kSpills, false>(op, memory, room).Run();
  Sweep<kStreams, kSpills, true>(op, memory, room).Run();
}

}  // namespace

void DenominatorPaths::RunCuda(CudaStream& stream) const {
  constexpr int kForReductions = 1024;  // the kernels' own shared bytes
  constexpr int kFloat = sizeof(float);
  const int streams = sequences.streams();
  const int states = static_cast<int>(graph.states.size());
  Require(scratch.beta.rows() >= y.rows() && scratch.beta.cols() == states &&
              scratch.spill.rows() >= 2 * streams,
          "the scratch memory doesn't fit the graph and the batch");
  const int floats = (stream.limits().shared_bytes - kForReductions) / kFloat;
  Require(y.cols() <= floats, "this GPU takes up to {} pdfs, but there are {}", floats, y.cols());

  const int needed = y.cols() + 2 * states;
  // Two streams share a block if they fit, and if single ones would have to wait for a second turn.
  const int together =
      2 * needed <= floats && 2 * streams > stream.limits().multiprocessors ? 2 : 1;
  // Sums that are only partly in shared memory would gain less than L1 loses.
  const int room = needed <= floats ? 2 * states : std::min(states, floats - y.cols());
  const auto sweep = together == 2      ? DenominatorSweepKernel<2, false>
                     : needed <= floats ? DenominatorSweepKernel<1, false>
                                        : DenominatorSweepKernel<1, true>;
  stream.Launch(sweep,
                LaunchShape{.grid = 2 * CeilDiv(streams, together),
                            .block = kMostThreads,
                            .shared_bytes = together * (y.cols() + room) * kFloat,
                            .start = Start::kEarly},
                *this, room);
}

}  // namespace doppio
