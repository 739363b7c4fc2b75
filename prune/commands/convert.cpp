#include <fmt/format.h>

#include "prune/commands/invocation.h"
#include "prune/commands/output_folder.h"
#include "prune/context/numbers.h"
#include "prune/inputs/saving.h"
#include "prune/report/json.h"
#include "prune/surgery/pad.h"
#include "runtime/error.h"

namespace prune {
namespace {

Result convert_command(const ConvertOptions& options, Invocation& call) {
  constexpr int kLargestMultiple = 1024;
  Context& context = call.context;
  if (options.out.extension() != ".prototxt" && options.out.extension() != ".onnx")
    refuse("--out needs the name of a .prototxt or an .onnx file");
  const Format format = format_of(options.out);
  if (options.pad_channels < 0 || options.pad_channels > kLargestMultiple)
    refuse("--pad-channels must be from 1 to {}", kLargestMultiple);
  const Model model = call.load(with_flags({}, options),
                                format == Format::onnx ? Weights::required : Weights::or_random);
  if (model->graph.is_quantised())
    refuse("{}: a quantised model cannot be converted: Caffe has no int8", model->name());
  const bool has_weights = !model->has_random_weights() || !options.weights.empty();
  const std::string stem = options.out.stem();
  if (!has_weights) context.log.warn("the model has no weights, so only its prototxt is written");
  const auto folder =
      call.folder(std::filesystem::absolute(options.out).parent_path(), model_files(format, stem));
  const Graph graph =
      options.pad_channels > 1 ? padded(model->graph, options.pad_channels) : model->graph;
  context.log.warn_all(save_model(with_graph(model, graph), format, folder->staged(stem)));
  if (!has_weights) remove(folder->staged(stem + ".caffemodel"));
  for (const std::string& name : model_files(format, stem)) {
    const Path file = options.out.parent_path() / name;
    if (exists(file) && !exists(folder->staged(name)))
      refuse("{} would not belong to the new model: move it, or choose another name",
             file.string());
    if (exists(file) && name != options.out.filename() &&
        MappedFile(file).bytes() != MappedFile(folder->staged(name)).bytes())
      refuse(
          "{} goes with the new model, and would be overwritten: move it, or choose another name",
          file.string());
  }
  folder->commit();
  const Costs costs = costs_of(graph);
  return {fmt::format("Wrote {}: {} convolution MACs{}, from {}\n", options.out.string(),
                      with_commas(costs.conv_macs),
                      costs.layers_not_run > 0 ? " in the layers that can be run" : "",
                      with_commas(costs_of(model->graph).conv_macs)),
          json_document(to_json(costs), context.log.warnings())};
}

}  // namespace

Result convert(const ConvertOptions& options) { return run_once(convert_command, options); }

}  // namespace prune
