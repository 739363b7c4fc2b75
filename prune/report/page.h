#pragma once

#include <string>

#include "prune/report/table.h"

namespace prune {

/// One result, for a terminal, for programs and for a browser.
struct Documents {
  std::string text;
  std::string json;
  std::string html{};
  std::string brief{};  ///< In place of the text, unless all of that is asked for.
};

/// One HTML file that needs no network. Its one script sorts the tables. Text is plain unless it is
/// called `html`.
class Page {
 public:
  explicit Page(std::string title) : title_(std::move(title)) {}

  enum class Tone { neutral, good, doubtful, bad };

  /// `headline` answers, in a few words, whether to use the model.
  void verdict(const std::string& text, const std::string& headline = "",
               Tone tone = Tone::neutral);
  void heading(const std::string& text);
  void paragraph(const std::string& text);
  void warnings(const std::vector<std::string>& texts);
  /// Closed until the reader opens it.
  void folded(const std::string& title, const std::string& html);
  void add_html(const std::string& html) { body_ += html; }
  std::string html() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace prune
