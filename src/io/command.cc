#include "io/command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <fstream>
#include <vector>

namespace doppio {
namespace {

// pipefail alone gives the status of the last stage that failed, so a harmless SIGPIPE (141) would
// fail `yes | head` and hide the real failure in `false | yes | head`. This trap sees all the
// statuses of each pipeline that fails, in subshells and loops too. It leaves with the first real
// failure; a 141 is real only in the last stage, which has no later one to blame.
constexpr std::string_view kPrelude =
    "check_stages() { "
    "  while (($# > 1 && ($1 == 0 || $1 == 141))); do shift; done; "
    "  if (($1 != 0)); then trap - EXIT; exit $1; fi; "
    "  trap 'exit $(($? == 141 ? 0 : $?))' EXIT; "
    "}; "
    "set -o pipefail -o errtrace; "
    "trap 'check_stages \"${PIPESTATUS[@]}\"' ERR\n";

// Starts bash with `descriptor` as its stdin or stdout, as `role` says.
pid_t StartShell(const std::string& line, int descriptor, int role, bool lends_stdin) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, descriptor, role);
  if (!lends_stdin)
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);

  // We ignore SIGPIPE, and a child would inherit that.
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGPIPE);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);

  const std::string script = std::string(kPrelude) + line;
  const std::array<const char*, 5> arguments = {"bash", "--norc", "-c", script.c_str(), nullptr};
  pid_t shell = 0;
  const int error = posix_spawn(&shell, "/bin/bash", &actions, &attributes,
                                const_cast<char* const*>(arguments.data()), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  Require(error == 0, "can't start bash for the command '{}': {}", line,
          std::generic_category().message(error));
  return shell;
}

std::optional<int> WaitFor(pid_t process) {
  int status = 0;
  while (waitpid(process, &status, 0) < 0) {
    if (errno != EINTR) return std::nullopt;
  }
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

// The stages share our process group, so that Ctrl-C reaches them; here they are found one by one.
// All are stopped before any is ended. Otherwise a stage could take the death of the one before it
// for the end of its input, and publish half a result.
void EndProcessTree(pid_t root) {
  std::vector<pid_t> tree = {root};
  for (size_t i = 0; i < tree.size(); ++i) {
    kill(tree[i], SIGSTOP);
    std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", tree[i]));
    for (pid_t child = 0; children >> child;) tree.push_back(child);
  }
  for (const pid_t process : tree) kill(process, process == root ? SIGKILL : SIGTERM);
  for (const pid_t process : tree) kill(process, SIGCONT);
}

std::string Explanation(int status) {
  if (status == 127) return " (a program was not found; is it on PATH?)";
  if (status > 128 && status < 128 + NSIG) return fmt::format(" ({})", strsignal(status - 128));
  return "";
}

}  // namespace

Command::Command(std::string line, Direction direction, bool lends_stdin) : line_(std::move(line)) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) {
    Fail("can't make a pipe for the command '{}': {}", line_, LastSystemError());
  }
  const bool we_read = direction == Direction::kFromCommand;
  pipe_ = Descriptor(ends[we_read ? 0 : 1]);
  const Descriptor their_end(ends[we_read ? 1 : 0]);
  WidenPipe(pipe_.number());
  shell_ =
      StartShell(line_, their_end.number(), we_read ? STDOUT_FILENO : STDIN_FILENO, lends_stdin);
}

Command::~Command() {
  if (!pipe_.is_open()) return;
  EndProcessTree(shell_);
  WaitFor(shell_);
}

void Command::Wait() {
  if (pipe_.is_open()) {
    pipe_.Close();
    status_ = WaitFor(shell_);
  }
  if (!status_) Fail("can't learn the status of the command '{}'; is SIGCHLD ignored?", line_);
  if (*status_ != 0) {
    throw CommandFailure(fmt::format("the command '{}' failed with status {}{}", line_, *status_,
                                     Explanation(*status_)));
  }
}

}  // namespace doppio
