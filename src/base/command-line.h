// Public header. Command lines in Kaldi's syntax, and the frame around every main.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace doppio {

/// Internal. One of a program's own options, as text.
struct OptionValue {
  std::string name;
  std::string value;
  std::string usual;  // the default
};

/// Internal. An option that may also be `auto`, which is stored as `automatic`. That number itself
/// is refused, so that no number means another.
template <typename Number>
struct OrAuto {
  Number* value;
  Number automatic = 0;
};

/// Parses `--name=value ... argument ...`. Options stand before the arguments, names ignore case
/// and take `_` for `-`, and the last occurrence wins. Every program gets --help, --version,
/// --config, --log-file, --verbose and --print-args.
class CommandLine {
 public:
  /// `usage` says what the program does, and has a "Usage:" and an "Example:" line.
  explicit CommandLine(std::string_view usage);
  ~CommandLine();

  /// Parse() stores the option in `*value`; what it holds now is the default.
  void Add(std::string_view name, bool* value, std::string_view help);
  void Add(std::string_view name, int* value, std::string_view help);
  void Add(std::string_view name, float* value, std::string_view help);
  void Add(std::string_view name, std::string* value, std::string_view help);

  /// Sets the options and returns the arguments, of which there must be `least` to `most`.
  std::vector<std::string> Parse(int argc, const char* const* argv, int least, int most);

  /// The same for exactly kCount arguments, to be unpacked with a structured binding.
  template <int kCount>
  std::array<std::string, kCount> Parse(int argc, const char* const* argv) {
    std::array<std::string, kCount> arguments;
    std::ranges::move(Parse(argc, argv, kCount, kCount), arguments.begin());
    return arguments;
  }

  /// Whether the user set the option, on the command line or in a config file.
  bool WasGiven(std::string_view name) const;

  // Internal from here on.

  void Add(std::string_view name, OrAuto<int> option, std::string_view help);
  void Add(std::string_view name, OrAuto<float> option, std::string_view help);

  /// The options that were added, with what their variables hold now.
  std::vector<OptionValue> ListValues() const;

  /// Sets the options from a file, as --config does, in place of Parse().
  void ReadConfig(const std::string& path);

  /// Lets `--name` stand for `--name=value`.
  void AllowAlone(std::string_view name, std::string_view value);
  /// If this option is given, --log-file keeps what earlier runs wrote.
  void AppendToLogWith(std::string_view name);
  /// If this holds once the options are set, the log is muted, and goes to no file.
  void MuteLogIf(std::function<bool()> condition);

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

/// Runs a program's body and returns its status: 0 for success, 1 for a wrong number of
/// arguments, and 255 after printing an exception as one message.
int RunMain(std::string_view program, const std::function<void()>& body);

}  // namespace doppio
