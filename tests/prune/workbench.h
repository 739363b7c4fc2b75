#pragma once

#include <nlohmann/json.hpp>

#include "prune/prune.h"
#include "runtime/graph/graph.h"
#include "runtime/images.h"
#include "tests/support/files.h"

// JSON orders null before every number, so a bound on a figure that is missing would pass.
namespace nlohmann {
bool operator<(const json&, const auto&) = delete;
bool operator<=(const json&, const auto&) = delete;
bool operator>(const json&, const auto&) = delete;
bool operator>=(const json&, const auto&) = delete;
}  // namespace nlohmann

namespace prune::testing {

/// Throws if the figure is null.
inline double number(const nlohmann::json& figure) { return figure.get<double>(); }

/// A folder with a small seeded network, "net.prototxt", and images for it.
class Workbench : public ::testing::Test {
 protected:
  Workbench();

  Path at(const std::string& name) const { return folder_.path() / name; }
  /// Writes NAME.prototxt and seeded weights for it, and returns the network.
  Graph make_model(const std::string& name, const std::string& prototxt) const;
  void save_weights(const Graph& graph, const std::string& name) const;
  Graph load(const std::string& stem) const;

  /// images.npy, as net.prototxt's inputs.
  std::shared_ptr<const ImageSource> inputs() const;

  /// Options for a recipe of these lines on net.prototxt. It times nothing unless they say so.
  CompressOptions recipe(const std::string& lines, const std::string& out = "out") const;
  /// Runs it, and returns the report.
  nlohmann::json run(const std::string& lines, const std::string& out = "out") const;

  /// Runs the program in the folder, with its output in the files "stdout" and "stderr".
  int status_of(const std::string& arguments, const std::string& launcher = "") const;

  /// The same, for a run that may well be rejected: 0 for a 3 that its report in `out` bears out.
  int status_beyond_verdict(const std::string& arguments, const std::string& out = "out",
                            const std::string& launcher = "") const;

  TemporaryFolder folder_;
  Graph net_;
};

inline constexpr const char* kInput =
    R"(input: "data" input_shape { dim: 1 dim: 3 dim: 8 dim: 8 })";

/// A convolution and its ReLU, as prototxt.
std::string convolution_text(const std::string& name, const std::string& bottom, int outputs);

/// The shipped example's file of this name.
Path example(const std::string& name);

}  // namespace prune::testing
