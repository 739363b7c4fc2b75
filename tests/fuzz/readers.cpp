#include "tests/fuzz/readers.h"

#include "proto/caffe/snapshots.h"
#include "proto/caffe/solver.h"
#include "proto/caffe/translation.h"
#include "proto/caffe/writer.h"
#include "proto/data/arrays.h"
#include "proto/data/image_list.h"
#include "proto/data/lmdb.h"
#include "proto/onnx/reader.h"
#include "proto/onnx/writer.h"
#include "prune/latency/table.h"
#include "prune/methods/method.h"
#include "prune/recipe/yaml.h"
#include "prune/report/csv.h"
#include "prune/report/explanation.h"
#include "prune/report/timing_json.h"
#include "prune/surgery/fold.h"
#include "runtime/error.h"
#include "runtime/graph/costs.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"

namespace prune::testing {
namespace {

/// Puts a file to each use. It is refused only if all of them refuse it.
template <class... Use>
void any_of(Use... uses) {
  std::vector<std::string> refusals;
  const auto attempt = [&](const auto& use) {
    try {
      use();
    } catch (const InputError& error) {
      refusals.emplace_back(error.what());
    }
  };
  (attempt(uses), ...);
  if (refusals.size() == sizeof...(uses)) refuse("{}", refusals.back());
}

/// An undeclared input has the shape of tests/data/training/images.npy.
Graph shaped(Graph graph) {
  Shape& input = graph.values[graph.inputs.front()].shape;
  if (!input.known()) input = {2, 5, 5};
  infer_shapes(graph);
  return graph;
}

/// What weights, recipes and tables are read for.
const Graph& fixed_network() {
  static const Graph kGraph = [] {
    Warnings warnings;
    return shaped(caffe::read_prototxt(Path(PRUNE_SOURCE_DIR) / "tests/data/training/net.prototxt",
                                       caffe::Phase::test, warnings));
  }();
  return kGraph;
}

/// Large networks are legal, but filling them would take the fuzzer's time.
bool is_small(const Graph& graph) {
  return costs_of(graph).parameters < 100000 &&
         std::all_of(
             graph.values.begin(), graph.values.end(),
             [](const Value& value) { return value.shape.size() < 1000000; });
}

void prototxt(const Path& file) {
  Warnings warnings;
  Graph graph = shaped(caffe::read_prototxt(file, caffe::Phase::test, warnings));
  caffe::declared_batch(graph);
  caffe::find_data_layer(graph, caffe::Phase::train);
  find_channel_groups(graph);
  if (!is_small(graph)) return;
  randomise_parameters(graph, 0);
  any_of([&] { onnx::exported_model(graph); },
         [&] {
           caffe::deploy_prototxt(folded(graph));
           caffe::train_val_prototxt(folded(graph), warnings);
         });
}

void solver(const Path& file) {
  Warnings warnings;
  const caffe::Solver read = caffe::read_solver(file, warnings);
  read.settings.schedule.steps_taken(1);
  Graph graph = shaped(read.training.graph);
  if (is_small(graph)) caffe::fill_parameters(graph, 0);
}

/// Weights, a snapshot, a mean image or a database's record.
void caffe_binary(const Path& file) {
  Graph graph = fixed_network();
  any_of([&] { caffe::read_weights(file, graph); },
         [&] {
           Warnings warnings;
           caffe::RollingSnapshot(file).latest(0, warnings);
         },
         [&] { Preprocessor({.mean_file = file}, {1, 2, 2}); },
         [&] { datum_image(MappedFile(file).bytes()); });
}

void onnx_model(const Path& file) {
  const Graph graph = onnx::read_model(
      file, [](const Shape& declared) { return declared.known() ? declared : Shape{3, 16, 16}; });
  find_channel_groups(graph);
  if (!is_small(graph)) return;
  any_of([&] { caffe::deploy_prototxt(caffe::translated(graph)); },
         [&] { onnx::rewritten_model(folded(graph)); });
}

void preprocess(Image image) {
  if (image.shape.size() > 100000) return;
  const Shape input{3, 4, 4};
  std::vector<float> values(input.size());
  Preprocessor({.resize = 5, .crop = 4}, input).apply(std::move(image), values);
}

void image(const Path& file) { preprocess(decode_image(MappedFile(file).bytes())); }

void array(const Path& file) {
  any_of([&] { read_npy(file); },
         [&] {
           const auto images = open_image_array(file);
           if (images->size() > 0) preprocess(images->image(images->size() - 1, {}));
         });
}

void list(const Path& file) { read_image_list(file, PRUNE_SOURCE_DIR "/tests/data/images/"); }

void recipe(const Path& file) {
  any_of([&] { Preprocess::load(file); },
         [&] {
           const Recipe read = Recipe::load(file, {"calibration.images=10"});
           to_yaml(read);
           dials_of(read, original_of(fixed_network(), false));
         });
}

void latency_table(const Path& file) {
  const LatencyTable table = read_latency_table(file);
  for (const auto& [kind, grid] : table.grids) grid.at(7, 9);
  latency_table_text(table);
}

void saved_timing(const Path& file) {
  const NetworkTiming timing = read_timing(file);
  NetworkTiming other = timing;
  other.costs.conv_macs /= 2;
  for (LayerTiming& layer : other.layers) {
    layer.macs /= 2;
    layer.output.c = (layer.output.c + 1) / 2;
  }
  Explanation(timing, other).documents("", {});
  iterations_csv({{"", &timing}});
  layers_csv({{"", &timing}});
}

void json(const Path& file) {
  any_of([&] { latency_table(file); }, [&] { saved_timing(file); });
}

}  // namespace

const std::map<std::string, ReaderUnderTest>& readers_under_test() {
  static const std::map<std::string, ReaderUnderTest> kReaders{
      {"prototxt", prototxt}, {"solver", solver}, {"caffe-binary", caffe_binary},
      {"onnx", onnx_model},   {"image", image},   {"array", array},
      {"list", list},         {"recipe", recipe}, {"json", json}};
  return kReaders;
}

}  // namespace prune::testing
