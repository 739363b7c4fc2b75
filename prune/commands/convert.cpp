#include <fmt/format.h>

#include "prune/report/json.h"
#include "prune/report/output_folder.h"
#include "prune/setup/model.h"
#include "prune/setup/numbers.h"
#include "prune/surgery/pad.h"
#include "runtime/error.h"

namespace prune {

Result convert(const ConvertOptions& options) {
  constexpr int kLargestMultiple = 1024;
  Context context(options);
  if (!context.team->leads()) return {};
  if (options.out.extension() != ".prototxt" && options.out.extension() != ".onnx")
    refuse("--out needs the name of a .prototxt or an .onnx file");
  const Format format = format_of(options.out);
  if (options.pad_channels < 0 || options.pad_channels > kLargestMultiple)
    refuse("--pad-channels must be from 1 to {}", kLargestMultiple);
  const Model model =
      load_model(with_flags({}, options),
                 format == Format::onnx ? Weights::required : Weights::or_random, context);
  const bool has_weights = !model.has_random_weights() || !options.weights.empty();
  const std::string stem = options.out.stem();
  if (!has_weights)
    context.console.warn("the model has no weights, so only its prototxt is written");
  OutputFolder folder(std::filesystem::absolute(options.out).parent_path(),
                      model_files(format, stem, {}), {model.source.model, model.source.weights});
  const Graph graph =
      options.pad_channels > 1 ? padded(model.graph, options.pad_channels) : model.graph;
  (format == model.format() ? save_model : save_converted)(graph, format, folder.staged(stem),
                                                           context.console);
  if (!has_weights) remove(folder.staged(stem + ".caffemodel"));
  for (const std::string& name : model_files(format, stem, {})) {
    const Path file = options.out.parent_path() / name;
    if (exists(file) && !exists(folder.staged(name)))
      refuse("{} would not belong to the new model: move it, or choose another name",
             file.string());
  }
  folder.commit();
  const Costs costs = costs_of(graph);
  return {fmt::format("Wrote {}: {} convolution MACs, from {}\n", options.out.string(),
                      with_commas(costs.conv_macs), with_commas(costs_of(model.graph).conv_macs)),
          json_document(to_json(costs), context.console)};
}

}  // namespace prune
