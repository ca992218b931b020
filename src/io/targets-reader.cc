#include "io/targets-reader.h"

#include <charconv>

#include "base/error.h"
#include "base/text-checks.h"
#include "base/text.h"

namespace doppio {
namespace {

// A pipe can't vouch for a count, so room for more frames than this is made as they arrive.
constexpr int kMostFramesReserved = 1 << 16;

// Either form has at least one cell for each frame.
int ReadFrameCount(ObjectReader& reader) {
  const int frames = reader.ReadCount("frames");
  reader.input().RequireRemaining(frames * ObjectReader::kCellBytes);
  return frames;
}

// The usual case in a tight loop: integers with a space after each, as far as the buffer has them.
// Returns whether it took any.
bool TakePlainLabels(Input& input, std::vector<int>& labels) {
  const std::string_view ahead = input.Lookahead(1);
  const char* next = ahead.data();
  const char* end = next + ahead.size();
  for (int label = 0;; labels.push_back(label)) {
    const auto [stop, status] = std::from_chars(next, end, label);
    if (status != std::errc() || stop == end || *stop != ' ') break;
    next = stop + 1;
  }
  input.Skip(next - ahead.data());
  return next != ahead.data();
}

Posterior ReadBinaryPosterior(ObjectReader& reader) {
  const int frames = ReadFrameCount(reader);
  const int reserved = std::min(frames, kMostFramesReserved);
  Posterior posterior;
  posterior.Reserve(reserved, reserved);
  try {
    for (int t = 0; t < frames; ++t) {
      const int entries = reader.ReadInt();
      Require(entries >= 0, "expected a number of entries but found {}", entries);
      for (int i = 0; i < entries; ++i) {
        posterior.Add({.id = reader.ReadInt(), .weight = reader.ReadFloat()});
      }
      posterior.EndFrame();
    }
  } catch (const Error& error) {
    Fail("frame {} of a posterior of {} frames: {}", posterior.frames(), frames, error.what());
  }
  return posterior;
}

Posterior ReadTextPosterior(ObjectReader& reader) {
  Input& input = reader.input();
  Posterior posterior;
  const auto require_more = [&] {
    Require(PeekInLine(input) != '\n', "the line ends inside frame {} of a posterior",
            posterior.frames());
  };
  while (PeekInLine(input) != '\n') {
    if (input.Peek() != '[') {
      Fail(
          "expected '[' to start frame {} of a posterior but found {}; ali-to-post converts "
          "alignments",
          posterior.frames(), Quoted(reader.ReadToken()));
    }
    input.Skip(1);
    while (PeekInLine(input) != ']') {
      require_more();
      const int id = reader.ReadInt();
      require_more();
      posterior.Add({.id = id, .weight = reader.ReadFloat()});
    }
    input.Skip(1);
    posterior.EndFrame();
  }
  input.Get();
  return posterior;
}

}  // namespace

std::vector<int> ReadAlignment(ObjectReader& reader) {
  std::vector<int> labels;
  if (reader.binary()) {
    const int frames = ReadFrameCount(reader);
    labels.reserve(std::min(frames, kMostFramesReserved));
    for (int t = 0; t < frames; ++t) labels.push_back(reader.ReadInt());
  } else {
    while (PeekInLine(reader.input()) != '\n') {
      if (!TakePlainLabels(reader.input(), labels)) labels.push_back(reader.ReadInt());
    }
    reader.input().Get();
  }
  return labels;
}

Posterior ReadPosterior(ObjectReader& reader) {
  return reader.binary() ? ReadBinaryPosterior(reader) : ReadTextPosterior(reader);
}

int PeekInLine(Input& input) {
  bool has_return = false;
  while (input.Peek() != '\n' && IsSpace(input.Peek())) has_return |= input.Get() == '\r';
  Require(!has_return || input.Peek() == '\n' || input.Peek() == Input::kEnd, "{}",
          kLoneReturnMessage);
  return input.Peek() == Input::kEnd ? '\n' : input.Peek();
}

}  // namespace doppio
