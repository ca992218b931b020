// The denominator's forward-backward. The directions don't depend on each other, so each has its
// own blocks, and a block runs all frames of one or two streams with its states in shared memory.
// Registers hold the first arcs of each thread. The others come from L2 in every frame, and two
// streams share that cost. DiffLfMmi multiplies the directions' results.
#include <array>
#include <bit>
#include <type_traits>

#include "cumatrix/cuda/loops.cuh"
#include "cumatrix/ops/denominator.h"

namespace doppio {
namespace {

constexpr int kWarps = kSliceRuns;
constexpr int kThreads = kWarps * kWarpSize;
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

/// A thread's lane of its warp's run of slices. It keeps `kResident` groups in registers, and has
/// `kAhead` others on their way.
template <int kResident, int kAhead>
class LaneOfRun {
 public:
  __device__ explicit LaneOfRun(const SlicedMatrixView& matrix)
      : matrix_(matrix), run_(matrix.runs[threadIdx.x / kWarpSize]) {
#pragma unroll
    for (int k = 0; k < kResident; ++k) resident_[k] = Load(k);
  }

  /// Calls add(row, product) for rows of the matrix, which is multiplied by value(column).
  template <typename Value, typename Add>
  __device__ void Multiply(const Value& value, const Add& add) {
    if (run_.depth == 0) return;
    EntryGroup ahead[kAhead];
#pragma unroll
    for (int k = 0; k < kAhead; ++k) ahead[k] = Load(kResident + k);
    int slice = run_.first_slice;
    Part part = PartOf(slice);
    Part next = PartOf(++slice);
    using T = decltype(value(0) * 0);
    T sum{};
    const auto take = [&](const EntryGroup& group) {
#pragma unroll
      for (const uint32_t entry : group.entries)
        sum = sum + value(matrix_.format.ColumnOf(entry)) * matrix_.format.ValueOf(entry);
      if (--part.slice.depth > 0) return;
      sum = sum.SumOfLanes(part.slice.lanes_per_row);
      if (part.row >= 0 && (threadIdx.x & (part.slice.lanes_per_row - 1)) == 0) add(part.row, sum);
      sum = {};
      part = next;
      next = PartOf(++slice);
    };
#pragma unroll
    for (int k = 0; k < kResident; ++k) {
      if (k == run_.depth) return;
      // The compiler would otherwise unpack the entries once, into twice the registers.
      for (uint32_t& entry : resident_[k].entries) asm volatile("" : "+r"(entry));
      take(resident_[k]);
    }
#pragma unroll 1
    for (int first = kResident;; first += kAhead) {
#pragma unroll
      for (int k = 0; k < kAhead; ++k) {
        if (first + k == run_.depth) return;
        take(ahead[k]);
        ahead[k] = Load(first + k + kAhead);
      }
    }
  }

 private:
  /// This lane's part of a slice.
  struct Part {
    Slice slice;
    int row;
  };

  __device__ Part PartOf(int slice) const {
    slice = min(slice, static_cast<int>(matrix_.slices.size()) - 1);
    return {matrix_.slices[slice], matrix_.rows[slice * kSliceLanes + threadIdx.x % kWarpSize]};
  }
  /// Entries go past L1, which then keeps the states and the slices.
  __device__ EntryGroup Load(int k) const {
    if (k >= run_.depth) return {};
    const EntryGroup* first = matrix_.groups.data() + run_.first_group + threadIdx.x % kWarpSize;
    return std::bit_cast<EntryGroup>(__ldcg(reinterpret_cast<const uint4*>(first + k * kSliceLanes)));
  }

  const SlicedMatrixView& matrix_;
  SliceRun run_;
  EntryGroup resident_[kResident];
};

/// One direction of a block's streams. Shared memory holds the states' values, their sums, and
/// after `room` elements a frame's likelihoods. If it `kSpills`, the sums are in global memory, and
/// so are the values beyond `room`.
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
        arcs.Multiply([&](int state) { return Value(state); },
                      [&](int state, T sum) { AddToSum(state, sum); });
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
  using Arcs = std::conditional_t<kSpills, LaneOfRun<4, 6>, LaneOfRun<14, 3>>;
  static constexpr int kStatesAtOnce = kSpills ? 6 : 2;

  __device__ T& Value(int state) const {
    return !kSpills || state < room_ ? in_shared_[state] : spilt_[state];
  }
  __device__ T& Sum(int state) const { return (kSpills ? spilt_ : in_shared_)[states_ + state]; }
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
      asm volatile("prefetch.global.L2 [%0];" ::"l"(row + thread_ * kFloatsInLine));
  }

  /// Returns this thread's part of the frame's total.
  __device__ T Step(const DenominatorFrame<T>& frame, int n) const {
    const Rows<float> results = RowsOf(kIsBackward ? op_.scratch.beta : op_.scratch.entering, n);
    const Rows<float> loops = RowsOf(op_.scratch.looping, n);
    T total{};
#pragma unroll 1
    for (int first = thread_; first < states_; first += kStatesAtOnce * kThreads) {
      DenominatorState states[kStatesAtOnce];
      T values[kStatesAtOnce], sums[kStatesAtOnce];
#pragma unroll
      for (int k = 0; k < kStatesAtOnce; ++k) {
        const int s = first + k * kThreads < states_ ? first + k * kThreads : first;
        states[k] = op_.graph.states[s];
        values[k] = Value(s);
        sums[k] = Sum(s);
      }
#pragma unroll
      for (int k = 0; k < kStatesAtOnce; ++k) {
        const int s = first + k * kThreads;
        if (s >= states_) break;
        const auto store = [&](const Rows<float>& rows, T floats) {
#pragma unroll
          for (int i = 0; i < kStreams; ++i) {
            if (n < lengths_[i]) StoreForLater(rows[i] + s, floats.of[i]);
          }
        };
        T result, looping;
        if constexpr (kIsBackward) {
          states[k].StepBackward(frame, values[k], sums[k], result, total);
        } else {
          states[k].StepForward(frame, values[k], sums[k], result, looping, total);
          store(loops, looping);
        }
        store(results, result);
        Value(s) = values[k];
        Sum(s) = sums[k];
      }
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
                            .block = kThreads,
                            .shared_bytes = together * (y.cols() + room) * kFloat,
                            .start = Start::kEarly},
                *this, room);
}

}  // namespace doppio
