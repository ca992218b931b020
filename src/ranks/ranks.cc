#include "ranks/ranks.h"

#include <dlfcn.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <filesystem>
#include <set>
#include <thread>

#include "base/error.h"
#include "base/load-function.h"
#include "base/log-control.h"
#include "base/log.h"
#include "base/run-main.h"
#include "base/stop-signal.h"
#include "base/text.h"

namespace doppio {
namespace {

std::string PlaceOf(int rank) { return fmt::format("rank {} on {}", rank, HostName()); }

}  // namespace

// MPI is in a library of its own, so that no other run needs it or waits for it to load.
std::unique_ptr<Ranks> Ranks::Start(const Launch& launch) {
  Dl_info ours{};
  dladdr(reinterpret_cast<const void*>(&HostName), &ours);
  const auto file = std::filesystem::path(ours.dli_fname).replace_filename("libdoppio-mpi.so");
  Require(std::filesystem::exists(file),
          "a launcher started this run, but doppio was built without MPI. Install Open MPI and "
          "build again, or give --parallel=no if each process has a job of its own");
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_GLOBAL);
  std::unique_ptr<Ranks> ranks(LoadFunction<Ranks*()>(library, "MPI", "DoppioStartMpi")());
  Require(ranks->size() == launch.size,
          "the launcher started {} ranks, but MPI found {}. Try srun --mpi=pmix, or the mpirun of "
          "the MPI that doppio was built with",
          launch.size, ranks->size());
  return ranks;
}

std::vector<std::string> Ranks::AllGather(std::string bytes) {
  std::vector<std::string> all = Gather(std::move(bytes));
  all.resize(size());
  for (std::string& part : all) Broadcast(part);
  return all;
}

void Ranks::ShareWarnings() {
  if (size() == 1) return;
  std::string lines = PlaceOf(rank());
  for (const std::string& warning : TakeWarnings()) lines += '\n' + warning;
  const std::vector<std::string> all = Gather(std::move(lines));
  std::set<std::string_view> shown;
  for (const std::string& own : all) {
    const std::vector<std::string_view> parts = Split(own, "\n");
    for (const std::string_view warning : std::span(parts).subspan(1)) {
      if (shown.insert(warning).second && &own != &all.front()) Warn("{}: {}", parts[0], warning);
    }
  }
  TakeWarnings();  // those that were just passed on
}

void Ranks::Guard(const std::function<void()>& body) {
  if (size() == 1) return body();
  try {
    body();
  } catch (const Stopped&) {
    throw;
  } catch (const std::exception& error) {
    // Most errors occur on every rank, and the first one's message is then enough.
    if (!is_first()) std::this_thread::sleep_for(std::chrono::seconds(2));
    ReportRankError(rank(), error.what());
    Abort();
  }
}

std::string HostName() {
  std::array<char, 256> name{};
  gethostname(name.data(), name.size() - 1);
  return name.data();
}

void ReportRankError(int rank, std::string_view message) {
  if (rank > 0) {
    MuteLog(false);
    for (const std::string& warning : TakeWarnings()) Warn("{}: {}", PlaceOf(rank), warning);
  }
  ReportError(fmt::format("{}: {}", PlaceOf(rank), message));
}

}  // namespace doppio
