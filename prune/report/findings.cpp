#include "prune/report/findings.h"

#include <fmt/core.h>

#include "prune/report/console.h"
#include "prune/report/json.h"
#include "prune/report/verdict.h"

namespace prune {
namespace {

Json finding_json(const Finding& finding) {
  return {{"cause", finding.cause},
          {"layer", finding.layer.empty() ? Json() : Json(finding.layer)},
          {"evidence", finding.evidence},
          {"advice", finding.advice},
          {"ms", finding.ms > 0 ? Json(finding.ms) : Json()},
          {"proved", finding.proved},
          {"in_gap", finding.in_gap}};
}

}  // namespace

Table findings_table(const std::vector<Finding>& findings) {
  Table table({"Cause", "Layer", ">ms", "Proved", "Evidence", "What to do"});
  for (const Finding& finding : findings) {
    table.add({finding.cause, finding.layer, finding.ms > 0 ? milliseconds_text(finding.ms) : "",
               finding.proved ? "yes" : "", finding.evidence, finding.advice});
  }
  return table;
}

std::string findings_text(const std::vector<Finding>& findings, bool all) {
  std::string text;
  std::map<std::string, int> counts;
  for (const Finding& finding : findings) {
    if (++counts[finding.cause] > 1 && !all) continue;
    text += printable(fmt::format(
                "{}{}{}", finding.cause, finding.layer.empty() ? "" : ", " + finding.layer,
                finding.ms > 0 ? ", " + milliseconds_text(finding.ms) + " ms" : "")) +
            "\n    " + printable(finding.evidence) + "\n    " + finding.advice + "\n";
  }
  if (counts.size() < findings.size() && !all)
    text += fmt::format("The report has {} more findings of these causes.\n",
                        findings.size() - counts.size());
  return text;
}

Json to_json(const std::vector<Finding>& findings) {
  Json json = Json::array();
  for (const Finding& finding : findings) json.push_back(finding_json(finding));
  return json;
}

Documents int8_documents(const std::string& title, const Costs& original, const Costs& costs,
                         const Timing& timing, const std::string& runtime,
                         const std::vector<Finding>& findings, const Warnings& warnings) {
  const std::string verdict =
      fmt::format("{}, in {}.", speed_text(original, costs, timing), runtime);
  Page page(title);
  page.verdict(verdict);
  page.warnings(warnings);
  page.heading("Findings");
  findings.empty() ? page.paragraph("None.") : page.add_html(findings_table(findings).html());
  const Json json{
      {"verdict", verdict},     {"findings", to_json(findings)},     {"gap", nullptr},
      {"pairs", Json::array()}, {"original", to_json(original)},     {"compressed", to_json(costs)},
      {"runtime", runtime},     {"original_ms", timing.original_ms}, {"ms", timing.ms},
      {"steady", timing.steady}};
  return {verdict + "\n\n" + findings_text(findings), json_document(json, warnings), page.html()};
}

}  // namespace prune
