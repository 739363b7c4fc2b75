#include "tests/support/onnx_runtime.h"

#include <fmt/core.h>

#include "proto/data/arrays.h"
#include "tests/support/files.h"

namespace prune::testing {

Path onnx_environment() {
  const char* folder = std::getenv("PRUNE_TEST_VENV");
  return folder != nullptr ? folder : "";
}

std::vector<Tensor> answers_in_onnx_runtime(const std::vector<std::string>& models,
                                            const Tensor& images) {
  const TemporaryFolder folder;
  write_npy(images, folder.path() / "images.npy");
  for (size_t i = 0; i < models.size(); ++i) folder.write(fmt::format("{}.onnx", i), models[i]);
  const std::string command =
      fmt::format("'{}' -B '{}' '{}'", (onnx_environment() / "bin/python").string(),
                  (Path(__FILE__).parent_path() / "run_onnx.py").string(), folder.path().string());
  if (std::system(command.c_str()) != 0) throw std::runtime_error("ONNX Runtime refused a model");
  std::vector<Tensor> answers;
  answers.reserve(models.size());
  for (size_t i = 0; i < models.size(); ++i)
    answers.push_back(read_npy(folder.path() / fmt::format("{}.npy", i)));
  return answers;
}

}  // namespace prune::testing
