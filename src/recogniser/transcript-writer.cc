#include "recogniser/transcript-writer.h"

#include <array>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/log.h"
#include "base/run-main.h"
#include "base/text.h"
#include "profile/json.h"
#include "recogniser/subtitles.h"
#include "recogniser/timed-text.h"

namespace doppio {
namespace {

constexpr std::array<std::string_view, 6> kFormats = {"text", "table", "ctm", "json", "srt", "vtt"};

std::string JsonLine(std::string_view file, const Segment& segment) {
  Json words = Json::array();
  for (const Segment::Word& word : segment.words) {
    words.push_back({{"word", word.word},
                     {"start", ToThousandths(word.start)},
                     {"end", ToThousandths(word.end)},
                     {"confidence", ToThousandths(word.confidence)}});
  }
  Json alternatives = Json::array();
  for (const auto& [text, cost] : segment.alternatives)
    alternatives.push_back({{"text", text}, {"cost", ToThousandths(cost)}});
  return OneLine({{"file", file},
                  {"start", ToThousandths(segment.start)},
                  {"end", ToThousandths(segment.end)},
                  {"text", segment.text()},
                  {"words", words},
                  {"alternatives", alternatives}}) +
         "\n";
}

}  // namespace

void TranscriptOptions::Register(CommandLine& command_line) {
  command_line.Add("format", &format,
                   "text: a line for each segment; table: a key and its words for each recording; "
                   "ctm; json: an object on a line for each segment; srt or vtt: subtitles");
  command_line.Add("output-dir", &output_dir,
                   "Write a file for each recording into this folder, and not to standard output");
  existing.Register(command_line);
}

TranscriptWriter::TranscriptWriter(const TranscriptOptions& options,
                                   std::span<const AudioSource> sources)
    : format_(Choose<Format>("--format", options.format, kFormats)), folder_(options.output_dir) {
  options.existing.Check();
  if (folder_.empty()) {
    Require(!options.existing.overwrite && !options.existing.skip,
            "--overwrite and --skip-existing need --output-dir");
    Require(sources.size() == 1 || (format_ != Format::kSrt && format_ != Format::kVtt),
            "subtitles are for one recording; give --output-dir for several");
    pending_.assign(sources.begin(), sources.end());
    return;
  }
  std::set<std::string> files;
  for (const AudioSource& source : sources) {
    const std::string file = FileFor(source);
    Require(files.insert(file).second, "two recordings would both be written to {}", file);
    // An empty file counts: it is the transcript of a recording without speech.
    if (!std::filesystem::exists(file) || !options.existing.Keeps(file)) pending_.push_back(source);
  }
  if (const size_t kept = sources.size() - pending_.size(); kept > 0)
    Log("Kept {} transcript(s) that exist", kept);
  std::filesystem::create_directories(folder_);
}

std::string TranscriptWriter::FileFor(const AudioSource& source) const {
  const std::filesystem::path name(source.name);
  const bool is_text = format_ == Format::kText || format_ == Format::kTable;
  std::string stem = source.input.is_path ? name.stem().string() : source.key;
  std::ranges::replace(stem, '/', '_');
  return fmt::format("{}/{}.{}", folder_, stem,
                     is_text ? "txt" : kFormats[static_cast<int>(format_)]);
}

void TranscriptWriter::Begin(const AudioSource& source) {
  source_ = &source;
  table_line_ = source.key;
  cues_ = 0;
  has_words_ = false;
  output_ = std::make_unique<Output>(folder_.empty() ? "-" : FileFor(source),
                                     /*is_path=*/!folder_.empty());
  if (format_ == Format::kVtt) output_->Write(kVttHeader);
}

void TranscriptWriter::Write(const Segment& segment) {
  switch (format_) {
    case Format::kText:
      output_->Write(segment.text() + "\n");
      break;
    case Format::kTable:
      table_line_.append(" ").append(segment.text());
      break;
    case Format::kCtm:
      for (const auto& [word, start, end, confidence] : segment.words)
        output_->Write(CtmLine(source_->key, start, end, word, confidence));
      break;
    case Format::kJson:
      output_->Write(JsonLine(source_->name, segment));
      break;
    case Format::kSrt:
      output_->Write(FormatCues(segment, SubtitleFormat::kSrt, cues_));
      break;
    case Format::kVtt:
      output_->Write(FormatCues(segment, SubtitleFormat::kVtt, cues_));
  }
  output_->Flush();
  has_words_ = true;
}

void TranscriptWriter::End() {
  if (format_ == Format::kTable) output_->Write(table_line_ + "\n");
  output_->Close();
  output_.reset();
}

void TranscriptWriter::Abandon(std::string_view error) {
  ReportError(fmt::format("{}: {}", source_->place(), error));
  ++failures_;
  if (source_->is_live && has_words_) End();
  output_.reset();
}

}  // namespace doppio
