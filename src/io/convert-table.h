#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "io/table-reader.h"
#include "io/table-writer.h"

namespace doppio {

/// Writes convert(value) for each entry of a table, and returns how many there were. An error gets
/// the table and the key put in front. A table without entries is an error too.
template <typename From, typename Convert>
int64_t ConvertTable(std::string_view rspecifier, std::string_view wspecifier,
                     const Convert& convert) {
  SequentialReader<From> reader(rspecifier);
  TableWriter<std::invoke_result_t<Convert, From&>> writer(wspecifier);
  int64_t count = 0;
  for (TableEntry<From>& entry : reader) {
    writer.Write(entry.key, InContext(UtterancePlace(reader.name(), entry.key),
                                      [&] { return convert(entry.value); }));
    ++count;
  }
  Require(count > 0, "{}: there are no utterances", reader.name());
  writer.Close();
  return count;
}

}  // namespace doppio
