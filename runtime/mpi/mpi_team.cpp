#include <mpi.h>

#include <algorithm>
#include <exception>

#include "runtime/team.h"

namespace prune {
namespace {

/// MPI starts once in a process. A member that failed must leave without finalising, which would
/// wait for the others; the launcher then ends them all.
struct Session {
  Session() {
    int running = 0;
    int provided = 0;
    MPI_Initialized(&running);
    finalises = running == 0;
    if (finalises) MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
  }
  ~Session() {
    if (finalises) MPI_Finalize();
  }

  bool finalises;
};

/// MPI counts in int.
template <class T, class Call>
void in_pieces(std::span<T> values, Call call) {
  constexpr size_t kMost = size_t{1} << 26;
  for (size_t begin = 0; begin < values.size(); begin += kMost)
    call(&values[begin], static_cast<int>(std::min(kMost, values.size() - begin)));
}

class MpiTeam final : public Team {
 public:
  explicit MpiTeam(Session& session) : session_(session) {
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &local_size_);
    MPI_Comm_free(&machine);
  }
  ~MpiTeam() override {
    if (std::uncaught_exceptions() > 0) session_.finalises = false;
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  int local_size() const override { return local_size_; }
  void sum(std::span<float> values) override { add_up(values, MPI_FLOAT); }
  void sum(std::span<double> values) override { add_up(values, MPI_DOUBLE); }
  void broadcast_bytes(std::span<std::byte> bytes, int from) override {
    in_pieces(bytes, [&](std::byte* data, int count) {
      MPI_Bcast(data, count, MPI_BYTE, from, MPI_COMM_WORLD);
    });
  }

 private:
  template <class T>
  static void add_up(std::span<T> values, MPI_Datatype type) {
    in_pieces(values, [&](T* data, int count) {
      MPI_Allreduce(MPI_IN_PLACE, data, count, type, MPI_SUM, MPI_COMM_WORLD);
    });
  }

  Session& session_;
  int rank_ = 0;
  int size_ = 1;
  int local_size_ = 1;
};

}  // namespace
}  // namespace prune

extern "C" prune::Team* prune_join_mpi_team() {
  static prune::Session session;
  return new prune::MpiTeam(session);
}
