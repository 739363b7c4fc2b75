#include "tests/cuda/shipped_profile.h"

#include <fstream>
#include <nlohmann/json.hpp>

namespace prune::testing {

std::string shipped_properties(const std::string& gpu) {
  std::ifstream file(PRUNE_SOURCE_DIR "/recipes/gpu-profiles/" + gpu + ".json");
  return nlohmann::json::parse(file).at("properties").dump();
}

}  // namespace prune::testing
