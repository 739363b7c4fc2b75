#include "prune/report/training.h"

#include <fmt/core.h>

#include "prune/report/json.h"
#include "prune/report/plot.h"

namespace prune {
namespace {

Json curve_json(const std::vector<CurvePoint>& points) {
  Json curve = Json::array();
  for (const CurvePoint& point : points)
    curve.push_back({{"iteration", point.iteration},
                     {"loss", point.loss},
                     {"top1", point.top1 ? Json(*point.top1) : Json()}});
  return curve;
}

}  // namespace

std::string training_text(const Trained& trained, const std::string& tested_on) {
  std::string text = fmt::format(
      "Finetuned at a rate of {:g} to iteration {} in {:.0f} s, at {:.0f} images/s with {:.0f}% "
      "spent waiting for "
      "data.",
      trained.rate, trained.iterations, trained.seconds, trained.images_per_second,
      100 * trained.waiting_share);
  const CurvePoint* kept = nullptr;
  for (const CurvePoint& point : trained.log.testing) {
    if (point.iteration <= trained.kept_iteration) kept = &point;
  }
  if (kept == nullptr) return text;
  if (trained.kept_iteration == 0)
    return text + " The " + tested_on + " answers did not improve, so the weights are unchanged.";
  const CurvePoint& first = trained.log.testing.front();
  return text + fmt::format(" The {} loss {} {:.4g} at iteration {}{}.", tested_on,
                            kept == &first ? "was" : fmt::format("went from {:.4g} to", first.loss),
                            kept->loss, kept->iteration,
                            kept->top1 ? fmt::format(", with {:.2f}% top-1", *kept->top1) : "");
}

std::string curves_svg(const Trained& trained, const std::string& tested_on) {
  Plot losses{"Loss",
              "iteration",
              "loss",
              {{"training", Series::Style::line}, {tested_on, Series::Style::both}}};
  Plot accuracy{"Accuracy", "iteration", "top-1 %", {{tested_on, Series::Style::both}}};
  for (const CurvePoint& point : trained.log.training)
    losses.series[0].points.push_back({static_cast<double>(point.iteration), point.loss});
  for (const CurvePoint& point : trained.log.testing) {
    losses.series[1].points.push_back(
        {static_cast<double>(point.iteration), point.loss, fmt::format("{:.4g}", point.loss)});
    if (point.top1)
      accuracy.series[0].points.push_back(
          {static_cast<double>(point.iteration), *point.top1, fmt::format("{:.2f}", *point.top1)});
  }
  return losses.svg() + accuracy.svg();
}

Json to_json(const Trained& trained) {
  return {{"iterations", trained.iterations},
          {"rate", trained.rate},
          {"kept_iteration", trained.kept_iteration},
          {"seconds", trained.seconds},
          {"images_per_second", trained.images_per_second},
          {"waiting_share", trained.waiting_share},
          {"training", curve_json(trained.log.training)},
          {"testing", curve_json(trained.log.testing)}};
}

Documents solver_documents(const Trained& trained, const std::string& title,
                           const Context& context) {
  Page page(title);
  page.verdict(training_text(trained, "test"));
  page.add_html(curves_svg(trained, "test"));
  const Json json{{"finetune", to_json(trained)},
                  {"seed", context.seed},
                  {"device", labels_of({context.device->description()})}};
  return {training_text(trained, "test") + "\n", json_document(json, context.log.warnings()),
          page.html()};
}

}  // namespace prune
