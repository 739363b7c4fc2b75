#include "prune/report/page.h"

#include <fmt/core.h>

namespace prune {
namespace {

constexpr const char* kStyle = R"(
body { font: 15px/1.5 system-ui, sans-serif; color: #1d2430; max-width: 980px; margin: 2em auto; padding: 0 1em }
h1 { font-size: 1.6em; margin-bottom: .3em } h2 { font-size: 1.15em; margin: 1.8em 0 .4em }
p { white-space: pre-line; overflow-wrap: anywhere }
table { border-collapse: collapse; font-size: 13px; display: block; overflow-x: auto }
th, td { padding: 2px 10px; text-align: left; border-bottom: 1px solid #e3e6ec }
.n { text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap }
td:nth-child(-n+2) { white-space: nowrap }
.verdict { font-size: 1.15em; background: #eef4fc; border-left: 4px solid #1f6fd0; padding: .7em 1em }
.heat { display: inline-block; max-width: 100%; vertical-align: top; margin: 0 14px 12px 0 }
figure { margin: 0 0 1em; overflow-wrap: anywhere } figure svg { width: 49%; margin: 0 .5% 0 0 }
svg { font-size: 12px; max-width: 100%; margin: 4px 6px 4px 0 }
)";

}  // namespace

void Page::verdict(const std::string& text) {
  body_ += "<p class=\"verdict\">" + escape_html(text) + "</p>\n";
}

void Page::heading(const std::string& text) { body_ += "<h2>" + escape_html(text) + "</h2>\n"; }

void Page::paragraph(const std::string& text) { body_ += "<p>" + escape_html(text) + "</p>\n"; }

std::string Page::html() const {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\">\n"
      "<title>{0}</title><style>{1}</style></head>\n<body><h1>{0}</h1>\n{2}</body></html>\n",
      escape_html(title_), kStyle, body_);
}

}  // namespace prune
