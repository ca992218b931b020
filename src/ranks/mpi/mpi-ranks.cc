// All of libdoppio-mpi. MPI's own error handler ends the job if a call fails.
#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <exception>

#include "ranks/ranks.h"

namespace doppio {
namespace {

/// Calls `send(data, count)` for parts that MPI's int can count.
template <typename T, typename Send>
void InParts(std::span<T> values, const Send& send) {
  constexpr size_t kMost = 1 << 28;
  for (size_t first = 0; first < values.size(); first += kMost)
    send(values.data() + first, static_cast<int>(std::min(kMost, values.size() - first)));
}

class MpiRanks final : public Ranks {
 public:
  MpiRanks() {
    int provided = 0;  // any will do: no other thread of ours calls MPI
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
  }

  // Finalising waits for the others, which a rank that leaves by an exception must not do.
  ~MpiRanks() override {
    if (std::uncaught_exceptions() == 0) MPI_Finalize();
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  void Barrier() override { MPI_Barrier(MPI_COMM_WORLD); }
  void Sum(std::span<double> values) override { SumAs(MPI_DOUBLE, values); }
  void Sum(std::span<float> values) override { SumAs(MPI_FLOAT, values); }

  void StartSum(std::span<float> values) override {
    InParts(values, [&](float* data, int count) {
      MPI_Iallreduce(MPI_IN_PLACE, data, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                     &sums_.emplace_back());
    });
    int are_done = 0;  // MPI moves the earlier ones on only while it is called
    MPI_Testall(static_cast<int>(sums_.size()), sums_.data(), &are_done, MPI_STATUSES_IGNORE);
  }

  void FinishSums() override {
    MPI_Waitall(static_cast<int>(sums_.size()), sums_.data(), MPI_STATUSES_IGNORE);
    sums_.clear();
  }

  void Broadcast(std::string& bytes) override {
    uint64_t size = bytes.size();
    MPI_Bcast(&size, 1, MPI_UINT64_T, 0, MPI_COMM_WORLD);
    bytes.resize(size);
    InParts(std::span(bytes),
            [](char* data, int count) { MPI_Bcast(data, count, MPI_CHAR, 0, MPI_COMM_WORLD); });
  }

  std::vector<std::string> Gather(std::string bytes) override {
    if (!is_first()) {
      Send(0, bytes);
      return {};
    }
    std::vector<std::string> all = Ranks::Gather(std::move(bytes));
    for (int from = 1; from < size_; ++from) all.push_back(Receive(from));
    return all;
  }

  std::string Scatter(std::vector<std::string> parts) override {
    if (!is_first()) return Receive(0);
    for (int to = 1; to < size_; ++to) Send(to, parts[to]);
    return std::move(parts.front());
  }

 private:
  void Abort() override { MPI_Abort(MPI_COMM_WORLD, 255); }

  template <typename T>
  static void SumAs(MPI_Datatype type, std::span<T> values) {
    InParts(values, [&](T* data, int count) {
      MPI_Allreduce(MPI_IN_PLACE, data, count, type, MPI_SUM, MPI_COMM_WORLD);
    });
  }

  static void Send(int to, std::string_view bytes) {
    const uint64_t size = bytes.size();
    MPI_Send(&size, 1, MPI_UINT64_T, to, 0, MPI_COMM_WORLD);
    InParts(std::span(bytes), [&](const char* data, int count) {
      MPI_Send(data, count, MPI_CHAR, to, 0, MPI_COMM_WORLD);
    });
  }

  static std::string Receive(int from) {
    uint64_t size = 0;
    MPI_Recv(&size, 1, MPI_UINT64_T, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    std::string bytes(size, '\0');
    InParts(std::span(bytes), [&](char* data, int count) {
      MPI_Recv(data, count, MPI_CHAR, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    });
    return bytes;
  }

  int rank_ = 0;
  int size_ = 1;
  std::vector<MPI_Request> sums_;
};

}  // namespace
}  // namespace doppio

extern "C" doppio::Ranks* DoppioStartMpi() { return new doppio::MpiRanks(); }
