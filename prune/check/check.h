#pragma once

#include "prune/check/loaded_file.h"
#include "prune/latency/ort_library.h"
#include "prune/outcome.h"

namespace prune {

/// Thrown for a file that must not be handed over.
class FailedCheck : public std::runtime_error {
 public:
  using runtime_error::runtime_error;
};

struct Checked {
  Check check;
  Quality original_quality;
  Quality quality;
};

/// Tries the files of models that came from one original. What users deploy is such a file, of
/// which a graph in memory is only a prediction.
class Checker {
 public:
  /// `runtime` is the target's, and may be empty. It refers to `context`.
  Checker(const Model& original, const std::string& runtime, const OrtProvider& provider,
          Context& context);

  /// Loads the model's file, runs it wherever the original runs, holds its answers to those of its
  /// graph, and measures them on `images`. `unrounded` is what it was before any int8 and merging.
  Checked check(const Model& model, const Graph* unrounded, const ImageSource& source,
                const std::vector<int>& images) const;

 private:
  void open(const std::string& runtime, const OrtProvider& provider);
  void require_same_ports(const LoadedFile& file) const;
  std::vector<Dims> shapes_run_by(const LoadedFile& file) const;
  void require_predicted(const Network& file, const Graph& graph, const Graph* unrounded,
                         const ImageSource& source, std::vector<int> images) const;

  Model model_;
  Context& context_;
  std::string runtime_ = "native";
  onnx::Lender load_;
  std::optional<LoadedFile> original_;  ///< None if it is too large to load from memory.
  double opening_seconds_ = 0;
};

}  // namespace prune
