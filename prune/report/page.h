#pragma once

#include <string>

#include "prune/report/table.h"

namespace prune {

/// One result, for a terminal, for programs and for a browser.
struct Documents {
  std::string text;
  std::string json;
  std::string html{};
};

/// One HTML file that needs no network and runs no script. All but `add_html` take plain text.
class Page {
 public:
  explicit Page(std::string title) : title_(std::move(title)) {}

  void verdict(const std::string& text);
  void heading(const std::string& text);
  void paragraph(const std::string& text);
  void add_html(const std::string& html) { body_ += html; }
  std::string html() const;

 private:
  std::string title_;
  std::string body_;
};

}  // namespace prune
