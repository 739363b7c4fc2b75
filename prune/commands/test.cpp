#include <fmt/format.h>

#include "proto/data/arrays.h"
#include "prune/calibrate/activations.h"
#include "prune/report/json.h"
#include "prune/report/table.h"
#include "prune/setup/model.h"
#include "runtime/error.h"

namespace prune {
namespace {

std::string accuracy_text(const std::vector<Accuracy>& results) {
  Table table({"", ">Images", ">Top-1 %", ">Top-5 %", ">Agreement %", ">KL", ">PSNR dB"});
  for (const Accuracy& a : results) {
    table.add({&a == &results.back() ? "Model" : "Baseline", with_commas(a.images),
               decimal_text(a.top1, 2), decimal_text(a.top5, 2), decimal_text(a.agreement, 2),
               decimal_text(a.kl, 5), decimal_text(a.psnr, 1)});
  }
  return table.text();
}

}  // namespace

Result test(const TestOptions& options) {
  Context context(options);
  if (!context.team->leads()) return {};
  if (options.iterations < 0) refuse("--iterations cannot be negative");
  if (!options.save_outputs.empty()) context.outputs.push_back(options.save_outputs);
  context.protect({options.preprocess});
  const Model model = load_model(with_flags({}, options), Weights::required, context);
  std::optional<Model> baseline;
  std::vector<const Graph*> networks{&model.graph};
  if (!options.baseline.empty()) {
    baseline = load_baseline(options.baseline, options.baseline_weights, model, context);
    networks.insert(networks.begin(), &baseline->graph);
  }
  const Model feeder = baseline ? feeder_of(model, *baseline) : model;
  const Path& data = options.test_data.empty() ? options.data : options.test_data;
  const auto images = open_images(feeder, data, context);

  const int batch = options.batch > 0 ? options.batch : calibration_batch(model.graph);
  const int64_t caffe_batch =
      options.batch == 0 && feeder.data_layer && feeder.data_layer->batch > 0
          ? feeder.data_layer->batch
          : batch;
  const int count =
      options.iterations > 0
          ? static_cast<int>(std::min<int64_t>(images->size(), options.iterations * caffe_batch))
          : images->size();
  const std::vector<int> usable =
      usable_images(*images, first_indices(count), count, context.console);
  if (std::ssize(usable) < count && !options.save_outputs.empty())
    refuse("--save-outputs needs every image, so that its rows line up with them");
  require_known_labels(model.graph, *images, usable);
  std::vector<float> outputs;
  const auto results = evaluate(networks, *images, usable, batch, context,
                                options.save_outputs.empty() ? nullptr : &outputs);
  if (!model.has_random_weights())
    warn_if_near_chance(model.graph, results.back(), context.console);
  if (!baseline && results.back().labelled == 0)
    context.console.warn(
        "there is no accuracy to measure without class labels; --baseline compares two models "
        "without any");
  if (!options.save_outputs.empty()) {
    const Shape& shape = model.graph.shape(model.graph.outputs.back());
    write_npy(
        Tensor(shape.area() == 1 ? Dims{count, shape.c} : Dims{count, shape.c, shape.h, shape.w},
               std::move(outputs)),
        options.save_outputs);
  }
  Json json = to_json(results.back());
  if (baseline) json["baseline"] = to_json(results.front());
  return {accuracy_text(results), json_document(json, context.console)};
}

}  // namespace prune
