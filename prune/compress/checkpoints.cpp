#include "prune/compress/checkpoints.h"

#include <fmt/format.h>

#include <cstring>

namespace prune {
namespace {

constexpr int kCheckpointFormatVersion = 1;

template <class T>
Json packed(const BasicMatrix<T>& matrix) {
  const auto* bytes = reinterpret_cast<const uint8_t*>(matrix.values().data());
  return {matrix.rows(), matrix.columns(),
          Json::binary({bytes, bytes + matrix.values().size_bytes()})};
}

template <class T>
BasicMatrix<T> unpacked(const Json& json) {
  const auto& bytes = json.at(2).get_binary();
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
  return {json.at(0), json.at(1), std::move(values)};
}

Json packed(const Design& design) {
  const Blueprint& blueprint = design.blueprint;
  Json layers = Json::array();
  for (size_t node = 0; node < blueprint.ranks.size(); ++node)
    layers.push_back({blueprint.ranks[node].spatial, blueprint.ranks[node].channel,
                      packed(blueprint.metrics[node].fisher())});
  Json json{{"kept", blueprint.kept},
            {"layers", std::move(layers)},
            {"refitted", blueprint.refitted},
            {"relu_aware", blueprint.relu_aware}};
  if (design.expected_factor && design.expected_divergence)
    json["expected"] = {*design.expected_divergence, *design.expected_factor};
  return json;
}

Design unpacked_design(const Json& json) {
  Design design{{}, {json.at("kept"), {}, json.at("refitted"), json.at("relu_aware")}};
  for (const std::vector<int>& channels : design.blueprint.kept)
    design.plan.widths.push_back(static_cast<int>(channels.size()));
  for (const Json& layer : json.at("layers")) {
    design.plan.ranks.push_back({layer.at(0), layer.at(1)});
    Matrix fisher = unpacked<double>(layer.at(2));
    design.blueprint.metrics.push_back(fisher.empty() ? Metric() : Metric(std::move(fisher)));
  }
  design.blueprint.ranks = design.plan.ranks;
  if (json.contains("expected")) {
    design.expected_divergence = json["expected"].at(0).get<double>();
    design.expected_factor = json["expected"].at(1).get<double>();
  }
  return design;
}

}  // namespace

Path Checkpoints::designs_file() const {
  return folder_ / fmt::format("{:016x}-designs.cbor", fingerprint_);
}

Path Checkpoints::layer_file(const Blueprint& blueprint, int node) const {
  Random hash(fingerprint_);
  for (const std::vector<int>& channels : blueprint.kept) {
    hash = hash.fork(channels.size());
    for (const int channel : channels) hash = hash.fork(channel);
  }
  for (const Ranks& ranks : blueprint.ranks) hash = hash.fork(ranks.spatial).fork(ranks.channel);
  return folder_ / fmt::format("{:016x}-layer-{}.cbor", hash.next(), node);
}

bool Checkpoints::read(const Path& file, const std::function<void(const Json&)>& take) {
  if (!resume_) return false;
  std::vector<char> bytes;
  std::error_code ignored;
  if (context_.team->leads() && is_regular_file(file, ignored)) {
    const MappedFile mapped(file);
    bytes.assign(mapped.bytes().begin(), mapped.bytes().end());
  }
  context_.team->broadcast(bytes);
  if (bytes.empty()) return false;
  try {
    // The checksum comes first, since the contents are trusted as indices and shapes.
    const std::string_view all(bytes.data(), bytes.size());
    const std::string_view body = all.substr(std::min<size_t>(all.size(), 8));
    if (!all.starts_with(checksum_of(body))) throw std::runtime_error("it is corrupt");
    const Json json = Json::from_cbor(body);
    if (json.at("format_version") > kCheckpointFormatVersion)
      throw std::runtime_error("it is from a newer version of prune");
    take(json);
    return true;
  } catch (const std::exception& error) {
    context_.console.warn(fmt::format("{} is not used: {}", file.string(), error.what()));
    return false;
  }
}

void Checkpoints::write(const Path& file, Json contents) {
  if (!context_.team->leads()) return;
  contents["format_version"] = kCheckpointFormatVersion;
  std::string body;
  Json::to_cbor(contents, body);
  try {
    write_file(file, checksum_of(body) + body);
  } catch (const std::exception&) {
    context_.console.warn(
        fmt::format("{} cannot be written, so this run could not be resumed", folder_.string()));
  }
}

std::optional<std::vector<Design>> Checkpoints::recall_designs() {
  std::vector<Design> designs;
  const bool found = read(designs_file(), [&](const Json& json) {
    for (const Json& design : json.at("designs")) designs.push_back(unpacked_design(design));
  });
  if (resume_)
    context_.console.note(
        found ? "Resuming with the earlier run's plan."
              : "No compression with these settings was interrupted, so it starts afresh.");
  return found ? std::optional(std::move(designs)) : std::nullopt;
}

void Checkpoints::record_designs(const std::vector<Design>& designs) {
  Json json;
  for (const Design& design : designs) json["designs"].push_back(packed(design));
  write(designs_file(), std::move(json));
}

std::optional<LayerFit> Checkpoints::recall(const Blueprint& blueprint, int node) {
  std::optional<LayerFit> fit;
  read(layer_file(blueprint, node), [&](const Json& json) {
    const Json& errors = json.at("errors");
    fit = {{unpacked<float>(json.at("vertical")), unpacked<float>(json.at("main")),
            unpacked<float>(json.at("pointwise")), json.at("bias")},
           {errors.at(0), errors.at(1), errors.at(2)}};
  });
  return fit;
}

void Checkpoints::record(const Blueprint& blueprint, int node, const LayerFit& fit) {
  write(layer_file(blueprint, node),
        {{"vertical", packed(fit.weights.vertical)},
         {"main", packed(fit.weights.main)},
         {"pointwise", packed(fit.weights.pointwise)},
         {"bias", fit.weights.bias},
         {"errors", {fit.errors.without_refit, fit.errors.linear, fit.errors.final}}});
}

void Checkpoints::discard() const {
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder_, ignored)) {
    if (entry.path().filename().string().find(".cbor") != std::string::npos)
      remove(entry.path(), ignored);
  }
  remove(folder_, ignored);
}

}  // namespace prune
