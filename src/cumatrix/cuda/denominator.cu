// The denominator's forward-backward. The directions don't depend on each other, so each has its
// own blocks, and a block runs all frames of one or two streams with its states in shared memory.
// Registers hold the first arcs of each thread. The others come from L2 in every frame, and two
// streams share that cost. DiffLfMmi multiplies the directions' results.
#include <array>
#include <bit>
#include <type_traits>

#include "cumatrix/cuda/hints.cuh"
#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/denominator.h"

namespace doppio {
namespace {

constexpr int kWarps = kSliceRuns;
constexpr int kThreads = kWarps * kWarpSize;
static_assert(kSliceLanes == kWarpSize);

/// The caches drop it first.
__device__ void StoreForLater(float* place, float value) {
  asm("st.global.cs.f32 [%0], %1;" ::"l"(place), "f"(value) : "memory");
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

/// A thread's lane of its warp's run of slices. It keeps `kResident` groups in registers, and has
/// `kAhead` others on their way.
template <int kResident, int kAhead>
class LaneOfRun {
 public:
  static_assert(kResident + kAhead <= kSliceSlack);

  __device__ explicit LaneOfRun(const SlicedMatrixView& matrix) : format_(matrix.format) {
    const SliceRun run = matrix.runs[threadIdx.x / kWarpSize];
    const EntryGroup* groups = &matrix.groups[run.first + threadIdx.x % kWarpSize];
#pragma unroll
    for (int k = 0; k < kResident; ++k) resident_[k] = Load(groups, k);
    others_ = groups + kResident * kSliceLanes;
    depth_ = run.depth;
  }

  /// Multiplies the matrix by `vector(place)`, and calls add(place, product) for this lane's rows.
  template <typename Vector, typename Add>
  __device__ void Multiply(const Vector& vector, const Add& add) {
    EntryGroup ahead[kAhead];
#pragma unroll
    for (int k = 0; k < kAhead; ++k) ahead[k] = Load(others_, k);
    decltype(vector(0) * 0) sum{};
    const auto take = [&](const EntryGroup& group) {
      if (!group.AddProducts(format_, vector, sum)) return;
      sum = sum.SumOfLanes(EntryFormat::LanesPerRow(group.last()));
      if (const int place = format_.PlaceOf(group.last()); place != 0) add(place, sum);
      sum = {};
    };
#pragma unroll
    for (int k = 0; k < kResident; ++k) {
      if (k == depth_) return;
      // The compiler would otherwise unpack the entries once, into twice the registers.
      for (uint32_t& entry : resident_[k].entries) entry = Kept(entry);
      take(resident_[k]);
    }
    const EntryGroup* next = others_;
#pragma unroll 1
    for (int left = depth_ - kResident;; left -= kAhead) {
      next += kAhead * kSliceLanes;
#pragma unroll
      for (int k = 0; k < kAhead; ++k) {
        if (k == left) return;
        take(ahead[k]);
        ahead[k] = Load(next, k);
      }
    }
  }

 private:
  /// Entries go past L1, which then keeps the states.
  __device__ static EntryGroup Load(const EntryGroup* groups, int k) {
    return std::bit_cast<EntryGroup>(
        __ldcg(reinterpret_cast<const uint4*>(groups + k * kSliceLanes)));
  }

  EntryFormat format_;
  EntryGroup resident_[kResident];
  const EntryGroup* others_;
  int depth_;
};

/// One direction of a block's streams. Shared memory holds zeros, the states' values, their sums,
/// and after `room` elements a frame's likelihoods. If it `kSpills`, the sums are in global memory,
/// and so are the values beyond `room`.
template <int kStreams, bool kSpills, bool kIsBackward>
class Sweep {
 public:
  static_assert(kStreams <= (kSpills ? 1 : 2));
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
    Arcs arcs(kIsBackward ? op_.graph.arcs_out : op_.graph.arcs_in);
#pragma unroll 1
    for (int s = thread_; s < states_; s += kThreads) {
      Value(s) = T{} + op_.graph.states[s].initial;
      Sum(s) = T{} + (kIsBackward ? 1 : 0);
    }
    if (thread_ < kLeadingZeros) in_shared_[thread_] = {};
    __syncthreads();
    DenominatorFrame<T> frame{T{} + 1, likelihoods_, op_.leak};
    // Thread i keeps the scale of stream i.
    const int own_length = thread_ < kStreams ? LengthOf(thread_) : 0;
    double log_scale = 0;
    // Up to the first barrier, threads read any values and write sums and likelihoods. Up to the
    // second, each keeps to its own states.
    for (int n = 0; n < steps_; ++n) {
      // Half of the warps multiply while the others wait for their outputs.
      const bool loads_first = thread_ < kThreads / 2;
      if (loads_first) LoadLikelihoods(n);
      if (!kIsBackward || n > 0) {
        arcs.Multiply([&](int place) { return Value(place - kLeadingZeros); },
                      [&](int place, T sum) { AddToSum(place - kLeadingZeros, sum); });
      }
      if (!loads_first) LoadLikelihoods(n);
      __syncthreads();
      const T of_warp = Step(frame, n).SumOfLanes(kWarpSize);
      if (thread_ % kWarpSize == 0) totals[thread_ / kWarpSize] = of_warp;
      __syncthreads();
      const T total = totals[thread_ % kWarps].SumOfLanes(kWarps);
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
  // A small graph gains from arcs that stay, and a large one from many loads under way.
  using Arcs = std::conditional_t<kSpills, LaneOfRun<2, 8>, LaneOfRun<kStreams == 1 ? 16 : 14, 4>>;
  static constexpr int kStatesAtOnce = kSpills ? 6 : 3;

  __device__ T& Value(int state) const {
    const int place = kLeadingZeros + state;
    return !kSpills || place < room_ ? in_shared_[place] : spilt_[place];
  }
  __device__ T& Sum(int state) const {
    return (kSpills ? spilt_ : in_shared_)[kLeadingZeros + states_ + state];
  }
  __device__ void AddToSum(int state, T term) const {
    if constexpr (kSpills) {
      atomicAdd(Sum(state).of, term.of[0]);  // no other thread adds here, but this needs no wait
    } else {
      Sum(state) = Sum(state) + term;
    }
  }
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
  /// A stream that has ended reads the first row, and writes to the spill, which it doesn't need.
  template <typename Element>
  __device__ Rows<Element> RowsOf(BasicMatrixView<Element> matrix, int n) const {
    Rows<Element> rows;
#pragma unroll
    for (int i = 0; i < kStreams; ++i) {
      rows[i] = std::is_const_v<Element> ? matrix.data() : spilt_->of;
      if (n < lengths_[i]) rows[i] = &matrix(RowOf(n, i, lengths_[i]), 0);
    }
    return rows;
  }

  __device__ void LoadLikelihoods(int n) const {
    constexpr int kFloatsInLine = 32;
    const Rows<const float> rows = RowsOf(op_.y.products, n);
    constexpr int kAtOnce = kStreams == 1 ? 6 : 5;
#pragma unroll 1
    for (int first = thread_; first < op_.y.cols(); first += kAtOnce * kThreads) {
      T outputs[kAtOnce];
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        const int pdf = min(first + k * kThreads, op_.y.cols() - 1);
        outputs[k] = T::From([&](int i) { return __ldcg(rows[i] + pdf); }) + op_.y.Bias(pdf);
      }
#pragma unroll
      for (int k = 0; k < kAtOnce; ++k) {
        if (const int pdf = first + k * kThreads; pdf < op_.y.cols())
          likelihoods_[pdf] = T::From([&](int i) { return LikelihoodOf(outputs[k].of[i]); });
      }
    }
    // The next frame's outputs can come from memory while this one runs.
    if (thread_ * kFloatsInLine >= op_.y.cols()) return;
    for (const float* row : RowsOf(op_.y.products, n + 1))
      PrefetchLine(row + thread_ * kFloatsInLine);
  }

  struct Results {
    Rows<float> entering_or_beta;
    Rows<float> looping;
    T total{};
  };

  /// Returns this thread's part of the frame's total.
  __device__ T Step(const DenominatorFrame<T>& frame, int n) const {
    Results results{RowsOf(kIsBackward ? op_.scratch.beta : op_.scratch.entering, n),
                    RowsOf(op_.scratch.looping, n)};
    int s = thread_;
#pragma unroll 1
    for (; s + (kStatesAtOnce - 1) * kThreads < states_; s += kStatesAtOnce * kThreads)
      StepStates<kStatesAtOnce>(frame, s, results);
#pragma unroll 1
    for (; s < states_; s += kThreads) StepStates<1>(frame, s, results);
    return results.total;
  }

  /// All loads come first, so that they are under way together.
  template <int kCount>
  __device__ void StepStates(const DenominatorFrame<T>& frame, int first, Results& results) const {
    DenominatorState states[kCount];
    T values[kCount], sums[kCount], kept[kCount], loopings[kCount];
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      const auto* state = reinterpret_cast<const uint4*>(&op_.graph.states[first]) + k * kThreads;
      states[k] = std::bit_cast<DenominatorState>(__ldg(state));
      values[k] = Value(first + k * kThreads);
      sums[k] = Sum(first + k * kThreads);
    }
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      if constexpr (kIsBackward) {
        states[k].StepBackward(frame, values[k], sums[k], kept[k], results.total);
      } else {
        states[k].StepForward(frame, values[k], sums[k], kept[k], loopings[k], results.total);
      }
    }
#pragma unroll
    for (int k = 0; k < kCount; ++k) {
      Value(first + k * kThreads) = values[k];
      Sum(first + k * kThreads) = sums[k];
#pragma unroll
      for (int i = 0; i < kStreams; ++i) {
        StoreForLater(results.entering_or_beta[i] + first + k * kThreads, kept[k].of[i]);
        if constexpr (!kIsBackward)
          StoreForLater(results.looping[i] + first + k * kThreads, loopings[k].of[i]);
      }
    }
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
__global__ void __launch_bounds__(kThreads, 1)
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
              scratch.spill.rows() >= 2 * streams &&
              scratch.spill.cols() == kLeadingZeros + 2 * states,
          "the scratch memory doesn't fit the graph and the batch");
  const int floats = (stream.limits().shared_bytes - kForReductions) / kFloat;
  Require(y.cols() + kLeadingZeros <= floats, "this GPU takes up to {} pdfs, but there are {}",
          floats - kLeadingZeros, y.cols());

  const int needed = y.cols() + kLeadingZeros + 2 * states;
  // Two streams share a block if they fit, and if single ones would have to wait for a second turn.
  const int together =
      2 * needed <= floats && 2 * streams > stream.limits().multiprocessors ? 2 : 1;
  // Sums that are only partly in shared memory would gain less than L1 loses.
  const int room =
      needed <= floats ? needed - y.cols() : std::min(kLeadingZeros + states, floats - y.cols());
  const auto sweep = together == 2      ? DenominatorSweepKernel<2, false>
                     : needed <= floats ? DenominatorSweepKernel<1, false>
                                        : DenominatorSweepKernel<1, true>;
  stream.Launch(sweep,
                LaunchShape{.grid = 2 * CeilDiv(streams, together),
                            .block = kThreads,
                            .shared_bytes = together * (y.cols() + room) * kFloat,
                            .start = Start::kEarly},
                *this, room);
}

}  // namespace doppio
