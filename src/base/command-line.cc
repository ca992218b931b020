#include "base/command-line.h"

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/value_semantic.hpp>
#include <cerrno>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "base/error.h"
#include "base/file-clash.h"
#include "base/log-control.h"
#include "base/log.h"
#include "base/run-main.h"
#include "base/text-checks.h"
#include "base/text.h"
#include "base/version.h"

namespace doppio {
namespace {

namespace po = boost::program_options;

constexpr int kHelpWidth = 100;
constexpr int kHelpTextWidth = 64;

/// One `--name` or `--name=value`, with its name in canonical form.
struct Setting {
  std::string name;
  std::optional<std::string> value;
};

Setting SplitSetting(std::string_view word) {
  Require(word.starts_with("--"), "expected --name=value but found {}", Quoted(word));
  const size_t equals = word.find('=');
  Setting setting{.name = ToLower(word.substr(0, equals).substr(2))};
  std::ranges::replace(setting.name, '_', '-');
  if (equals != std::string_view::npos) setting.value = Trim(word.substr(equals + 1));
  return setting;
}

void Convert(const std::string& text, bool* value) {
  const std::string word = ToLower(text);
  *value = word == "true" || word == "t" || word == "1";
  Require(*value || word == "false" || word == "f" || word == "0",
          "expected true or false but found {}", Quoted(text));
}

void Convert(const std::string& text, int* value) { *value = ParseNumber<int>(text); }

void Convert(const std::string& text, float* value) {
  *value = ParseNumber<float>(text);
  Require(std::isfinite(*value), "expected a finite number but found {}", Quoted(text));
}

void Convert(const std::string& text, std::string* value) { *value = text; }

template <typename Number>
void Convert(const std::string& text, OrAuto<Number> option) {
  *option.value = option.automatic;
  if (text == "auto") return;
  Convert(text, option.value);
  Require(*option.value != option.automatic, "it can't be {}; 'auto' gives the default", text);
}

std::string TextOf(const auto* value) { return fmt::format("{}", *value); }

template <typename Number>
std::string TextOf(OrAuto<Number> option) {
  return *option.value == option.automatic ? "auto" : TextOf(option.value);
}

/// A config file's text.
std::string ConfigText(const std::string& path) {
  constexpr size_t kLargest = 1 << 20;
  std::ifstream file(path);
  NoteEarlyInput(path);
  std::string text(kLargest + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  Require(text.size() <= kLargest, "{}: a config file can have at most {} bytes", path, kLargest);
  Require(file.eof(), "can't read the config file {}: {}", path, std::strerror(errno));
  const std::string wrapping = ExplainWrapping(text, path);
  Require(wrapping.empty(), "{}: {}; a config file must be plain UTF-8", path,
          wrapping.substr(0, wrapping.find(';')));
  Require(text.find('\r') == std::string::npos || text.find('\n') != std::string::npos, "{}: {}",
          path, kLoneReturnMessage);
  return text;
}

}  // namespace

// Boost holds the options, finds them and lays out the help. Words are split here, because
// Kaldi's rules (no `--name value`, options first, the last one wins) are not among its styles.
class CommandLine::Parser {
 public:
  explicit Parser(std::string_view usage) : usage_(usage) {
    Add(standard_, "config", &config_, "File with one --name=value a line; may be repeated");
    Add(standard_, "help", &help_, "Print this text");
    Add(standard_, "log-file", &log_file_, "Write a copy of the log to this file");
    Add(standard_, "print-args", &print_args_, "Log the command line");
    Add(standard_, "quiet", &quiet_,
        "Show only warnings and errors, and a trainer's summary; --log-file still gets all");
    Add(standard_, "verbose", &verbose_, "Log more at higher levels");
    Add(standard_, "version", &version_, "Print doppio's version");
  }

  /// `target` is a pointer or an OrAuto.
  template <typename Target>
  void Add(std::string_view name, Target target, std::string_view help) {
    Add(own_, name, target, help);
    values_.emplace_back([name = std::string(name), target, usual = TextOf(target)] {
      return OptionValue{name, TextOf(target), usual};
    });
  }

