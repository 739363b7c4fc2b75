#include "prune/rebuild/packing.h"

#include <cstring>

namespace prune {
namespace {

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

}  // namespace

void to_json(Json& json, const Outline& outline) {
  const auto& [input, keeps_input, removed, zoom, int8, symmetric, placement, tokens] = outline;
  json = {{input.c, input.h, input.w}, keeps_input, removed, zoom, int8, symmetric, placement};
  if (tokens == TokenCuts{}) return;
  json.push_back(tokens.trims);
  for (const auto& [sum, share] : tokens.merges) json.push_back({sum, share});
}

void from_json(const Json& json, Outline& outline) {
  const Json& input = json.at(0);
  outline = {{input.at(0), input.at(1), input.at(2)},
             json.at(1),
             json.at(2),
             json.at(3),
             json.at(4),
             json.at(5),
             json.at(6)};
  constexpr size_t kTokens = 7;
  outline.tokens.trims = json.size() > kTokens && json[kTokens].get<bool>();
  for (size_t k = kTokens + 1; k < json.size(); ++k)
    outline.tokens.merges.push_back({json[k].at(0), json[k].at(1)});
}

void to_json(Json& json, const Rung& rung) {
  json = {rung.outline, rung.error ? Json(*rung.error) : Json()};
}

void from_json(const Json& json, Rung& rung) {
  rung = {json.at(0)};
  if (!json.at(1).is_null()) rung.error = json.at(1).get<double>();
}

void to_json(Json& json, const Plan& plan) {
  Json layers = Json::array();
  for (size_t node = 0; node < plan.ranks.size(); ++node)
    layers.push_back(
        {plan.ranks[node].spatial, plan.ranks[node].channel, packed(plan.metrics[node].fisher())});
  json = {{"kept", plan.kept},
          {"layers", std::move(layers)},
          {"refitted", plan.refitted},
          {"relu_aware", plan.relu_aware},
          {"widths", plan.widths},
          {"outline", plan.outline},
          {"expected_by_method", plan.expected_by_method}};
  if (plan.expected_factor && plan.expected_divergence)
    json["expected"] = {*plan.expected_divergence, *plan.expected_factor};
}

void from_json(const Json& json, Plan& plan) {
  plan = {json.at("widths"), {}, json.at("kept"), json.at("refitted"), {}, json.at("relu_aware")};
  plan.outline = json.at("outline");
  plan.expected_by_method = json.at("expected_by_method").get<std::map<std::string, double>>();
  for (const Json& layer : json.at("layers")) {
    plan.ranks.push_back({layer.at(0), layer.at(1)});
    Matrix fisher = unpacked<double>(layer.at(2));
    plan.metrics.push_back(fisher.empty() ? Metric() : Metric(std::move(fisher)));
  }
  if (!json.contains("expected")) return;
  plan.expected_divergence = json["expected"].at(0).get<double>();
  plan.expected_factor = json["expected"].at(1).get<double>();
}

void to_json(Json& json, const LayerFit& fit) {
  json = {{"vertical", packed(fit.weights.vertical)},
          {"main", packed(fit.weights.main)},
          {"pointwise", packed(fit.weights.pointwise)},
          {"bias", fit.weights.bias},
          {"errors", {fit.errors.without_refit, fit.errors.linear, fit.errors.final}}};
}

void from_json(const Json& json, LayerFit& fit) {
  const Json& errors = json.at("errors");
  fit = {{unpacked<float>(json.at("vertical")), unpacked<float>(json.at("main")),
          unpacked<float>(json.at("pointwise")), json.at("bias")},
         {errors.at(0), errors.at(1), errors.at(2)}};
}

}  // namespace prune
