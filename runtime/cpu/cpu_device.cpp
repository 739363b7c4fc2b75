#include "runtime/cpu/cpu_device.h"

#include <cblas.h>
#include <omp.h>

#include <cstdlib>
#include <stdexcept>

#include "runtime/cpu/gram.h"
#include "runtime/cpu/lowering.h"
#include "runtime/cpu/processor.h"
#include "runtime/cpu/program.h"

namespace prune::cpu {
namespace {

class CpuDevice final : public Device {
 public:
  std::map<std::string, std::string> description() const override {
    return {{"device", "cpu"},
            {"name", processor_name()},
            {"vector_instructions", vector_instructions()},
            {"threads", std::to_string(omp_get_max_threads())},
            {"onednn", onednn_version()},
            {"openblas", openblas_get_config()}};
  }

  std::vector<Algorithm> algorithms(const Graph& graph, const Node& node,
                                    const Execution& execution) override {
    return convolution_algorithms(graph, node, execution);
  }

  std::unique_ptr<Program> compile(const Graph& graph, const ProgramSpec& spec) override {
    return std::make_unique<CpuProgram>(graph, spec);
  }

  std::unique_ptr<Gram> make_gram(int x_columns, int y_columns) override {
    return cpu::make_gram(x_columns, y_columns);
  }
};

}  // namespace

void use_threads(int threads) {
  if (threads == 0)
    threads =
        std::getenv("OMP_NUM_THREADS") != nullptr ? omp_get_max_threads() : available_processors();
  omp_set_num_threads(threads);
  openblas_set_num_threads(threads);
}

std::unique_ptr<Device> make_device() {
  // A second pool of spinning threads makes sgemm several times slower, and every timing wrong.
  if (openblas_get_parallel() != OPENBLAS_OPENMP) {
    throw std::runtime_error(
        "the OpenBLAS that was loaded is not its OpenMP build; install libopenblas0-openmp");
  }
  return std::make_unique<CpuDevice>();
}

}  // namespace prune::cpu
