// SubRip (SRT) and WebVTT subtitles.
#pragma once

#include <string>

#include "recogniser/recogniser.h"

namespace doppio {

enum class SubtitleFormat { kSrt, kVtt };

inline constexpr std::string_view kVttHeader = "WEBVTT\n\n";

/// Cuts a segment into cues of up to two lines and seven seconds. `cues` counts those of the file.
/// Words that look like markup are shown as they are.
std::string FormatCues(const Segment& segment, SubtitleFormat format, int& cues);

}  // namespace doppio
