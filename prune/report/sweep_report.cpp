#include "prune/report/sweep_report.h"

#include <fmt/core.h>

#include "prune/report/json.h"
#include "prune/report/page.h"
#include "prune/report/plot.h"

namespace prune {

Documents sweep_documents(const std::string& kind, const ModelSummary& original,
                          const std::vector<SweepPoint>& points, const std::string& tested_on,
                          const Console& console) {
  const bool classifies = points[0].summary.accuracy.kl.has_value();
  const bool labelled = original.accuracy.top1.has_value();
  const std::string divergence = classifies ? "KL" : "Output error";
  const std::string speed = points[0].measured ? "Measured speed-up" : "Predicted speed-up";
  Table table({"Model", ">Fewer MACs", ">Smaller", ">" + speed, ">Top-1 %", ">Agreement %",
               ">" + divergence});
  table.add({"original", "", "", "", decimal_text(original.accuracy.top1, 2)});
  Plot loss{
      labelled ? "Top-1 lost" : "Agreement lost", speed, "points", {{kind, Series::Style::both}}};
  Plot distance{
      divergence + " from the original", speed, divergence, {{kind, Series::Style::both}}};
  Json json{{"target", kind}, {"tested_on", tested_on}, {"original", to_json(original.costs)}};
  json["original"].update(to_json(original.accuracy));
  for (const SweepPoint& point : points) {
    const auto& [costs, accuracy] = point.summary;
    const double error = classifies ? *accuracy.kl : *accuracy.output_error;
    table.add({point.folder, ratio_text(original.costs.conv_macs, costs.conv_macs),
               ratio_text(original.costs.parameters, costs.parameters),
               ratio_text(point.speed_up, 1), decimal_text(accuracy.top1, 2),
               decimal_text(accuracy.agreement, 2), decimal_text(error, 4)});
    if (accuracy.agreement)
      loss.series[0].points.push_back(
          {point.speed_up,
           labelled ? *original.accuracy.top1 - *accuracy.top1 : 100 - *accuracy.agreement,
           point.folder});
    distance.series[0].points.push_back({point.speed_up, error, point.folder});
    Json entry{{"target", point.target},
               {"folder", point.folder},
               {"speed_up", point.speed_up},
               {"measured", point.measured}};
    entry.update(to_json(costs));
    entry.update(to_json(accuracy));
    json["points"].push_back(entry);
  }
  const std::string method =
      fmt::format("Accuracy is on {} {}. Speed is against the model as it was given.\n",
                  with_commas(original.accuracy.images), tested_on);
  Page page("Accuracy against speed");
  page.add_html(loss.svg() + distance.svg() + table.html());
  page.paragraph(method);
  return {table.text() + method, json_document(json, console), page.html()};
}

}  // namespace prune
