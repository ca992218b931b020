#include "io/saved-state.h"

#include <bit>

#include "base/checksum.h"
#include "base/text.h"
#include "io/object-reader.h"

namespace doppio {
namespace {

static_assert(std::endian::native == std::endian::little, "floats are stored as they are");

constexpr std::string_view kMagic = "doppio-checkpoint";
constexpr int kFormatVersion = 1;

std::string LastLine(uint64_t checksum) { return fmt::format("end {:016x}\n", checksum); }

/// With its newline. Input::ReadLine() would forgive bytes that the checksum must see.
std::string ReadHeading(Input& input) {
  constexpr size_t kLongest = 4096;
  const std::string_view ahead = input.Lookahead(kLongest).substr(0, kLongest);
  const size_t end = ahead.find('\n');
  Require(end != std::string_view::npos, "expected a line at offset {} but found {}",
          input.position(), ahead.empty() ? "the end of the file" : Quoted(ahead));
  input.Skip(end + 1);
  return std::string(ahead.substr(0, end + 1));
}

void CheckVersion(std::string_view heading) {
  const std::vector<std::string_view> fields = Split(heading);
  Require(fields.size() == 2 && fields[0] == kMagic, "expected '{} {}' but found {}", kMagic,
          kFormatVersion, Quoted(heading));
  const int version = ParseNumber<int>(fields[1]);
  Require(version >= 1, "there is no format {}", version);
  if (version > kFormatVersion) {
    throw NewerFormat(fmt::format("it has format {}, but this doppio reads up to format {}",
                                  version, kFormatVersion));
  }
}

SavedState::mapped_type ReadValue(Input& input, std::span<const std::string_view> heading) {
  if (heading.size() == 3 && heading[0] == "text") {
    const int bytes = ParseNumber<int>(heading[2]);
    Require(bytes >= 0, "a text can't have {} bytes", bytes);
    const std::vector<char> text = input.ReadArray<char>(bytes);
    return std::string(text.begin(), text.end());
  }
  Require(heading.size() == 4 && heading[0] == "matrix", "expected a text or a matrix");
  const int rows = ParseNumber<int>(heading[2]);
  const int cols = ParseNumber<int>(heading[3]);
  return Matrix(rows, cols, input.ReadArray<float>(CheckedMatrixSize(rows, cols)));
}

std::string_view PayloadOf(const SavedState::mapped_type& value) {
  if (const auto* text = std::get_if<std::string>(&value)) return *text;
  return BytesOf(std::get<Matrix>(value).values());
}

}  // namespace

void WriteState(Output& output, const SavedState& state) {
  uint64_t checksum = 0;
  const auto write = [&](std::string_view bytes) {
    output.Write(bytes);
    checksum = Checksum(bytes, checksum);
  };
  write(fmt::format("{} {}\n", kMagic, kFormatVersion));
  for (const auto& [name, value] : state) {
    const auto* matrix = std::get_if<Matrix>(&value);
    write(matrix != nullptr ? fmt::format("matrix {} {} {}\n", name, matrix->rows(), matrix->cols())
                            : fmt::format("text {} {}\n", name, PayloadOf(value).size()));
    write(PayloadOf(value));
    output.Write("\n");
  }
  output.Write(LastLine(checksum));
}

SavedState ReadState(Input& input) {
  std::string heading = ReadHeading(input);
  CheckVersion(heading);
  uint64_t checksum = Checksum(heading);
  SavedState state;
  while (heading = ReadHeading(input), !heading.starts_with("end ")) {
    InContext(Quoted(Trim(heading)), [&] {
      const std::vector<std::string_view> fields = Split(heading);
      SavedState::mapped_type value = ReadValue(input, fields);
      Require(input.Get() == '\n', "no newline follows its value");
      checksum = Checksum(PayloadOf(value), Checksum(heading, checksum));
      state.emplace(fields[1], std::move(value));
    });
  }
  Require(heading == LastLine(checksum), "its checksum does not match its contents");
  Require(input.Peek() == Input::kEnd, "there are bytes after its end");
  return state;
}

}  // namespace doppio
