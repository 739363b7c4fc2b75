#include "prune/report/page.h"

#include <fmt/core.h>

#include <array>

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
h1 { overflow-wrap: anywhere } th { cursor: pointer } th[aria-sort]::after { content: " \25B4" } th[aria-sort=descending]::after { content: " \25BE" }
.verdict { background: #eef4fc; border-left: 4px solid #1f6fd0; padding: .7em 1em }
.verdict strong { display: block; font-size: 1.3em; line-height: 1.3; margin-bottom: .3em }
[data-tone=good] { background: #ebf7f0; border-color: #2a9d6f } [data-tone=bad] { background: #fdeeec; border-color: #c8362b }
[data-tone=doubtful], .warning { background: #fdf5e6; border-color: #d9962b } .warning { padding: .4em 1em }
details { border-top: 1px solid #e3e6ec; padding: .5em 0 } summary { cursor: pointer; font-weight: 600 }
.wide { overflow-x: auto } .wide svg { max-width: none }
.bars { display: grid; grid-template-columns: minmax(0, 1fr) 2fr; gap: 6px 10px; font-size: 13px; align-items: center }
.bars > span { overflow-wrap: anywhere; text-align: right } .bars div div { white-space: nowrap; line-height: 1.2 }
.bars i { display: inline-block; height: 9px; margin-right: 6px; min-width: 1px }
.heat { display: inline-block; max-width: 100%; vertical-align: top; margin: 0 14px 12px 0 }
figure { margin: 0 0 1em; overflow-wrap: anywhere } figure svg { width: 49%; margin: 0 .5% 0 0 }
svg { font-size: 12px; max-width: 100%; margin: 4px 6px 4px 0 }
)";

/// A click on a heading, or Enter, sorts by its column: by value if its cells are numbers or sizes.
constexpr const char* kScript = R"(
const units = { kB: 1e3, MB: 1e6, GB: 1e9 };
const valueOf = text => {
  const found = /^\*?([-+]?[\d,.]+) ?(kB|MB|GB|B|%|x)?$/.exec(text);
  return found ? parseFloat(found[1].replaceAll(",", "")) * (units[found[2]] || 1) : -Infinity;
};
for (const heading of document.querySelectorAll("th")) {
  heading.tabIndex = 0;
  heading.onkeydown = event => { if (event.key === "Enter") heading.click(); };
  heading.onclick = () => {
    const [headings, ...rows] = heading.closest("table").rows;
    const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
    for (const other of headings.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const text = row => row.cells[heading.cellIndex].textContent;
    rows.sort((a, b) => sign * (valueOf(text(a)) - valueOf(text(b)) || text(a).localeCompare(text(b), "en", { numeric: true })));
    headings.parentNode.append(...rows);
  };
}
)";

}  // namespace

void Page::verdict(const std::string& text, const std::string& headline, Tone tone) {
  body_ += fmt::format("<p class=\"verdict\" data-tone=\"{}\">{}{}</p>\n",
                       std::array{"neutral", "good", "doubtful", "bad"}[static_cast<int>(tone)],
                       headline.empty() ? "" : "<strong>" + escape_html(headline) + "</strong>",
                       escape_html(text));
}

void Page::warnings(const std::vector<std::string>& texts) {
  for (const std::string& text : texts)
    body_ += "<p class=\"warning\">Warning: " + escape_html(text) + "</p>\n";
}

void Page::folded(const std::string& title, const std::string& html) {
  if (!html.empty())
    body_ +=
        fmt::format("<details><summary>{}</summary>\n{}</details>\n", escape_html(title), html);
}

void Page::heading(const std::string& text) { body_ += "<h2>" + escape_html(text) + "</h2>\n"; }

void Page::paragraph(const std::string& text) { body_ += "<p>" + escape_html(text) + "</p>\n"; }

std::string Page::html() const {
  return fmt::format(
      "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\"><meta name=\"viewport\" "
      "content=\"width=device-width\">\n"
      "<title>{0}</title><style>{1}</style></head>\n<body><h1>{0}</h1>\n{2}<script>{3}</script></"
      "body></html>\n",
      escape_html(title_), kStyle, body_, kScript);
}

}  // namespace prune
