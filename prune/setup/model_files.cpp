#include "prune/setup/model_files.h"

#include "proto/caffe/translation.h"
#include "proto/caffe/writer.h"
#include "proto/onnx/writer.h"
#include "proto/text.h"

namespace prune {

Format format_of(const Path& model) {
  return lower_case(model.extension()) == ".onnx" ? Format::onnx : Format::caffe;
}

std::vector<std::string> model_files(Format format, const std::string& stem,
                                     std::vector<std::string> others) {
  if (format == Format::onnx) {
    others.insert(others.begin(), stem + ".onnx");
  } else {
    others.insert(others.begin(),
                  {stem + ".prototxt", stem + "_train_val.prototxt", stem + ".caffemodel"});
  }
  return others;
}

void save_model(const Graph& graph, Format format, const Path& stem, Console& console) {
  if (format == Format::onnx)
    return write_file(stem.string() + ".onnx", onnx::rewritten_model(graph));
  write_file(stem.string() + ".prototxt", caffe::deploy_prototxt(graph));
  caffe::write_weights(graph, stem.string() + ".caffemodel");
  Warnings warnings;
  if (const auto text = caffe::train_val_prototxt(graph, warnings))
    write_file(stem.string() + "_train_val.prototxt", *text);
  console.warn_all(warnings);
}

void save_converted(const Graph& graph, Format to, const Path& stem, Console& console) {
  if (to == Format::onnx) return write_file(stem.string() + ".onnx", onnx::exported_model(graph));
  save_model(caffe::translated(graph), to, stem, console);
}

}  // namespace prune
