#pragma once

#include <filesystem>
#include <string>

namespace prune::cuda {

/// The configuration that won for each question, kept in a file with a line for each. Several
/// processes may add to it at once. With no folder, it keeps nothing.
class EngineCache {
 public:
  explicit EngineCache(const std::filesystem::path& folder)
      : file_(folder.empty() ? folder : folder / "engines.tsv") {}

  /// Empty if it has none.
  std::string recall(const std::string& question) const;
  /// If the file cannot be written, a later run measures again.
  void record(const std::string& question, const std::string& configuration) const;

 private:
  std::filesystem::path file_;
};

}  // namespace prune::cuda
