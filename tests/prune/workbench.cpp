#include "tests/prune/workbench.h"

#include <sys/wait.h>

#include "proto/caffe/reader.h"
#include "proto/caffe/writer.h"
#include "proto/data/arrays.h"
#include "prune/inputs/images.h"
#include "runtime/graph/parameters.h"
#include "runtime/graph/shapes.h"
#include "tests/support/graphs.h"

namespace prune::testing {
namespace {

Graph read_shapes(const Path& path) {
  Warnings warnings;
  Graph graph = caffe::read_prototxt(path, caffe::Phase::test, warnings);
  infer_shapes(graph);
  return graph;
}

}  // namespace

std::string convolution_text(const std::string& name, const std::string& bottom, int outputs) {
  return fmt::format(
      R"(layer {{ name: "{0}" type: "Convolution" bottom: "{1}" top: "{0}" convolution_param {{ num_output: {2} kernel_size: 3 pad: 1 }} }}
layer {{ name: "{0}_relu" type: "ReLU" bottom: "{0}" top: "{0}" }}
)",
      name, bottom, outputs);
}

Path example(const std::string& name) { return Path(PRUNE_SOURCE_DIR) / "recipes/example" / name; }

Workbench::Workbench()
    : net_(make_model(
          "net",
          kInput + convolution_text("a", "data", 12) + convolution_text("b", "a", 16) +
              R"(layer { name: "pool" type: "Pooling" bottom: "b" top: "pool" pooling_param { kernel_size: 2 stride: 2 } })" +
              convolution_text("c", "pool", 8) +
              R"(layer { name: "fc" type: "InnerProduct" bottom: "c" top: "fc" inner_product_param { num_output: 6 } }
                                    layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" })")) {
  setenv("XDG_CACHE_HOME", at("cache").c_str(), 1);
  write_npy(Tensor({200, 3, 8, 8}, random_values(200 * 3 * 8 * 8)), at("images.npy"));
}

Graph Workbench::make_model(const std::string& name, const std::string& prototxt) const {
  Graph graph = read_shapes(folder_.write(name + ".prototxt", prototxt));
  randomise_parameters(graph, 1);
  save_weights(graph, name);
  return graph;
}

void Workbench::save_weights(const Graph& graph, const std::string& name) const {
  caffe::write_weights(graph, at(name + ".caffemodel"));
}

Graph Workbench::load(const std::string& stem) const {
  Graph graph = read_shapes(at(stem + ".prototxt"));
  caffe::read_weights(at(stem + ".caffemodel"), graph);
  return graph;
}

std::shared_ptr<const ImageSource> Workbench::inputs() const {
  Context context;
  return as_inputs(Images::open(at("images.npy")), Model::load(at("net.prototxt")), context);
}

CompressOptions Workbench::recipe(const std::string& lines, const std::string& out) const {
  CompressOptions options;
  options.recipe = folder_.write(
      "recipe.yaml",
      "model: net.prototxt\ndata: images.npy\ncalibration: {positions: 16}\n" +
          std::string(lines.find("timing:") == std::string::npos ? "timing: false\n" : "") + lines);
  options.out = at(out);
  return options;
}

nlohmann::json Workbench::run(const std::string& lines, const std::string& out) const {
  return nlohmann::json::parse(compress(recipe(lines, out)).json);
}

int Workbench::status_beyond_verdict(const std::string& arguments, const std::string& out,
                                     const std::string& launcher) const {
  const int status = status_of(arguments, launcher);
  if (status != 3) return status;
  const auto report = nlohmann::json::parse(read_bytes(at(out + "/report.json")));
  return report.value("headline", "").starts_with("Do not use") ||
                 report["summary"]["target"] == "missed"
             ? 0
             : status;
}

int Workbench::status_of(const std::string& arguments, const std::string& launcher) const {
  const int status =
      std::system(fmt::format("cd '{}' && {} '{}' {} >stdout 2>stderr", folder_.path().string(),
                              launcher, PRUNE_PROGRAM, arguments)
                      .c_str());
  return WEXITSTATUS(status);
}

}  // namespace prune::testing
