#include "prune/inputs/saving.h"

#include "proto/caffe/translation.h"
#include "proto/caffe/writer.h"
#include "proto/onnx/writer.h"
#include "prune/inputs/model.h"
#include "runtime/error.h"

namespace prune {
namespace {

Graph as_caffe(const Model& model) {
  return model.format() == Format::caffe ? model->graph : caffe::translated(model->graph);
}

}  // namespace

std::vector<std::string> model_files(Format format, const std::string& stem,
                                     std::vector<std::string> others) {
  if (format == Format::onnx) {
    others.insert(others.begin(), {stem + ".onnx", stem + ".onnx.data"});
  } else {
    others.insert(others.begin(),
                  {stem + ".prototxt", stem + "_train_val.prototxt", stem + ".caffemodel"});
  }
  return others;
}

Warnings save_model(const Model& model, Format format, const Path& stem) {
  Warnings warnings;
  if (format == Format::onnx) {
    onnx::save_model(model->graph, stem.string() + ".onnx");
    return warnings;
  }
  const Graph graph = as_caffe(model);
  write_file(stem.string() + ".prototxt", caffe::deploy_prototxt(graph));
  caffe::write_weights(graph, stem.string() + ".caffemodel");
  if (const auto text = caffe::train_val_prototxt(graph, warnings))
    write_file(stem.string() + "_train_val.prototxt", *text);
  return warnings;
}

void Model::save(const Path& file) const {
  if (file.extension() != ".prototxt" && file.extension() != ".onnx")
    refuse("{}: a model is saved as a .prototxt or an .onnx file", file.string());
  save_model(*this, format_of(file), Path(file).replace_extension());
}

std::string Model::to_onnx() const {
  return (format() == Format::onnx ? onnx::rewritten_model
                                   : onnx::exported_model)(contents_->graph);
}

std::string Model::to_prototxt() const { return caffe::deploy_prototxt(as_caffe(*this)); }

std::string Model::to_caffemodel() const {
  std::string bytes;
  caffe::write_weights(as_caffe(*this), [&](std::string_view layer) { bytes += layer; });
  return bytes;
}

}  // namespace prune
