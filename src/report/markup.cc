#include "report/markup.h"

#include <fmt/format.h>

namespace doppio {

Markup::Markup(std::string_view text) {
  for (const char c : text) {
    if (std::string_view("<>&\"'").find(c) == std::string_view::npos) {
      source_ += c;
    } else {
      source_ += fmt::format("&#{};", int{c});
    }
  }
}

Markup Markup::Raw(std::string source) {
  Markup markup;
  markup.source_ = std::move(source);
  return markup;
}

Markup& Markup::operator+=(const Markup& more) {
  source_ += more.source_;
  return *this;
}

Attribute::Attribute(std::string_view name, std::string_view value)
    : source(fmt::format(" {}=\"{}\"", name, Markup(value).source())) {}

Attribute::Attribute(std::string_view name, double value)
    : Attribute(name, fmt::format("{:.1f}", value)) {}

Markup Element(std::string_view tag, std::initializer_list<Attribute> attributes,
               const Markup& content) {
  std::string source = fmt::format("<{}", tag);
  for (const Attribute& attribute : attributes) source += attribute.source;
  return Markup::Raw(fmt::format("{}>{}</{}>", source, content.source(), tag));
}

}  // namespace doppio
