// Shell commands at the other end of a pipe.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

#include "base/error.h"
#include "io/descriptor.h"

namespace doppio {

/// Says all there is to say, so a reader need not put its own name in front.
class CommandFailure : public Error {
 public:
  using Error::Error;
};

/// A command line that bash runs with every stage checked.
class Command {
 public:
  enum class Direction { kFromCommand, kToCommand };

  /// Unless `lends_stdin`, a command that we read from finds its own standard input empty.
  Command(std::string line, Direction direction, bool lends_stdin = true);
  /// Ends all the stages that still run, and waits for none of them.
  ~Command();

  /// Our end of the pipe, until Wait().
  int descriptor() const { return pipe_.number(); }

  /// Closes the pipe, waits, and throws CommandFailure if a stage has failed. May be repeated.
  void Wait();

 private:
  std::string line_;
  Descriptor pipe_;
  pid_t shell_ = 0;
  std::optional<int> status_;  // as the shell counts: 128 + n after signal n
};

}  // namespace doppio
