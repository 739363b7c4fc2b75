#include <fmt/format.h>

#include "proto/data/arrays.h"
#include "prune/calibrate/activations.h"
#include "prune/calibrate/draw.h"
#include "prune/commands/invocation.h"
#include "prune/evaluate/confidence.h"
#include "prune/evaluate/evaluate.h"
#include "prune/inputs/images.h"
#include "prune/inputs/outputs.h"
#include "prune/inputs/recognition.h"
#include "prune/report/json.h"
#include "prune/report/tables.h"
#include "runtime/error.h"
#include "runtime/memory.h"

namespace prune {
namespace {

/// The images' outputs, one after another, each with the axes that the model gives it.
Tensor as_the_file_gives(const Value& output, std::vector<float> values, int images) {
  const Shape& shape = output.shape;
  if (shape.area() == 1 && (!output.form || output.form->is_in_order(shape)))
    return {{images, shape.c}, std::move(values)};
  if (!output.form) return {{images, shape.c, shape.h, shape.w}, std::move(values)};
  Dims dims = output.form->dims();
  if (const int axis = output.form->axis_along(kImages); axis >= 0)
    dims[axis] /= output.form->images();
  if (dims.empty() || dims[0] != 1) dims.insert(dims.begin(), 1);
  dims[0] = images;
  std::vector<float> arranged;
  for (int64_t image = 0; image < images; ++image) {
    std::ranges::copy(
        gathered(std::span(values).subspan(image * shape.size()), shape, output.form->flat()),
        std::back_inserter(arranged));
  }
  return {dims, std::move(arranged)};
}

Result test_command(const TestOptions& options, Invocation& call) {
  Context& context = call.context;
  if (options.iterations < 0) refuse("--iterations cannot be negative");
  call.writes(options.save_outputs);
  Model model = call.load(with_flags({}, options), Weights::required);
  std::optional<Model> baseline;
  if (gives_baseline(options))
    baseline = call.load_baseline(options.baseline, options.baseline_weights, model);
  // These refer to the two, and so follow them as they are recognised.
  const Model& feeder = baseline ? feeder_of(model, *baseline) : model;
  Model& first = baseline ? *baseline : model;
  const Images data = call.open(model->source, Invocation::Purpose::testing, feeder);
  first = recognised(first, data, std::nullopt, feeder, context);
  std::vector<Network> networks{&first->graph};
  if (baseline) {
    model = with_meanings_of(first->graph, model);
    networks.emplace_back(&model->graph);
  }
  const auto images = as_inputs(data, feeder, context);

  const int usual_batch =
      options.batch > 0 ? options.batch : calibration_batch(model->graph, *context.device);
  const int64_t caffe_batch =
      options.batch == 0 && feeder->data_layer && feeder->data_layer->batch > 0
          ? feeder->data_layer->batch
          : usual_batch;
  const int count =
      options.iterations > 0
          ? static_cast<int>(std::min<int64_t>(images->size(), options.iterations * caffe_batch))
          : images->size();
  const std::vector<int> usable =
      usable_images(*images, first_indices(count), count, context.log).indices;
  if (std::ssize(usable) < count && !options.save_outputs.empty())
    refuse("--save-outputs needs every image, so that its rows line up with them");
  require_known_labels(model->graph, *images, usable);
  const auto bytes_at = [&](int batch) {
    int64_t bytes = kProgramBytes + images->working_bytes();
    // They are held until the end, and are copied as they grow.
    if (!options.save_outputs.empty())
      bytes += 12 * model->graph.shape(model->graph.outputs.back()).size() * count;
    for (const Network& network : networks) bytes += bytes_to_run(*network.graph, batch);
    return bytes;
  };
  int batch = usual_batch;
  while (options.batch == 0 && batch > 1 && bytes_at(batch) > context.memory) batch /= 2;
  context.require_memory(bytes_at(batch));
  std::vector<float> outputs;
  const auto results = evaluate(networks, *images, usable, batch, context,
                                options.save_outputs.empty() ? nullptr : &outputs);
  // A baseline that does well shows that the preprocessing and the labels are right.
  if (!model->has_random_weights() && !results.front().near_chance.empty())
    warn_if_near_chance(results.back(), context.log);
  warn_of_quality(results.back(), "the model", context.log);
  if (!baseline && results.back().labelled == 0)
    context.log.warn(
        "there is no accuracy to measure without labels; --baseline compares two models without "
        "any");
  if (baseline) context.log.warn_all(doubts_of_outputs((*baseline)->graph));
  if (!options.save_outputs.empty())
    write_npy(as_the_file_gives(model->graph.values[model->graph.outputs.back()],
                                std::move(outputs), count),
              options.save_outputs);
  Json json = to_json(results.back());
  if (baseline) json["baseline"] = to_json(results.front());
  const bool has_several = baseline && results.back().outputs.size() > 1;
  return {quality_table(results).text() +
              (has_several ? "\n" + output_table(results.back()).text() : ""),
          json_document(json, context.log.warnings())};
}

}  // namespace

Result test(const TestOptions& options) { return run_once(test_command, options); }

}  // namespace prune
