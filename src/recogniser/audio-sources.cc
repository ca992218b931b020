#include "recogniser/audio-sources.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "base/error.h"
#include "base/text.h"
#include "io/script.h"
#include "io/specifier.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

AudioSource FileSource(const std::string& path, int channel) {
  if (path == "-") return {"stdin", path, {path, /*is_path=*/false, channel}, /*is_live=*/true};
  Require(fs::exists(path), "there is no file {}", path);
  Require(!fs::is_directory(path), "{} is a folder; name its files, as in {}", path,
          ShellQuoted(path) + "/*.wav");
  return {AsField(fs::path(path).stem()),
          path,
          {path, /*is_path=*/true, channel},
          /*is_live=*/!fs::is_regular_file(path)};
}

void AppendScript(std::string_view rspecifier, int channel, std::vector<AudioSource>& sources) {
  const ReadSpecifier specifier = ParseReadSpecifier(rspecifier);
  Require(specifier.is_script && !specifier.permissive,
          "audio is listed as scp:FILE, and not as {}", Quoted(rspecifier));
  ScriptReader script(specifier.rxfilename);
  while (const std::optional<ScriptLine> line = script.NextInput())
    sources.push_back({line->key, line->key, {line->location, /*is_path=*/false, channel}});
  Require(script.keys().size() > 0, "{} lists no audio", script.input().name());
}

}  // namespace

void RegisterChannel(CommandLine& command_line, int& channel) {
  command_line.Add("channel", OrAuto{&channel, AudioInput::kMixChannels},
                   "The channel to use, from 0; auto: all are mixed");
}

std::string AsField(std::string name) {
  std::ranges::replace_if(name, IsSpace, '_');
  return name;
}

std::vector<AudioSource> ListAudioSources(std::span<const std::string> arguments, int channel) {
  Require(channel >= AudioInput::kMixChannels, "--channel counts from 0");
  std::vector<AudioSource> sources;
  for (const std::string& argument : arguments) {
    if (IsTableSpecifier(argument)) {
      AppendScript(argument, channel, sources);
    } else {
      sources.push_back(FileSource(argument, channel));
    }
  }
  std::map<std::string, int> uses;
  for (const AudioSource& source : sources) ++uses[source.key];
  std::map<std::string, std::string> names;  // by key
  for (AudioSource& source : sources) {
    if (uses[source.key] > 1) source.key = AsField(source.name);
    const std::string& other = names.emplace(source.key, source.name).first->second;
    Require(other == source.name, "{} and {} would have one key; rename one of them", Quoted(other),
            Quoted(source.name));
  }
  return sources;
}

}  // namespace doppio
