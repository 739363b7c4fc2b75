#include "proto/text.h"
#include "prune/explain/network_timer.h"
#include "prune/report/csv.h"
#include "prune/report/explanation.h"
#include "prune/report/json.h"
#include "prune/report/output_folder.h"
#include "prune/report/timing_json.h"
#include "prune/setup/model.h"
#include "runtime/error.h"

namespace prune {
namespace {

bool is_saved_timing(const Path& file) { return lower_case(file.extension()) == ".json"; }

std::vector<NetworkTiming> time_both(const ExplainOptions& options, Context& context) {
  TimingRequest request = timing_request(options, context);
  request.experiments = true;
  request.layer = {0.25, 0.007, 15, 80, false, true};
  const Model model = load_model(with_flags({}, options), Weights::or_random, context);
  // It may have another input shape.
  ModelSource source = with_flags({}, options);
  source.model = options.baseline;
  source.weights = options.baseline_weights;
  const Model baseline = load_model(source, Weights::or_random, context);
  const auto images = options.data.empty()
                          ? nullptr
                          : open_images(feeder_of(model, baseline), options.data, context);
  request.images = images.get();
  return time_networks({&baseline.graph, &model.graph}, request, context);
}

}  // namespace

Result explain(const ExplainOptions& options) {
  if (options.baseline.empty() || options.model.empty())
    refuse("explain compares two models: give --baseline FILE and --model FILE");
  const bool saved = is_saved_timing(options.model);
  if (saved != is_saved_timing(options.baseline))
    refuse("give two models or two files from 'prune time --json', not one of each");
  Context context(options, options.gpu_profile);
  if (!context.team->leads()) return {};
  context.protect({options.baseline});
  OutputFolder folder(options.out, {"report.json", "report.html", "iterations.csv", "layers.csv"},
                      {options.model, options.baseline, options.data});
  const std::vector<NetworkTiming> timings =
      saved ? std::vector{read_timing(options.baseline), read_timing(options.model)}
            : time_both(options, context);
  if (timings[0].predicted != timings[1].predicted)
    refuse("one of the files has times and the other only predictions");
  const Explanation explanation(timings[0], timings[1]);
  context.console.warn_all(explanation.diagnosis().warnings);

  Json json = to_json(explanation.diagnosis(), timings[1]);
  for (const auto& [key, timing] :
       {std::pair{"original", &timings[0]}, {"compressed", &timings[1]}}) {
    json[key] = to_json(timing->costs);
    json[key]["time"] = to_json(*timing);
  }
  Page page(options.model.filename().string() + " against " + options.baseline.filename().string());
  page.verdict(explanation.diagnosis().verdict);
  for (const std::string& warning : context.console.warnings())
    page.paragraph("Warning: " + warning);
  explanation.add_to(page);

  const Result result{explanation.text() + "Wrote report.html to " + options.out.string() + "\n",
                      json_document(json, context.console)};
  write_file(folder.staged("report.json"), result.json);
  write_file(folder.staged("report.html"), page.html());
  write_file(folder.staged("iterations.csv"),
             iterations_csv({{"baseline", &timings[0]}, {"model", &timings[1]}}));
  write_file(folder.staged("layers.csv"),
             layers_csv({{"baseline", &timings[0]}, {"model", &timings[1]}}));
  folder.commit();
  return result;
}

}  // namespace prune
