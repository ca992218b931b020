// The processes of one job, and the messages between their hosts.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ranks/launch.h"

namespace doppio {

/// This class is a process on its own; mpi/ has the one with company. All ranks must make the same
/// calls in the same order, on the thread that started them.
class Ranks {
 public:
  /// Loads and starts MPI. Throws if it is missing, or disagrees with the launcher.
  static std::unique_ptr<Ranks> Start(const Launch& launch);
  virtual ~Ranks() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  /// It writes the model, the log and the checkpoints.
  bool is_first() const { return rank() == 0; }

  virtual void Barrier() {}
  /// Replaces each value by its sum over the ranks, which has the same bits on all.
  virtual void Sum(std::span<double> /*values*/) {}
  virtual void Sum(std::span<float> /*values*/) {}
  /// The same in the background, until FinishSums().
  virtual void StartSum(std::span<float> /*values*/) {}
  virtual void FinishSums() {}

  /// Gives all ranks the first one's bytes.
  virtual void Broadcast(std::string& /*bytes*/) {}
  /// The first rank gets the bytes of all, and the others nothing.
  virtual std::vector<std::string> Gather(std::string bytes) { return {std::move(bytes)}; }
  /// Each gets its part of what the first one has.
  virtual std::string Scatter(std::vector<std::string> parts) { return std::move(parts.front()); }
  std::vector<std::string> AllGather(std::string bytes);

  /// The first rank logs the warnings that others have had since the last call, and it has not.
  void ShareWarnings();

  /// If `body` fails on a rank with company, prints the message and ends all ranks.
  void Guard(const std::function<void()>& body);

 private:
  virtual void Abort() {}
};

std::string HostName();

/// Prints the error that ends a rank, after its warnings that have not been shared.
void ReportRankError(int rank, std::string_view message);

}  // namespace doppio
