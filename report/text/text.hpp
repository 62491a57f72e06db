// A report as one screen of text.
#pragma once

#include <string>

#include "report/model/report.hpp"

namespace cudapool {

struct TextStyle {
  bool unicode = false;
  bool colour = false;
  bool shows_now = false;           // the parts of the card as they are, and not at the peak
  bool repeats_post_mortem = true;  // false where it has just been printed
};

// By LC_ALL, LC_CTYPE and LANG, without touching the program's locale.
bool locale_is_utf8(char** environment);

// Every line ends in a newline, and no text in the report can steer a terminal.
std::string to_text(const Report& report, TextStyle style = {});

// The lines of a report, or of a view that the command builds from several.
class Screen {
 public:
  enum class Tone { plain, heading, alert };

  explicit Screen(TextStyle style) : style_(style) {}

  // Makes the text printable, so that no section can forget to.
  void line(std::string_view text, Tone tone = Tone::plain);
  // The first row is the heading. `sides` has an 'l' or an 'r' for each column's alignment.
  void table(const std::vector<std::vector<std::string>>& rows, std::string_view sides);

  [[nodiscard]] TextStyle style() const { return style_; }
  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  TextStyle style_;
  std::string text_;
};

}  // namespace cudapool
