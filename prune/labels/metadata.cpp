#include "prune/labels/metadata.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <yaml-cpp/yaml.h>

#include <nlohmann/json.hpp>

namespace prune {
namespace {

std::string entry_of(const Graph& graph, const std::string& key) {
  const auto entry = graph.metadata.find(key);
  return entry == graph.metadata.end() ? "" : entry->second;
}

}  // namespace

std::vector<std::string> class_names_of(const Graph& graph) {
  if (!graph.metadata.contains("names")) return {};
  try {
    // Ultralytics writes a Python dictionary, which is YAML too.
    const YAML::Node listed = YAML::Load(graph.metadata.at("names"));
    if (listed.IsSequence()) return listed.as<std::vector<std::string>>();
    std::vector<std::string> names;
    for (const auto& [label, name] : listed.as<std::map<int, std::string>>()) {
      if (label != std::ssize(names)) return {};
      names.push_back(name);
    }
    return names;
  } catch (const YAML::Exception&) {
    return {};
  }
}

void set_class_names(Graph& graph, const std::vector<std::string>& names) {
  std::vector<std::string> entries;
  entries.reserve(names.size());
  // Python and YAML both read JSON's strings.
  for (const std::string& name : names)
    entries.push_back(fmt::format(
        "{}: {}", entries.size(),
        nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace)));
  graph.metadata["names"] = fmt::format("{{{}}}", fmt::join(entries, ", "));
}

std::string task_of(const Graph& graph) {
  return graph.has_first_defaults || !graph.metadata.contains("imgsz") ? ""
                                                                       : entry_of(graph, "task");
}

Shape exported_input_of(const Graph& graph) {
  if (task_of(graph).empty()) return {};
  try {
    const auto sides = YAML::Load(entry_of(graph, "imgsz")).as<std::array<uint16_t, 2>>();
    return {entry_of(graph, "channels") == "1" ? 1 : 3, sides[0], sides[1]};
  } catch (const YAML::Exception&) {
    return {};
  }
}

bool is_end_to_end(const Graph& graph) { return entry_of(graph, "end2end") == "True"; }

}  // namespace prune
