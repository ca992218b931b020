// Recognises raw audio from standard input, and prints each segment as soon as it ends.
#include <doppio/base/command-line.h>
#include <doppio/base/error.h>
#include <doppio/recogniser/recogniser.h>

#include <array>
#include <cstdint>
#include <cstdio>

using namespace doppio;

constexpr std::string_view kUsage = R"(Recognise one channel of 16-bit samples from standard input.
Usage:   recognise-live [options] <recogniser>
Example: arecord -t raw -f S16_LE -r 16000 | recognise-live work/recogniser/tdnnf)";

static void Print(const std::vector<Segment>& segments) {
  for (const Segment& segment : segments) fmt::print("{:.2f} {}\n", segment.start, segment.text());
  Require(std::fflush(stdout) == 0, "can't write the words");
}

int main(int argc, char** argv) {
  return RunMain("recognise-live", [&] {
    int rate = 16000;
    RecogniserOptions options{.confidences = false};
    CommandLine command_line(kUsage);
    command_line.Add("rate", &rate, "Of the samples, in Hz");
    options.Register(command_line);
    const auto [folder] = command_line.Parse<1>(argc, argv);

    Device device({.use_gpu = "no", .num_threads = 1});
    Recogniser recogniser(device, folder, options);
    recogniser.Begin(rate);
    std::array<int16_t, 800> block{};
    while (const size_t count = std::fread(block.data(), sizeof(int16_t), block.size(), stdin))
      Print(recogniser.Accept(Vector(block.begin(), block.begin() + count)));
    Print(recogniser.Finish());
  });
}
