#include "feat/wave.h"

#include <limits>

#include "feat/test-audio.h"
#include "io/table-reader.h"
#include "support/matrices.h"
#include "support/sandbox.h"

namespace doppio {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::Pair;

constexpr size_t kRiffLengthAt = 4;
constexpr size_t kDataLengthAt = 40;  // in a file with a plain format chunk and no others

class WaveTest : public SandboxTest {
 protected:
  Wave Read(const std::string& bytes) const { return ReadObject<Wave>(WriteFile("audio", bytes)); }

  Vector Samples(const std::string& bytes) const {
    const Wave wave = Read(bytes);
    return {wave.samples.values().begin(), wave.samples.values().end()};
  }

  /// The key and the number of samples of each entry.
  static std::vector<std::pair<std::string, int>> Lengths(const std::string& rspecifier) {
    std::vector<std::pair<std::string, int>> lengths;
    for (const auto& [key, wave] : SequentialReader<Wave>(rspecifier)) {
      lengths.emplace_back(key, wave.samples.cols());
    }
    return lengths;
  }

  std::string Flac(const Vector& samples) const {
    WriteFile("in.wav", plain.File(samples));
    Succeed("flac --silent --force --no-padding -o out.flac in.wav");
    return ReadFile("out.flac");
  }

  std::string WithNumber(std::string file, size_t at, uint32_t number) const {
    return file.replace(at, 4, plain.Number(number, 4));
  }

