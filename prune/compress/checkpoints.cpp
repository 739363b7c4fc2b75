#include "prune/compress/checkpoints.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bit>

#include "prune/compress/migration.h"
#include "prune/context/fingerprint.h"
#include "prune/rebuild/packing.h"
#include "prune/recipe/yaml.h"

namespace prune {
namespace {

constexpr int kCheckpointFormatVersion = 2;

Path among_checkpoints(const Settings& settings, const char* name) {
  return settings.checkpoints.empty() ? Path() : settings.checkpoints / name;
}

/// Of all that decides a fit, but the images, and wherever the files lie.
uint64_t fingerprint_of(const Job& job, const std::vector<double>& values) {
  Recipe fitting = job.recipe;
  fitting.source = {.outputs = fitting.source.outputs,
                    .outputs_by_name = fitting.source.outputs_by_name,
                    .format_version = fitting.source.format_version};
  fitting.finetune.reset();
  fitting.timing = true;
  fitting.gpu_profile = fitting.gpu_profile.filename();
  if (fitting.target) fitting.target->table.clear();
  std::string settings =
      fmt::format("{} {} {} {} {}", to_yaml(fitting, "."), fmt::join(values, ","),
                  job.target().table.filename().string(), job.execution.batch, job.images->size());
  for (const Node& node : job.original.graph.nodes)
    settings += fmt::format("{}{}", node.source, fmt::join(node.inputs, ","));
  return prune::fingerprint_of(settings, job.original.graph);
}

std::string layer_name(uint64_t fingerprint, const Plan& plan, int node) {
  Random hash(fingerprint);
  for (const std::vector<int>& channels : plan.kept) {
    hash = hash.fork(channels.size());
    for (const int channel : channels) hash = hash.fork(channel);
  }
  for (const Ranks& ranks : plan.ranks) hash = hash.fork(ranks.spatial).fork(ranks.channel);
  if (const Shape& input = plan.outline.input; input.known())
    hash = hash.fork(input.h).fork(input.w).fork(std::bit_cast<uint64_t>(plan.outline.zoom));
  for (const int block : plan.outline.removed) hash = hash.fork("removed").fork(block);
  return fmt::format("{:016x}-layer-{}.cbor", hash.next(), node);
}

/// The checksum comes first, since the contents are trusted as indices and shapes.
Json read_checkpoint(const Path& file, uint64_t images_fingerprint) {
  const MappedFile mapped(file);
  const std::string_view body = mapped.bytes().substr(std::min<size_t>(mapped.bytes().size(), 8));
  if (!mapped.bytes().starts_with(checksum_of(body))) throw std::runtime_error("it is corrupt");
  Json json = Json::from_cbor(body);
  if (json.at("format_version") > kCheckpointFormatVersion)
    throw std::runtime_error("it is from a newer version of prune");
  // Version 1 did not always record its images.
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
      groups_(job.original.groups) {
  if (!resume_) return;
  migrate(first_fingerprint_of(job, values));
  if (const Json earlier = read(file_of("measurements")); !earlier.is_null())
    measurements_ = earlier.at("measurements").get<std::map<std::string, double>>();
}

Path Checkpoints::file_of(const char* kind) const {
  return folder_ / fmt::format("{:016x}-{}.cbor", fingerprint_, kind);
}

void Checkpoints::migrate(uint64_t old_fingerprint) {
  const Json old = read(folder_ / fmt::format("{:016x}-designs.cbor", old_fingerprint));
  if (old.is_null()) return;
  std::vector<Plan> plans;
  for (const Json& design : old.at("designs")) plans.push_back(upgraded_plan(design));
  write(file_of("designs"), [&] { return Json{{"designs", plans}}; });
  context_.once([&] {
    std::error_code absent;
    for (const Plan& plan : plans) {
      for (const int node : plan.refitted)
        rename(folder_ / layer_name(old_fingerprint, plan, node),
               folder_ / layer_name(fingerprint_, plan, node), absent);
    }
  });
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
  const Path file = file_of("designs");
  if (const Json earlier = read(file); !earlier.is_null()) {
    std::vector<Plan> kept = earlier.at("designs");
    if (std::ranges::all_of(kept, [&](const Plan& plan) { return fits(plan, groups_); })) {
      context_.log.note("Resuming with the earlier run's plan.");
      return kept;
    }
    context_.log.note(
        "The interrupted run held channels that can now be pruned, so it starts afresh.");
  } else if (!measurements_.empty()) {
    context_.log.note("Resuming with what the earlier run measured.");
  } else if (resume_) {
    context_.log.note("No compression with these settings was interrupted, so it starts afresh.");
  }
  std::vector<Plan> made = make();
  write(file, [&] { return Json{{"designs", made}}; });
  return made;
}

std::optional<LayerFit> Checkpoints::recall(const Plan& plan, int node) {
  const Json fit = read(folder_ / layer_name(fingerprint_, plan, node));
  return fit.is_null() ? std::nullopt : std::optional(fit.get<LayerFit>());
}

void Checkpoints::record(const Plan& plan, int node, const LayerFit& fit) {
  write(folder_ / layer_name(fingerprint_, plan, node), [&] { return Json(fit); });
}

std::optional<double> Checkpoints::recall(const std::string& key) const {
  const auto found = measurements_.find(key);
  return found == measurements_.end() ? std::nullopt : std::optional(found->second);
}

void Checkpoints::record(const std::string& key, double value) {
  measurements_[key] = value;
  write(file_of("measurements"), [&] { return Json{{"measurements", measurements_}}; });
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
