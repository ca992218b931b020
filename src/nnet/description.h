// Public header. A common network in one line, in place of a prototype.
#pragma once

#include <string>
#include <string_view>

namespace doppio {

/// The prototype that `source` stands for: a description, such as
/// "net:440,6*sigmoid:2048,softmax:9000" (see docs/reference/models.md), or else an rxfilename.
std::string LoadPrototype(std::string_view source);

}  // namespace doppio
