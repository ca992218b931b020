// HTML and SVG, built so that text can't turn into markup by oversight.
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

namespace doppio {

class Markup {
 public:
  Markup() = default;
  /// Text, which is escaped.
  Markup(std::string_view text);
  Markup(const std::string& text) : Markup(std::string_view(text)) {}
  Markup(const char* text) : Markup(std::string_view(text)) {}

  /// For our own constants alone.
  static Markup Raw(std::string source);

  const std::string& source() const { return source_; }
  Markup& operator+=(const Markup& more);
  friend Markup operator+(Markup first, const Markup& second) { return first += second; }

 private:
  std::string source_;
};

/// A name and a value, which is escaped.
struct Attribute {
  Attribute(std::string_view name, std::string_view value);
  Attribute(std::string_view name, double value);

  std::string source;
};

Markup Element(std::string_view tag, std::initializer_list<Attribute> attributes,
               const Markup& content = {});
inline Markup Element(std::string_view tag, const Markup& content) {
  return Element(tag, {}, content);
}

}  // namespace doppio
