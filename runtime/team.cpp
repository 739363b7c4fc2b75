#include "runtime/team.h"

#include <cstdlib>

#include "runtime/error.h"
#include "runtime/module.h"

namespace prune {
namespace {

int first_set(std::initializer_list<const char*> names, int otherwise) {
  for (const char* name : names) {
    if (const char* value = std::getenv(name)) return std::atoi(value);
  }
  return otherwise;
}

/// Moves centred products to a centre that is `da`, `db` away.
void recentre(std::vector<double>& products, const std::vector<double>& da,
              const std::vector<double>& db, double count) {
#pragma omp parallel for
  for (size_t i = 0; i < da.size(); ++i) {
    for (size_t j = 0; j < db.size(); ++j) products[i * db.size() + j] += count * da[i] * db[j];
  }
}

}  // namespace

std::vector<float> Team::joined(std::vector<float> own) {
  if (size() == 1) return own;
  std::vector<float> all;
  for (int member = 0; member < size(); ++member) {
    std::vector<float> theirs;
    std::vector<float>& part = member == rank() ? own : theirs;
    broadcast(part, member);
    all.insert(all.end(), part.begin(), part.end());
  }
  return all;
}

GramTotals Team::merged(GramTotals own) {
  if (size() == 1) return own;
  const auto count = static_cast<double>(own.count);
  double total = count;
  sum(std::span(&total, 1));
  const auto move_to_common_mean = [&](std::vector<double>& mean) {
    std::vector<double> distance = mean;
    for (double& value : mean) value *= count / total;
    sum(mean);
    for (size_t i = 0; i < mean.size(); ++i) distance[i] -= mean[i];
    return distance;
  };
  const std::vector<double> dx = move_to_common_mean(own.x_mean);
  const std::vector<double> dy = move_to_common_mean(own.y_mean);
  recentre(own.xx, dx, dx, count);
  recentre(own.xy, dx, dy, count);
  sum(own.xx);
  sum(own.xy);
  own.count = static_cast<int64_t>(total);
  return own;
}

Launch Launch::from_environment() {
  // Slurm sets SLURM_NTASKS in a batch script too, where a program runs alone; srun sets the
  // step's.
  return {first_set({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"},
                    std::getenv("PMIX_RANK") != nullptr ? 0 : 1),
          first_set({"OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"}, 0)};
}

std::unique_ptr<Team> join_team() {
  const int launched = Launch::from_environment().size;
  if (launched == 1) return std::make_unique<Team>();
  std::unique_ptr<Team> team(reinterpret_cast<Team* (*)()>(
      module_entry("mpi", "prune_join_mpi_team", "MPI", "Open MPI"))());
  // Each would otherwise do the whole run, and write the same files.
  if (launched > 1 && team->size() != launched)
    refuse("{} processes were launched, but MPI joins {}; under Slurm, use srun --mpi=pmix",
           launched, team->size());
  return team;
}

}  // namespace prune
