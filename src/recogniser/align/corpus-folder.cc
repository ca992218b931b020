#include "recogniser/align/corpus-folder.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kAudioExtensions =
    ".wav .flac .mp3 .ogg .opus .oga .aif .aiff .au .caf .sph .w64";
constexpr std::string_view kTextExtensions = ".lab .txt";

/// By their paths below the folder, without the extension.
std::map<fs::path, fs::path> FindFiles(const fs::path& folder, std::string_view extensions) {
  const std::vector<std::string_view> wanted = Split(extensions);
  std::map<fs::path, fs::path> files;
  std::set<fs::path> folders = {fs::canonical(folder)};
  for (const fs::path& file :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    Require(!fs::is_directory(file) || folders.insert(fs::canonical(file)).second,
            "through a link, {} is a folder that is there twice", file.string());
    // macOS leaves a ._NAME.wav beside each file.
    if (std::ranges::count(wanted, ToLower(file.extension().string())) == 0 ||
        file.filename().string().starts_with('.') || fs::is_directory(file))
      continue;
    const auto [other, is_new] =
        files.emplace(file.lexically_relative(folder).replace_extension(), file);
    Require(is_new, "{} and {} have one name; move one of them away", other->second.string(),
            file.string());
  }
  return files;
}

}  // namespace

std::vector<AlignmentJob> PairFiles(const fs::path& audio, const fs::path& transcripts,
                                    const fs::path& out, std::string_view extension) {
  Require(fs::is_directory(transcripts), "{} is a folder, so {} must be one too", audio.string(),
          transcripts.string());
  std::map<fs::path, fs::path> texts = FindFiles(transcripts, kTextExtensions);
  std::vector<AlignmentJob> jobs;
  for (const auto& [name, file] : FindFiles(audio, kAudioExtensions)) {
    if (const auto text = texts.extract(name)) {
      jobs.push_back({file, text.mapped(), fmt::format("{}.{}", (out / name).string(), extension)});
    } else {
      Warn("{} has no transcript in a .lab or .txt file", file.string());
    }
  }
  for (const auto& [name, file] : texts)
    Warn("{} has no audio in any of {}", file.string(), kAudioExtensions);
  Require(!jobs.empty(), "{} has no audio with a transcript", audio.string());
  return jobs;
}

}  // namespace doppio
