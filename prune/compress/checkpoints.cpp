#include "prune/compress/checkpoints.h"

#include <fmt/format.h>

#include <bit>

#include "prune/context/fingerprint.h"
#include "prune/rebuild/packing.h"
#include "prune/recipe/yaml.h"

namespace prune {
namespace {

constexpr int kCheckpointFormatVersion = 1;

Path among_checkpoints(const Settings& settings, const char* name) {
  return settings.checkpoints.empty() ? Path() : settings.checkpoints / name;
}

/// It names the files, so its text is part of their format: a new setting may add to the text only
/// where it differs from its default.
uint64_t fingerprint_of(const Job& job, const std::vector<double>& values) {
  Recipe fitting = job.recipe;
  fitting.source.test_data.clear();
  fitting.source.test_data_by_input.clear();
  fitting.source.labels.clear();
  fitting.finetune.reset();
  fitting.timing = true;
  fitting.deployment = {};
  fitting.source.format_version = 1;
  const Target target = std::exchange(fitting.target, {}).value_or(Target{});
  const auto [spatial, channel, narrow, resolution, depth, int8] = fitting.methods;
  fitting.methods = {
      .resolution = resolution, .depth = depth, .int8 = int8 && job.outlines.may_quantise()};
  if (!job.outlines.may_quantise()) fitting.int8 = {};
  const int round_to = std::exchange(fitting.round_to, Recipe().round_to);
  std::string settings =
      fmt::format("{}{} {} {} {} {} {} {} {} {} {} {}", to_yaml(fitting),
                  fitting.layers.empty() ? "layers:\n" : "", static_cast<int>(target.kind),
                  fmt::join(values, ","), target.runtime, target.table.string(),
                  job.execution.batch, spatial, channel, narrow, round_to, job.images->size());
  for (const std::string& word : target.command) settings += word;
  for (const Node& node : job.original.graph.nodes)
    settings += fmt::format("{}{}", node.source, fmt::join(node.inputs, ","));
  return prune::fingerprint_of(settings, job.original.graph);
}

/// The checksum comes first, since the contents are trusted as indices and shapes.
Json read_checkpoint(const Path& file, uint64_t images_fingerprint) {
  const MappedFile mapped(file);
  const std::string_view body = mapped.bytes().substr(std::min<size_t>(mapped.bytes().size(), 8));
  if (!mapped.bytes().starts_with(checksum_of(body))) throw std::runtime_error("it is corrupt");
  Json json = Json::from_cbor(body);
  if (json.at("format_version") > kCheckpointFormatVersion)
    throw std::runtime_error("it is from a newer version of prune");
  // The first release did not record its images.
  if (json.value("images", images_fingerprint) != images_fingerprint)
    throw std::runtime_error("the images have changed since it was written");
  return json;
}

/// An earlier release may have grouped the channels of the same network otherwise.
bool fits(const Plan& plan, const ChannelGroups& groups) {
  return std::ranges::equal(plan.kept, groups.groups,
                            [](const std::vector<int>& kept, const ChannelGroup& group) {
                              return !kept.empty() && kept.back() < group.width &&
                                     (group.held.empty() || std::ssize(kept) == group.width);
                            });
}

}  // namespace

Checkpoints::Checkpoints(const Job& job, const std::vector<double>& values,
                         const Settings& settings, Context& context)
    : folder_(among_checkpoints(settings, "compress.snapshot")),
      resume_(settings.resume && !folder_.empty()),
      fingerprint_(folder_.empty() ? 0 : fingerprint_of(job, values)),
      images_fingerprint_(job.images_fingerprint),
      context_(context),
      groups_(job.original.groups) {}

Path Checkpoints::layer_file(const Plan& plan, int node) const {
  Random hash(fingerprint_);
  for (const std::vector<int>& channels : plan.kept) {
    hash = hash.fork(channels.size());
    for (const int channel : channels) hash = hash.fork(channel);
  }
  for (const Ranks& ranks : plan.ranks) hash = hash.fork(ranks.spatial).fork(ranks.channel);
  if (const Shape& input = plan.outline.input; input.known())
    hash = hash.fork(input.h).fork(input.w).fork(std::bit_cast<uint64_t>(plan.outline.zoom));
  for (const int block : plan.outline.removed) hash = hash.fork("removed").fork(block);
  return folder_ / fmt::format("{:016x}-layer-{}.cbor", hash.next(), node);
}

Json Checkpoints::read(const Path& file) {
  if (!resume_) return {};
  return context_.agreed([&] {
    try {
      if (is_there(file)) return read_checkpoint(file, images_fingerprint_);
    } catch (const std::exception& error) {
      context_.log.warn(fmt::format("{} is not used: {}", file.string(), error.what()));
    }
    return Json();
  });
}

void Checkpoints::write(const Path& file, const std::function<Json()>& contents) {
  if (folder_.empty()) return;
  context_.once([&] {
    Json json = contents();
    json.update({{"format_version", kCheckpointFormatVersion}, {"images", images_fingerprint_}});
    std::string body;
    Json::to_cbor(json, body);
    try {
      write_file(file, checksum_of(body) + body);
    } catch (const std::exception&) {
      context_.log.warn(
          fmt::format("{} cannot be written, so this run could not be resumed", folder_.string()));
    }
  });
}

std::vector<Plan> Checkpoints::plans(const std::function<std::vector<Plan>()>& make) {
  const Path file = folder_ / fmt::format("{:016x}-designs.cbor", fingerprint_);
  if (const Json earlier = read(file); !earlier.is_null()) {
    std::vector<Plan> kept = earlier.at("designs");
    if (std::ranges::all_of(kept, [&](const Plan& plan) { return fits(plan, groups_); })) {
      context_.log.note("Resuming with the earlier run's plan.");
      return kept;
    }
    context_.log.note(
        "The interrupted run held channels that can now be pruned, so it starts afresh.");
  } else if (resume_) {
    context_.log.note("No compression with these settings was interrupted, so it starts afresh.");
  }
  std::vector<Plan> made = make();
  write(file, [&] { return Json{{"designs", made}}; });
  return made;
}

std::optional<LayerFit> Checkpoints::recall(const Plan& plan, int node) {
  const Json fit = read(layer_file(plan, node));
  return fit.is_null() ? std::nullopt : std::optional(fit.get<LayerFit>());
}

void Checkpoints::record(const Plan& plan, int node, const LayerFit& fit) {
  write(layer_file(plan, node), [&] { return Json(fit); });
}

Path finetuning_snapshot(const Settings& settings) {
  return among_checkpoints(settings, "finetune.snapshot");
}

void discard_checkpoints(const Settings& settings, bool finetuned) {
  const Path folder = among_checkpoints(settings, "compress.snapshot");
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator(folder, ignored)) {
    if (entry.path().filename().string().find(".cbor") != std::string::npos)
      remove(entry.path(), ignored);
  }
  remove(folder, ignored);
  if (finetuned) remove(finetuning_snapshot(settings), ignored);
}

}  // namespace prune