  const WavFormat plain;
  const Vector coarse{0, 256, -512, 32512, -32768};  // 8 bits hold these exactly
};

class FlacTest : public WaveTest {
 protected:
  void SetUp() override {
    if (Shell("command -v flac").status != 0) GTEST_SKIP() << "the flac program is missing";
  }
};

TEST_F(WaveTest, EveryEncodingGivesTheSameScale) {
  for (const auto& [bits, is_float] : std::vector<std::pair<int, bool>>{
           {8, false}, {16, false}, {24, false}, {32, false}, {32, true}, {64, true}}) {
    for (const bool extensible : {false, true}) {
      for (const bool big_endian : {false, true}) {
        const WavFormat format{
            .bits = bits, .is_float = is_float, .extensible = extensible, .big_endian = big_endian};
        SCOPED_TRACE(fmt::format("{} {} {} {}", bits, is_float, extensible, big_endian));
        EXPECT_EQ(Samples(format.File(coarse)), coarse);
      }
    }
  }
}

TEST_F(WaveTest, KeepsWhatSixteenBitsCannotHold) {
  EXPECT_THAT(Samples(WavFormat{.bits = 24}.File({0.25, -1.5})), ElementsAre(0.25, -1.5));
  EXPECT_THAT(Samples(WavFormat{.bits = 32, .is_float = true}.File({50000})), ElementsAre(50000));
}

TEST_F(WaveTest, ChannelsBecomeRows) {
  const Wave wave = Read(WavFormat{.rate = 8000, .channels = 2}.File({1, -1, 2, -2, 3, -3}));
  EXPECT_EQ(wave.sample_rate, 8000);
  EXPECT_FLOAT_EQ(wave.duration(), 3 / 8000.0);
  EXPECT_EQ(wave.samples, MakeMatrix({{1, 2, 3}, {-1, -2, -3}}));
}

TEST_F(WaveTest, SkipsOddChunksWithOrWithoutPadding) {
  const std::string padded = plain.Chunk("note", "abc");
  for (const std::string& note : {padded, padded.substr(0, padded.size() - 1)}) {
    std::string chunks = note;
    chunks.append(plain.FormatChunk()).append(note).append(plain.DataChunk(coarse)).append(note);
    EXPECT_EQ(Samples(plain.Riff(chunks)), coarse);
  }
}

TEST_F(WaveTest, PlaceholderLengthsMeanTheRestOfTheStream) {
  for (const uint32_t length : {0U, 0x7ffff000U, 0x7fffefffU, 0x80000000U, 0xffffffffU}) {
    EXPECT_EQ(Samples(WithNumber(plain.File(coarse), kDataLengthAt, length)), coarse) << length;
  }
  const std::string too_few = WithNumber(plain.File(coarse), kDataLengthAt, 2);
  EXPECT_EQ(Samples(WithNumber(too_few, kRiffLengthAt, 0xffffffff)), coarse);
  EXPECT_THAT(Samples(plain.File({})), testing::IsEmpty());
}

TEST_F(WaveTest, WrongRiffLengthMattersOnlyInAnArchive) {
  const std::string file = plain.File(coarse);
  const std::string wrong = WithNumber(file, kRiffLengthAt, file.size());
  EXPECT_EQ(Samples(wrong), coarse);
  EXPECT_THAT([&] { Lengths("ark:" + WriteFile("a.ark", "a " + wrong + "long-key " + file)); },
              FailsWith("length of 54 bytes is wrong"));
}

TEST_F(WaveTest, ReadsArchivesOffsetsAndCommands) {
  const WavFormat bytes{.bits = 8};
  const std::string first = bytes.File(coarse);  // ends with padding
  const std::string second =
      plain.Riff(plain.FormatChunk() + plain.DataChunk({1, 2}) + plain.Chunk("LIST", "odd"));
  const std::string ark = WriteFile("a.ark", "a " + first + "b " + second + "c " + first);
  EXPECT_THAT(Lengths("ark:" + ark), ElementsAre(Pair("a", 5), Pair("b", 2), Pair("c", 5)));

  const std::string wav = WriteFile("a.wav", first);
  const std::string scp = WriteFile(
      "wav.scp", fmt::format("x {0}\ny {1}:{2}\nz cat {0} |\n", wav, ark, first.size() + 4));
  EXPECT_THAT(Lengths("scp:" + scp), ElementsAre(Pair("x", 5), Pair("y", 2), Pair("z", 5)));
}

TEST_F(FlacTest, AudioOfUnknownLengthDoesNotSwallowAnArchive) {
  const std::string streamed = WithNumber(plain.File(coarse), kDataLengthAt, 0xffffffff);
  for (const std::string& file : {streamed, Flac(coarse)}) {
    const std::string ark = WriteFile("a.ark", fmt::format("a {0}b {0}", file));
    EXPECT_THAT([&] { Lengths("ark:" + ark); }, FailsWith("another recording follows"));
  }
}

TEST_F(WaveTest, ShortFileNamesItselfAndBothLengths) {
  const std::string wav = WriteFile("cut.wav", plain.File(Voice(100)).substr(0, 44 + 150));
  EXPECT_THAT([&] { Lengths("scp:" + WriteFile("wav.scp", "utt7 " + wav)); },
              FailsWith("cut.wav", "utt7", "says 200 bytes", "there are 150"));
  EXPECT_THAT([&] { Read(WithNumber(plain.File(coarse), kDataLengthAt, 4'000'000'000)); },
              FailsWith("says 4000000000 bytes", "there are 10"));
  EXPECT_THAT([&] { Read(plain.File(coarse).substr(0, 30)); }, FailsWith("before its samples"));
}

TEST_F(FlacTest, ReadsFlacFromFilesAndPipes) {
  const Vector voice = Voice(10000);
  EXPECT_EQ(Samples(Flac(voice)), voice);

  // Between two pipes the encoder can't know the number of samples.
  const Wave piped = ReadObject<Wave>(
      fmt::format("tail -c +45 {} | flac --totally-silent --force-raw-format --endian=little "
                  "--sign=signed --channels=1 --bps=16 --sample-rate=16000 --stdout - |",
                  Path("in.wav")));
  EXPECT_THAT(piped.samples.values(), ElementsAreArray(voice));
}

TEST_F(FlacTest, RefusesDamagedFlac) {
  std::string flac = Flac(Voice(10000));
  EXPECT_THAT([&] { Read(flac.substr(0, flac.size() / 2)); }, FailsWith("says 10000 samples"));
  flac[flac.size() / 2] ^= 0x10;
  EXPECT_THAT([&] { Read(flac); }, FailsWith("damaged"));
}

TEST_F(WaveTest, SaysWhatIsNotAudio) {
  EXPECT_THAT([&] { Read(""); }, FailsWith("no bytes"));
  EXPECT_THAT([&] { Read("NIST_1A\n   1024\n"); }, FailsWith("'NIST_1A", "sph2pipe"));
  EXPECT_THAT([&] { Read("RIFF1234AVI "); }, FailsWith("'AVI '"));
  EXPECT_THAT([&] { Read(plain.Riff(plain.DataChunk(coarse))); }, FailsWith("can't decode"));
  const Vector bad{0, std::numeric_limits<float>::infinity()};
  EXPECT_THAT(([&] { Read(WavFormat{.bits = 32, .is_float = true}.File(bad)); }),
              FailsWith("sample 1 of channel 0 is inf"));
}

}  // namespace
}  // namespace doppio