  std::vector<std::string> Parse(const std::vector<std::string>& words, int least, int most) {
    auto word = words.begin() + 1;
    std::vector<Setting> settings;
    for (; word != words.end() && word->starts_with("--") && *word != "--"; ++word) {
      settings.push_back(SplitSetting(*word));
    }
    const bool ended_by_dashes = word != words.end() && *word == "--";
    std::vector<std::string> arguments(word + (ended_by_dashes ? 1 : 0), words.end());

    for (const Setting& setting : settings) {
      if (setting.name == "config" && setting.value) ApplyConfig(*setting.value);
    }
    for (const Setting& setting : settings) Apply(setting);
    SetVerbosity(verbose_);

    if (version_) {
      fmt::print("doppio {}\n", kVersion);
      throw ExitRequest{0};
    }
    if (help_ || (words.size() == 1 && least > 0)) {
      PrintHelp();
      throw ExitRequest{help_ ? 0 : 1};
    }
    if (mutes_log_ && mutes_log_()) {
      MuteLog(true);
    } else if (!log_file_.empty()) {
      Require(log_file_ != "-" && !log_file_.starts_with('|'),
              "--log-file takes the name of a file; redirect stderr for a pipe");
      RequireNoClash("--log-file", log_file_, texts_, arguments);
      CopyLogTo(log_file_, WasGiven(appends_with_));
    }
    SetBriefLog(quiet_);
    if (print_args_) LogWords(words);
    if (!ended_by_dashes) RefuseLateOptions(arguments);
    CheckCount(std::ssize(arguments), least, most);
    return arguments;
  }

  void ApplyConfig(const std::string& path) {
    std::istringstream file(ConfigText(path));
    std::string line;
    for (int number = 1; std::getline(file, line); ++number) {
      const std::string_view text = WithoutByteOrderMark(line);
      const std::string_view word = Trim(text.substr(0, text.find('#')));
      if (word.empty()) continue;
      InContext(fmt::format("{}, line {}", path, number), [&] {
        const Setting setting = SplitSetting(word);
        Require(setting.name != "config", "one config file can't name another");
        Apply(setting);
      });
    }
  }

  bool WasGiven(std::string_view name) const { return given_.contains(std::string(name)); }

  std::vector<OptionValue> ListValues() const {
    std::vector<OptionValue> values;
    values.reserve(values_.size());
    for (const auto& value : values_) values.push_back(value());
    return values;
  }

  void AllowAlone(std::string_view name, std::string_view value) {
    values_if_alone_.emplace(name, value);
  }
  void AppendToLogWith(std::string_view name) { appends_with_ = name; }
  void MuteLogIf(std::function<bool()> condition) { mutes_log_ = std::move(condition); }

 private:
  template <typename Target>
  static void Add(po::options_description& group, std::string_view name, Target target,
                  std::string_view help) {
    constexpr bool kIsSwitch = std::is_same_v<Target, bool*>;
    auto* semantic = po::value<std::string>()->notifier(
        [target](const std::string& text) { Convert(text, target); });
    const std::string usual = TextOf(target);
    semantic->value_name(usual.empty() ? "''" : usual);  // the help shows --name=default
    if (kIsSwitch) semantic->zero_tokens();
    const std::string text =
        kIsSwitch ? fmt::format("{} (default: {})", help, usual) : std::string(help);
    group.add_options()(std::string(name).c_str(), semantic, text.c_str());
  }

  const po::option_description& Find(const std::string& name) const {
    std::vector<std::string> known;
    for (const po::options_description* group : {&own_, &standard_}) {
      for (const auto& option : group->options()) {
        if (option->long_name() == name) return *option;
        known.push_back("--" + option->long_name());
      }
    }
    Fail("unknown option {}{}", Quoted("--" + name), Suggestion("--" + name, known));
  }

  void Apply(Setting setting) {
    if (!setting.value && values_if_alone_.contains(setting.name))
      setting.value = values_if_alone_[setting.name];
    const po::value_semantic& semantic = *Find(setting.name).semantic();
    const bool is_switch = semantic.max_tokens() == 0;
    Require(setting.value || is_switch, "--{0} needs a value, as in --{0}=...", setting.name);
    InContext("--" + setting.name, [&] { semantic.notify(setting.value.value_or("true")); });
    given_.insert(setting.name);
    if (setting.value && setting.name != "log-file") texts_.push_back(*setting.value);
  }

