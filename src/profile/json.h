// What the writers and readers of JSON share.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>
#include <string>

#include "profile/card-state.h"
#include "profile/roofline.h"

namespace doppio {

using Json = nlohmann::ordered_json;

/// Without a newline. Bytes that are not UTF-8 become U+FFFD.
inline std::string OneLine(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

inline Json OrNull(const std::optional<double>& value) { return value ? Json(*value) : Json(); }

Json ToJson(const CardState& state);
Json ToJson(const Peaks& peaks);
/// Throws an Error that names the field.
Peaks PeaksFromJson(const Json& json);

}  // namespace doppio
