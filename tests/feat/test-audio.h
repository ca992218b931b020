// Generated audio for tests. WAV files are put together byte by byte, without libsndfile.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <random>
#include <string>

#include "matrix/matrix.h"

namespace doppio {

/// Whole numbers: a rising tone and its harmonics, swelling, over noise and an offset. The noise
/// fills every filter, so that no output is mere rounding error.
inline Vector Voice(int samples, int seed = 1) {
  std::mt19937 engine(seed);
  std::normal_distribution<double> noise(0, 300);
  Vector voice(samples);
  for (int i = 0; i < samples; ++i) {
    const double phase = 2 * std::numbers::pi * (0.008 + 0.001 * seed + 2e-7 * i) * i;
    double tone = 0;
    for (int harmonic = 1; harmonic <= 8; ++harmonic) tone += std::sin(harmonic * phase) / harmonic;
    voice[i] =
        std::round(static_cast<float>(200 + 4000 * std::sin(i / 900.0) * tone + noise(engine)));
  }
  return voice;
}

/// An encoding, and the pieces of a WAV file in it.
struct WavFormat {
  int rate = 16000;
  int channels = 1;
  int bits = 16;
  bool is_float = false;
  bool extensible = false;
  bool big_endian = false;

  std::string Number(uint64_t value, int size) const {
    std::string bytes;
    for (int i = 0; i < size; ++i) bytes.push_back(static_cast<char>(value >> (8 * i)));
    if (big_endian) std::ranges::reverse(bytes);
    return bytes;
  }

  std::string Chunk(const std::string& tag, const std::string& body) const {
    return tag + Number(body.size(), 4) + body + std::string(body.size() % 2, '\0');
  }

  std::string FormatChunk() const {
    const int code = is_float ? 3 : 1;
    const int block = channels * bits / 8;
    std::string body = Number(extensible ? 0xfffe : code, 2) + Number(channels, 2) +
                       Number(rate, 4) + Number(rate * block, 4) + Number(block, 2) +
                       Number(bits, 2);
    if (extensible) {
      body += Number(22, 2) + Number(bits, 2) + Number(0, 4) + Number(code, 4) + Number(0, 2) +
              Number(0x10, 2) + std::string("\x80\0\0\xaa\0\x38\x9b\x71", 8);
    }
    return Chunk("fmt ", body);
  }

  /// `samples` are interleaved, on a scale of +-32768.
  std::string DataChunk(const Vector& samples) const {
    std::string body;
    for (const float sample : samples) body += Number(Encode(sample / 32768), bits / 8);
    return Chunk("data", body);
  }

  std::string Riff(const std::string& chunks) const {
    return (big_endian ? "RIFX" : "RIFF") + Number(chunks.size() + 4, 4) + "WAVE" + chunks;
  }

  std::string File(const Vector& samples) const { return Riff(FormatChunk() + DataChunk(samples)); }

 private:
  uint64_t Encode(float value) const {
    if (!is_float) return std::llround(std::ldexp(value, bits - 1)) + (bits == 8 ? 128 : 0);
    return bits == 32 ? std::bit_cast<uint32_t>(value) : std::bit_cast<uint64_t>(double{value});
  }
};

}  // namespace doppio
