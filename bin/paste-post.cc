#include <deque>
#include <limits>
#include <numeric>

#include "base/command-line.h"
#include "base/log.h"
#include "base/text.h"
#include "io/declared-outputs.h"
#include "io/table-reader.h"
#include "io/table-writer.h"

using namespace doppio;

constexpr std::string_view kUsage =
    R"(Join the targets of several tasks, giving each the ids after those before it.
Usage:   paste-post [options] <lengths-rspecifier> <widths> <posteriors-rspecifier>... <posteriors-wspecifier>
Example: paste-post 'ark:feat-to-len scp:feats.scp ark:- |' 1029:1124 ark:a.post ark:b.post ark:both.post)";

namespace {

struct Stream {
  RandomAccessReader<Posterior> table;
  int first_id;
  int width;
  std::optional<Posterior> targets;  // of the present utterance

  void Load(const std::string& key, int frames) {
    targets = table.Take(key);
    if (!targets) return;
    const std::string place = UtterancePlace(table.name(), key);
    Require(targets->frames() == frames, "{}: there are {} frames, not {}", place,
            targets->frames(), frames);
    for (const PosteriorEntry& entry : targets->entries()) {
      Require(entry.id >= 0 && entry.id < width, "{}: the id {} is not below the width {}", place,
              entry.id, width);
    }
  }
};

Posterior Paste(const std::deque<Stream>& streams, int frames) {
  Posterior pasted;
  for (int t = 0; t < frames; ++t) {
    for (const Stream& stream : streams) {
      if (!stream.targets) continue;
      for (const auto& [id, weight] : stream.targets->Frame(t))
        pasted.Add({stream.first_id + id, weight});
    }
    pasted.EndFrame();
  }
  return pasted;
}

std::deque<Stream> OpenStreams(std::string_view list, std::span<const std::string> tables) {
  const std::vector<int> widths = InContext("the widths", [&] { return ParsePositiveList(list); });
  Require(widths.size() == tables.size(), "there are {} widths but {} tables", widths.size(),
          tables.size());
  Require(
      std::accumulate(widths.begin(), widths.end(), int64_t{0}) <= std::numeric_limits<int>::max(),
      "the widths add up to too much");
  std::deque<Stream> streams;
  for (size_t i = 0; i < tables.size(); ++i) {
    const int first_id = streams.empty() ? 0 : streams.back().first_id + streams.back().width;
    streams.push_back({RandomAccessReader<Posterior>(tables[i]), first_id, widths[i]});
  }
  return streams;
}

}  // namespace

int main(int argc, char** argv) {
  return RunMain("paste-post", [&] {
    bool allow_partial = false;
    CommandLine command_line(kUsage);
    command_line.Add("allow-partial", &allow_partial,
                     "Keep an utterance that only some tasks have");
    const std::vector<std::string> arguments = command_line.Parse(argc, argv, 5, 1000);
    DeclareOutputs({.main = arguments.back()});

    std::deque<Stream> streams =
        OpenStreams(arguments[1], std::span(arguments).subspan(2, arguments.size() - 3));
    TableWriter<Posterior> writer(arguments.back());
    int64_t written = 0;
    int64_t left_out = 0;
    for (const auto& [key, frames] : SequentialReader<int>(arguments[0])) {
      size_t found = 0;
      for (Stream& stream : streams) {
        stream.Load(key, frames);
        found += stream.targets ? 1 : 0;
      }
      if (found < (allow_partial ? 1 : streams.size())) {
        Warn("Utterance {} is left out: {} of the {} tables have it", key, found, streams.size());
        ++left_out;
        continue;
      }
      writer.Write(key, Paste(streams, frames));
      ++written;
    }
    for (Stream& stream : streams) stream.table.Close();
    Require(written > 0, "no utterance is in {} of the tables", allow_partial ? "any" : "all");
    writer.Close();
    Log("Pasted {} utterances, and left {} out", written, left_out);
  });
}
