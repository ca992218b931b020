#include "base/run-main.h"

#include <csignal>

#include "base/command-line.h"
#include "base/error.h"
#include "base/log-control.h"
#include "base/log.h"
#include "base/stop-signal.h"

namespace doppio {
namespace {

void DieOf(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

}  // namespace

void ReportError(std::string_view message) {
  MuteLog(false);
  SetBriefLog(false);
  ShowStatusLine("");
  LogText(fmt::format("{}: error: {}\n", ProgramName(), message));
}

int RunMain(std::string_view program, const std::function<void()>& body) {
  SetProgramName(program);
  std::signal(SIGPIPE, SIG_IGN);  // a failed write must unwind, so that temporary files go
  try {
    body();
    RequireWholeLogCopy();
    return 0;
  } catch (const ExitRequest& request) {
    return request.status;
  } catch (const BrokenPipe&) {
    DieOf(SIGPIPE);
  } catch (const Stopped& stop) {
    DieOf(stop.signal);
  } catch (const std::bad_alloc&) {
    ReportError("out of memory");
  } catch (const std::exception& error) {
    ReportError(error.what());
  }
  return 255;
}

}  // namespace doppio
