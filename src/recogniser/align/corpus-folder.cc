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
constexpr std::string_view kUnreadableExtensions = ".m4a .aac .amr .wma .3gp .mp4 .mov .mkv .webm";
constexpr std::string_view kTextExtensions = ".lab .txt";

/// By their paths below a folder, without the extension.
using Files = std::multimap<fs::path, fs::path>;

Files FindFiles(const fs::path& folder, std::string_view extensions) {
  const std::vector<std::string_view> wanted = Split(extensions);
  Files files;
  std::set<fs::path> folders = {fs::canonical(folder)};
  for (const fs::path& file :
       fs::recursive_directory_iterator(folder, fs::directory_options::follow_directory_symlink)) {
    Require(!fs::is_directory(file) || folders.insert(fs::canonical(file)).second,
            "through a link, {} is a folder that is there twice", file.string());
    // macOS leaves a ._NAME.wav beside each file.
    if (std::ranges::count(wanted, ToLower(file.extension().string())) == 0 ||
        file.filename().string().starts_with('.') || fs::is_directory(file))
      continue;
    files.emplace(file.lexically_relative(folder).replace_extension(), file);
  }
  return files;
}

void RequireOneOfEachName(const Files& files) {
  const auto first = std::ranges::adjacent_find(files, {}, &Files::value_type::first);
  if (first != files.end())
    Fail("{} and {} have one name; move one of them away", first->second.string(),
         std::next(first)->second.string());
}

}  // namespace

std::vector<AlignmentJob> PairFiles(const fs::path& audio, const fs::path& transcripts,
                                    const fs::path& out, std::string_view extension) {
  Require(fs::is_directory(transcripts), "{} is a folder, so {} must be one too", audio.string(),
          transcripts.string());
  Files texts = FindFiles(transcripts, kTextExtensions);
  Files recordings = FindFiles(audio, kAudioExtensions);
  RequireOneOfEachName(texts);
  RequireOneOfEachName(recordings);
  // Until such a recording has a converted copy, it must fail the run and not be passed over.
  for (const auto& [name, file] : FindFiles(audio, kUnreadableExtensions)) {
    if (!recordings.contains(name)) recordings.emplace(name, file);
  }
  std::vector<AlignmentJob> jobs;
  for (const auto& [name, file] : recordings) {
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