  void PrintHelp() const {
    std::ostringstream text;
    text << usage_ << "\n\n";
    if (!own_.options().empty()) text << own_ << "\n";
    text << standard_;
    // Boost writes "--name default", which is not how the option is given.
    std::string help = text.str();
    for (const po::options_description* group : {&own_, &standard_}) {
      for (const auto& option : group->options()) {
        if (option->semantic()->max_tokens() == 0) continue;
        const std::string entry = "\n  --" + option->long_name() + " ";
        const size_t at = help.rfind(entry);
        if (at != std::string::npos) help[at + entry.size() - 1] = '=';
      }
    }
    LogText(help);
  }

  static void LogWords(const std::vector<std::string>& words) {
    std::string line;
    for (const std::string& word : words) line += ShellQuoted(word) + ' ';
    Log("{}", Trim(line));
  }

  static void RefuseLateOptions(const std::vector<std::string>& arguments) {
    for (const std::string& argument : arguments) {
      Require(!argument.starts_with("--"), "options go before the arguments, but {} follows {}",
              Quoted(argument), Quoted(arguments.front()));
    }
  }

  void CheckCount(int count, int least, int most) const {
    if (count >= least && count <= most) return;
    SetBriefLog(false);
    const char* bound = least == most ? "" : count < least ? "at least " : "at most ";
    LogText(fmt::format("Expected {}{} argument(s) but found {}; --help lists the options.\n\n{}\n",
                        bound, count < least ? least : most, count, usage_));
    throw ExitRequest{1};
  }

  std::string usage_;
  po::options_description own_{"Options", kHelpWidth, kHelpTextWidth};
  po::options_description standard_{"Standard options", kHelpWidth, kHelpTextWidth};
  std::vector<std::function<OptionValue()>> values_;
  std::map<std::string, std::string> values_if_alone_;
  std::set<std::string> given_;
  std::vector<std::string> texts_;  // of the other options, any of which might name a file
  std::string appends_with_;
  std::function<bool()> mutes_log_;
  std::string config_;
  std::string log_file_;
  bool help_ = false;
  bool print_args_ = true;
  bool quiet_ = false;
  bool version_ = false;
  int verbose_ = 0;
};

CommandLine::CommandLine(std::string_view usage) : parser_(std::make_unique<Parser>(usage)) {}

CommandLine::~CommandLine() = default;

void CommandLine::Add(std::string_view name, bool* value, std::string_view help) {
  parser_->Add(name, value, help);
}

void CommandLine::Add(std::string_view name, int* value, std::string_view help) {
  parser_->Add(name, value, help);
}

void CommandLine::Add(std::string_view name, float* value, std::string_view help) {
  parser_->Add(name, value, help);
}

void CommandLine::Add(std::string_view name, std::string* value, std::string_view help) {
  parser_->Add(name, value, help);
}

void CommandLine::Add(std::string_view name, OrAuto<int> option, std::string_view help) {
  parser_->Add(name, option, help);
}

void CommandLine::Add(std::string_view name, OrAuto<float> option, std::string_view help) {
  parser_->Add(name, option, help);
}

std::vector<std::string> CommandLine::Parse(int argc, const char* const* argv, int least,
                                            int most) {
  return parser_->Parse({argv, argv + argc}, least, most);
}

bool CommandLine::WasGiven(std::string_view name) const { return parser_->WasGiven(name); }

std::vector<OptionValue> CommandLine::ListValues() const { return parser_->ListValues(); }

void CommandLine::ReadConfig(const std::string& path) { parser_->ApplyConfig(path); }

void CommandLine::AllowAlone(std::string_view name, std::string_view value) {
  parser_->AllowAlone(name, value);
}

void CommandLine::AppendToLogWith(std::string_view name) { parser_->AppendToLogWith(name); }

void CommandLine::MuteLogIf(std::function<bool()> condition) {
  parser_->MuteLogIf(std::move(condition));
}

}  // namespace doppio
