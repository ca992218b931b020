#include "recogniser/align/align-files.h"

#include <algorithm>
#include <set>

#include "base/cores.h"
#include "base/in-order.h"
#include "base/log.h"
#include "base/run-main.h"
#include "base/text.h"
#include "base/words.h"
#include "io/declared-outputs.h"
#include "io/output.h"
#include "io/whole-input.h"
#include "recogniser/align/alignment-file.h"
#include "recogniser/align/corpus-folder.h"
#include "recogniser/align/file-aligner.h"
#include "recogniser/audio-sources.h"
#include "recogniser/speech-finder.h"

namespace doppio {
namespace {

namespace fs = std::filesystem;

AlignmentFormat ChooseFormat(const AlignOptions& options, const std::string& out, bool is_folder) {
  static constexpr std::array<std::string_view, 3> kNames = {"textgrid", "ctm", "json"};
  if (options.format != "auto")
    return Choose<AlignmentFormat>("--format", ToLower(options.format), kNames);
  if (is_folder) return AlignmentFormat::kTextGrid;
  const std::string extension = ToLower(fs::path(out).extension().string());
  return Choose<AlignmentFormat>("the extension of " + out,
                                 extension.substr(extension.empty() ? 0 : 1), kNames);
}

std::string LexiconFor(const RecogniserFolder& folder, const AlignOptions& options) {
  Require(folder.version() > 1 || !options.lexicon.empty(),
          "{} is of version 1, which has no lexicon; give its work folder's data/lexicon.txt as "
          "--lexicon",
          folder.path());
  return options.lexicon.empty() ? folder.File("lexicon.txt") : options.lexicon;
}

struct Outcome {
  AlignmentJob job;
  std::optional<Alignment> alignment;  // none if the speech is too short for the words
  std::optional<std::string> error;    // of a file, so that nothing is known of the transcript
};

class Results {
 public:
  Results(const AlignOptions& options, AlignmentFormat format, bool is_folder)
      : options_(options), format_(format), is_folder_(is_folder) {}

  void Write(const Outcome& outcome) {
    const auto& [job, alignment, error] = outcome;
    ++recordings_;
    if (job.keeps_output) ++kept_;
    if (alignment) {
      const std::string text = Format(job, *alignment);
      job.keeps_output ? WarnIfKeptDiffers(job, text) : WriteFile(job, text);
      Remark(job, *alignment);
    } else {
      ReportError(error.value_or(fmt::format("{} has too little speech for the words of {}",
                                             job.audio.string(), job.transcript.string())));
      ++failures_;
    }
    if (error) return;
    const float score = alignment ? alignment->score : 0;
    const std::string line = fmt::format("{:.3f}\t{}\n", score, job.transcript.string());
    scores_ += line;
    if (score >= options_.min_score) return;
    ++doubtful_;
    if (job.output != "-") WriteBytes("-", line);
  }

  const std::string& scores() const { return scores_; }

  void Close() const {
    constexpr size_t kMostShown = 10;
    std::string some;
    for (size_t shown = 0; const std::string& word : unknown_words_) {
      if (shown++ < kMostShown) some += " " + word;
    }
    if (!some.empty())
      Warn("{} word(s) are not in the lexicon, and have no phones:{}{}", unknown_words_.size(),
           some, unknown_words_.size() > kMostShown ? " ..." : "");
    if (doubtful_ > 0)
      Warn("{} transcript(s) score below {}, and are probably wrong", doubtful_,
           options_.min_score);
    Require(failures_ == 0, "{} of the {} recording(s) could not be aligned", failures_,
            recordings_);
    if (kept_ > 0)
      Log("Kept {} alignment(s) that exist, and scored their transcripts again", kept_);
    Log("Aligned {} recording(s)", recordings_ - kept_);
  }

 private:
  std::string Format(const AlignmentJob& job, const Alignment& alignment) const {
    if (format_ == AlignmentFormat::kTextGrid) return FormatTextGrid(alignment);
    if (format_ == AlignmentFormat::kJson) return FormatJson(alignment, job.audio.string());
    return FormatCtm(alignment, AsField(job.audio.stem()), options_.ctm_phones);
  }

  /// By content, since a corrected transcript that was moved or unpacked keeps its old time.
  static void WarnIfKeptDiffers(const AlignmentJob& job, std::string_view text) {
    Input kept(job.output.string(), {.is_path = true});
    if (ReadRest(kept) != text)
      Warn("{} was kept, but is not what {} now gives; delete it, unless you corrected it by hand",
           job.output.string(), job.transcript.string());
  }

