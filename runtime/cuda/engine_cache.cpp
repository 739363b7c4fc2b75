#include "runtime/cuda/engine_cache.h"

#include <fstream>

namespace prune::cuda {

std::string EngineCache::recall(const std::string& question) const {
  const std::string start = question + '\t';
  std::string latest;
  std::ifstream lines(file_);
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with(start)) latest = line.substr(start.size());
  }
  return latest;
}

void EngineCache::record(const std::string& question, const std::string& configuration) const {
  std::error_code ignored;
  create_directories(file_.parent_path(), ignored);
  std::ofstream(file_, std::ios::app) << question + '\t' + configuration + '\n';
}

}  // namespace prune::cuda