  void WriteFile(const AlignmentJob& job, std::string_view text) const {
    if (is_folder_) fs::create_directories(job.output.parent_path());
    Output output(job.output.string(), /*is_path=*/job.output != "-");
    output.Write(text);
    output.Close();
  }

  void Remark(const AlignmentJob& job, const Alignment& alignment) {
    for (const Alignment::Word& word : alignment.words) {
      if (!word.is_known) unknown_words_.insert(WithoutOuterPunctuation(word.interval.label));
    }
    const auto is_unspoken = [](const Alignment::Word& word) { return word.phones.empty(); };
    if (const auto first = std::ranges::find_if(alignment.words, is_unspoken);
        first != alignment.words.end()) {
      Warn("{}: {} word(s) were not spoken, and have no times; the first is word {}, {}",
           job.transcript.string(), std::ranges::count_if(alignment.words, is_unspoken),
           first - alignment.words.begin() + 1, Quoted(first->interval.label));
    }
    if (is_folder_) return;
    double left_out = 0;
    for (const Alignment::Interval& interval : alignment.left_out)
      left_out += interval.end - interval.start;
    Log("The transcript scores {:.3f}, and leaves out {:.1f} s", alignment.score, left_out);
  }

  const AlignOptions& options_;
  AlignmentFormat format_;
  bool is_folder_;
  std::string scores_;
  std::set<std::string> unknown_words_;
  int recordings_ = 0;
  int kept_ = 0;
  int failures_ = 0;
  int doubtful_ = 0;
};

}  // namespace

void AlignOptions::Register(CommandLine& command_line) {
  command_line.Add("lexicon", &lexicon, "Pronunciations to use in place of the recogniser's");
  command_line.Add(
      "format", &format,
      "textgrid, ctm or json; auto: by the output's extension, and textgrid for folders");
  command_line.Add("ctm-phones", &ctm_phones, "Give a CTM file the phones, and not the words");
  existing.Register(command_line);
  command_line.Add("min-score", &min_score, "List the transcripts that score less, from 0 to 1");
  RegisterChannel(command_line, channel);
  command_line.Add("allow-narrowband", &allow_narrowband, kNarrowbandHelp);
  command_line.Add("num-threads", &threads,
                   "Recordings to align at once; 0 means one for each core");
}

void AlignFiles(const std::string& recogniser, const std::string& audio,
                const std::string& transcript, const std::string& out,
                const AlignOptions& options) {
  const RecogniserFolder folder(recogniser);
  const bool is_folder = fs::is_directory(audio);
  const AlignmentFormat format = ChooseFormat(options, out, is_folder);
  Require(!options.ctm_phones || format == AlignmentFormat::kCtm, "--ctm-phones is for CTM files");
  Require(options.min_score >= 0 && options.min_score <= 1, "--min-score must be from 0 to 1");
  Require(options.threads >= 0, "--num-threads can't be negative");
  Require(options.channel >= AudioInput::kMixChannels, "--channel counts from 0");
  options.existing.Check();
  std::vector<AlignmentJob> jobs = {{audio, transcript, out}};
  if (is_folder) {
    jobs = PairFiles(audio, transcript, out, kAlignmentExtensions[static_cast<int>(format)]);
  } else {
    DeclareOutputs({.main = out});
  }
  for (AlignmentJob& job : jobs) {
    job.keeps_output = fs::is_regular_file(job.output) && !fs::is_empty(job.output) &&
                       options.existing.Keeps(job.output.string());
  }
  if (is_folder) fs::create_directories(out);

  const int threads =
      std::min<int64_t>(options.threads > 0 ? options.threads : UsableCores(), std::ssize(jobs));
  FileAligner aligner(folder, LexiconFor(folder, options), threads, options.allow_narrowband);
  // A job that keeps its output is aligned too, for the score: its transcript may have changed.
  const auto align = [&](int thread, const AlignmentJob& job) {
    try {
      const AudioInput input{job.audio, /*is_path=*/job.audio != "-", options.channel};
      return Outcome{job, aligner.Run(thread, input, job.transcript.string())};
    } catch (const Error& error) {
      return Outcome{.job = job, .error = error.what()};
    }
  };
  Results results(options, format, is_folder);
  auto next = jobs.begin();
  InOrder<AlignmentJob, Outcome>::Run(
      threads, {.read = [&] { return next == jobs.end() ? std::nullopt : std::optional(*next++); },
                .work = align,
                .write = [&](const Outcome& outcome) { results.Write(outcome); },
                .cancel_read = [] {}});
  if (is_folder) {
    Output scores(out + "/scores.tsv", /*is_path=*/true);
    scores.Write(results.scores());
    scores.Close();
  }
  results.Close();
}

}  // namespace doppio
